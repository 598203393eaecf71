#pragma once

#include <openssl/ssl.h>
#include <sandstorm/lib/io/Transport.h>

#include <mutex>

namespace seda::sandstorm::lib::aTLS::detail {

/// The latest session that a server has offered for resuming. Any thread may use it.
class KeptSession {
 public:
  /// Has the context give each new session to the one in its connection's application data.
  static void collectFrom(SSL_CTX* context);

  void offerTo(SSL* connection);
  void forget();

 private:
  std::mutex mutex_;
  std::unique_ptr<SSL_SESSION, void (*)(SSL_SESSION*)> latest_{nullptr, SSL_SESSION_free};
};

/// OpenSSL on a socket that does not block. Asio's ssl::stream would hold 68 KB of buffers for an idle
/// connection.
class TlsTransport final : public io::Transport {
 public:
  struct Options {
    std::shared_ptr<SSL_CTX> context;
    std::optional<std::string> serverName;  ///< For a client.
    core::Millis handshakeTimeout;
    std::shared_ptr<KeptSession> kept;  ///< For a client.
  };

  /// Throws std::runtime_error.
  TlsTransport(int socket, const Options& options);

  Result handshake() override;
  [[nodiscard]] core::Millis handshakeTimeout() const override { return handshakeTimeout_; }
  Result read(std::span<std::uint8_t> into) override;
  Result write(std::span<iovec> parts, bool more) override;
  [[nodiscard]] bool holdsInput() const override { return SSL_has_pending(session_.get()) == 1; }
  Result writeFile(int file, std::int64_t offset, std::size_t count) override;
  Result finish(bool closes) override;
  [[nodiscard]] bool isPlain() const override { return false; }
  [[nodiscard]] bool isResumed() const override { return SSL_session_reused(session_.get()) == 1; }
  [[nodiscard]] bool listensFirst() const override { return SSL_is_server(session_.get()) == 1; }

 private:
  [[nodiscard]] Result resultOf(int returned) const;

  const core::Millis handshakeTimeout_;
  const std::shared_ptr<KeptSession> kept_;
  const std::unique_ptr<SSL, void (*)(SSL*)> session_;
  bool drained_ = false;
};

/// The first cause in the calling thread's list of OpenSSL errors, which it empties.
std::string takeTlsError();

}  // namespace seda::sandstorm::lib::aTLS::detail
