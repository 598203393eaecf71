#include <sandstorm/lib/aTLS/aTLS.h>
#include <sandstorm/lib/aTLS/detail/Credentials.h>
#include <sandstorm/lib/aTLS/detail/TlsTransport.h>
#include <sandstorm/lib/io/PortBroker.h>

namespace seda::sandstorm::lib::aTLS::detail {
namespace {

const std::string kKeyfile = "global.aTLS.keyfile";
const std::string kRootfile = "global.aTLS.rootfile";
constexpr std::size_t kMostSessions = 1024;

class SecureMaker final : public aSocket::detail::ConnectionMaker {
 public:
  explicit SecureMaker(TlsTransport::Options options) : options_(std::move(options)) {}

 private:
  [[nodiscard]] std::shared_ptr<aSocket::ATcpConnection> makeConnection(
      const aSocket::detail::ConnectionParts& parts) const override {
    return std::make_shared<aTLSConnection>(parts);
  }

  [[nodiscard]] std::unique_ptr<io::Transport> makeTransport(int socket) const override {
    return std::make_unique<TlsTransport>(socket, options_);
  }

  TlsTransport::Options options_;
};

}  // namespace

std::optional<std::string> Credentials::findFile(const std::string& key) const {
  const std::string name = config_.getString(key, "");
  return name.empty() ? std::nullopt : std::optional(config_.resolvePath(name));
}

void Credentials::reject(const std::string& key, const std::string& expected) const {
  throw api::ConfigException(key + " is " + config_.getString(key, "") + ", but must be " + expected + " (" +
                             takeTlsError() + ")");
}

Credentials::Context Credentials::makeContext() const {
  Context context(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  if (!context) throw std::runtime_error("cannot set TLS up: " + takeTlsError());
  SSL_CTX* raw = context.get();
  if (SSL_CTX_get_min_proto_version(raw) < TLS1_2_VERSION)  // the system's config may ask for more
    SSL_CTX_set_min_proto_version(raw, TLS1_2_VERSION);
  SSL_CTX_set_options(
      raw, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_CIPHER_SERVER_PREFERENCE);
  SSL_CTX_set_mode(
      raw, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_read_ahead(raw, 1);

  if (const std::optional<std::string> file = findFile(kKeyfile)) {
    // With a password, even an empty one, OpenSSL does not ask the terminal for one.
    std::string password = config_.getString("global.aTLS.password", "");
    SSL_CTX_set_default_passwd_cb_userdata(raw, password.data());
    if (SSL_CTX_use_certificate_chain_file(raw, file->c_str()) != 1)
      reject(kKeyfile, "a PEM file with a certificate and its key");
    if (SSL_CTX_use_PrivateKey_file(raw, file->c_str(), SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(raw) != 1)
      reject(kKeyfile,
             "a PEM file that has its certificate's key too, unlocked by global.aTLS.password if need be");
    SSL_CTX_set_default_passwd_cb_userdata(raw, nullptr);
  }
  return context;
}

Credentials::Maker Credentials::makerFor(Context context, std::optional<std::string> host,
                                         std::shared_ptr<KeptSession> kept) const {
  return std::make_shared<SecureMaker>(
      TlsTransport::Options{std::move(context), std::move(host),
                            core::Millis(config_.getInt("global.aTLS.handshakeTimeout")), std::move(kept)});
}

Credentials::Maker Credentials::forServer() {
  const std::lock_guard lock(mutex_);
  if (!findFile(kKeyfile))
    throw api::ConfigException("a TLS server needs " + kKeyfile +
                               ": a PEM file with a certificate and its key");
  if (!server_) {
    server_ = makeContext();
    if (io::PortBroker::current != nullptr) {
      io::TicketKeys keys = io::PortBroker::current->ticketKeys();
      SSL_CTX_set_tlsext_ticket_keys(server_.get(), keys.data(), keys.size());
    }
  }
  return makerFor(server_, std::nullopt, nullptr);
}

Credentials::Maker Credentials::forClientOf(const std::string& host, int port) {
  const std::lock_guard lock(mutex_);
  if (!client_) {
    Context context = makeContext();
    if (const std::optional<std::string> file = findFile(kRootfile)) {
      if (SSL_CTX_load_verify_file(context.get(), file->c_str()) != 1)
        reject(kRootfile, "a PEM file of certificates");
    } else {
      SSL_CTX_set_default_verify_paths(context.get());
    }
    if (config_.getBoolean("global.aTLS.verifyServer"))
      SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
    KeptSession::collectFrom(context.get());
    client_ = std::move(context);
  }
  if (sessions_.size() == kMostSessions && !sessions_.contains({host, port}))
    sessions_.erase(sessions_.begin());
  std::shared_ptr<KeptSession>& kept = sessions_[{host, port}];
  if (!kept) kept = std::make_shared<KeptSession>();
  return makerFor(client_, host, kept);
}

}  // namespace seda::sandstorm::lib::aTLS::detail
