#include <openssl/err.h>
#include <sandstorm/lib/aTLS/detail/TlsTransport.h>

#include <array>

namespace seda::sandstorm::lib::aTLS::detail {
namespace {

int sendQuietly(BIO* bio, const char* bytes, int count) {
  const auto sent =
      static_cast<int>(send(static_cast<int>(BIO_get_fd(bio, nullptr)), bytes, count, MSG_NOSIGNAL));
  BIO_clear_retry_flags(bio);
  if (BIO_sock_should_retry(sent) == 1) BIO_set_retry_write(bio);
  return sent;
}

int receiveAndNote(BIO* bio, char* bytes, int count) {
  static const auto receive = BIO_meth_get_read(BIO_s_socket());
  const int got = receive(bio, bytes, count);
  *reinterpret_cast<bool*>(BIO_get_callback_arg(bio)) = got != 0 && got < count;
  return got;
}

/// OpenSSL's socket, except that a write to a peer that has gone does not raise SIGPIPE, and that a read
/// tells whether it has drained the socket.
const BIO_METHOD* quietSocket() {
  static const BIO_METHOD* const method = [] {
    const BIO_METHOD* usual = BIO_s_socket();
    BIO_METHOD* quiet = BIO_meth_new(BIO_TYPE_SOCKET, "socket");
    BIO_meth_set_create(quiet, BIO_meth_get_create(usual));
    BIO_meth_set_destroy(quiet, BIO_meth_get_destroy(usual));
    BIO_meth_set_ctrl(quiet, BIO_meth_get_ctrl(usual));
    BIO_meth_set_read(quiet, receiveAndNote);
    BIO_meth_set_write(quiet, sendQuietly);
    return quiet;
  }();
  return method;
}

}  // namespace

std::string takeTlsError() {
  const unsigned long error = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(error)) return io::describeError(ERR_GET_REASON(error));
  const char* reason = ERR_reason_error_string(error);
  return reason != nullptr ? reason : "no reason given";
}

// Each connection has a copy, since OpenSSL marks a session as spent, or as spoilt by a connection that
// fails.

void KeptSession::collectFrom(SSL_CTX* context) {
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL_STORE);
  SSL_CTX_sess_set_new_cb(context, [](SSL* connection, SSL_SESSION* session) {
    auto& kept = *static_cast<KeptSession*>(SSL_get_app_data(connection));
    const std::lock_guard lock(kept.mutex_);
    kept.latest_.reset(SSL_SESSION_dup(session));
    return 0;
  });
}

void KeptSession::offerTo(SSL* connection) {
  SSL_set_app_data(connection, this);
  const std::lock_guard lock(mutex_);
  const decltype(latest_) copy(latest_ ? SSL_SESSION_dup(latest_.get()) : nullptr, SSL_SESSION_free);
  if (copy) SSL_set_session(connection, copy.get());
}

void KeptSession::forget() {
  const std::lock_guard lock(mutex_);
  latest_ = nullptr;
}

TlsTransport::TlsTransport(int socket, const Options& options)
    : Transport(socket),
      handshakeTimeout_(options.handshakeTimeout),
      kept_(options.kept),
      session_(SSL_new(options.context.get()), SSL_free) {
  SSL* session = session_.get();
  BIO* bio = session != nullptr ? BIO_new(quietSocket()) : nullptr;
  if (bio == nullptr) throw std::runtime_error("cannot set TLS up: " + takeTlsError());
  BIO_set_fd(bio, socket, BIO_NOCLOSE);
  BIO_set_callback_arg(bio, reinterpret_cast<char*>(&drained_));
  SSL_set_bio(session, bio, bio);
  if (!options.serverName) {
    SSL_set_accept_state(session);
    return;
  }
  SSL_set_connect_state(session);
  kept_->offerTo(session);
  std::string name = *options.serverName;
  if (name.ends_with('.')) name.pop_back();
  const std::optional<io::Address> numeric = io::Address::parse(name, 0);
  // An address is checked against the certificate's addresses, and may not be sent as a name.
  const bool named =
      numeric
          ? X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), numeric->host().c_str()) == 1
          : SSL_set1_host(session, name.c_str()) == 1 && SSL_set_tlsext_host_name(session, name.c_str()) == 1;
  if (!named) throw std::runtime_error("the host's name cannot be verified: " + takeTlsError());
}

io::Transport::Result TlsTransport::resultOf(int returned) const {
  if (returned > 0) return {.bytes = static_cast<std::size_t>(returned)};
  const int systemError = errno;
  switch (SSL_get_error(session_.get(), returned)) {
    case SSL_ERROR_WANT_READ:
      return {.status = Result::Blocked, .needs = io::Cue::Readable};
    case SSL_ERROR_WANT_WRITE:
      return {.status = Result::Blocked, .needs = io::Cue::Writable};
    case SSL_ERROR_ZERO_RETURN:
      // After a close_notify OpenSSL reads no further, so it has met the socket's end only if there was none.
      return {.status = BIO_eof(SSL_get_rbio(session_.get())) != 0 ? Result::CutOff : Result::Ended,
              .error = "the peer has closed"};
    case SSL_ERROR_SYSCALL:
      ERR_clear_error();
      return {.status = Result::Failed,
              .error = io::describeError(systemError != 0 ? systemError : ECONNRESET)};
    default:
      const bool untrusted = ERR_GET_REASON(ERR_peek_last_error()) == SSL_R_CERTIFICATE_VERIFY_FAILED;
      std::string error = takeTlsError();
      if (untrusted)
        error += std::string(": ") + X509_verify_cert_error_string(SSL_get_verify_result(session_.get()));
      return {.status = Result::Failed, .error = error};
  }
}

// SSL_get_error goes by the thread's list of errors, in which a handler's own use of OpenSSL may have left
// some.

io::Transport::Result TlsTransport::handshake() {
  ERR_clear_error();
  Result result = resultOf(SSL_do_handshake(session_.get()));
  if (kept_ && result.status != Result::Done && result.status != Result::Blocked) kept_->forget();
  return result;
}

io::Transport::Result TlsTransport::read(std::span<std::uint8_t> into) {
  ERR_clear_error();
  drained_ = false;
  Result result = resultOf(SSL_read(session_.get(), into.data(), static_cast<int>(into.size())));
  result.drained = drained_;
  return result;
}

io::Transport::Result TlsTransport::write(std::span<iovec> parts, bool /*more*/) {
  std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> record;
  const std::size_t size = flatten(parts, record);
  ERR_clear_error();
  return resultOf(SSL_write(session_.get(), record.data(), static_cast<int>(size)));
}

io::Transport::Result TlsTransport::writeFile(int file, std::int64_t offset, std::size_t count) {
  std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> record;
  const ssize_t size = pread(file, record.data(), std::min(count, record.size()), offset);
  if (size < 0) return {.status = Result::Failed, .error = io::describeError(errno)};
  if (size == 0) return {};
  ERR_clear_error();
  return resultOf(SSL_write(session_.get(), record.data(), static_cast<int>(size)));
}

io::Transport::Result TlsTransport::finish(bool closes) {
  ERR_clear_error();
  const int returned = SSL_shutdown(session_.get());
  return returned < 0 ? resultOf(returned) : Transport::finish(closes);
}

}  // namespace seda::sandstorm::lib::aTLS::detail
