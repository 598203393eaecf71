#pragma once

#include <sandstorm/api/ManagerIF.h>
#include <sandstorm/lib/aSocket/ATcpServerSocket.h>

namespace seda::sandstorm::lib::http {

/// Serves HTTP until it is closed, its sink closes or the runtime stops. Any thread may use it.
///
/// `clientSink` gets ATcpListenSuccessEvent or ATcpListenFailedEvent. For each client it then gets the
/// httpConnection, its httpRequests, and one SinkClosedEvent. A request that the sink refuses is answered
/// with 503; the other events wait for room.
class httpServer {
 public:
  static constexpr int DEFAULT_HTTP_PORT = 80;

  struct Options {
    int port = DEFAULT_HTTP_PORT;
    int maxConnections = -1;                   ///< More wait in the kernel's backlog. -1 is no limit.
    std::optional<std::string> bindAddress{};  ///< By default `aSocket.bindAddress`.

    /// The kernel keeps a new connection until it has sent something, or for a second. That saves a wake-up
    /// for each, but a client that is still silent when the server closes is reset.
    bool deferAccept = false;
  };

  static std::shared_ptr<httpServer> create(api::ManagerIF& manager, api::SinkPtr clientSink,
                                            int port = DEFAULT_HTTP_PORT);
  static std::shared_ptr<httpServer> create(api::ManagerIF& manager, api::SinkPtr clientSink,
                                            const Options& options);

  /// For create() alone.
  explicit httpServer(std::shared_ptr<aSocket::ATcpServerSocket> socket) : socket_(std::move(socket)) {}
  virtual ~httpServer() = default;

  void suspendAccept() { socket_->suspendAccept(); }
  void resumeAccept() { socket_->resumeAccept(); }

  /// As in Java, it is for later connections: those that are open keep their sink.
  void registerSink(api::SinkPtr clientSink) { socket_->registerSink(std::move(clientSink)); }

  /// It knows the port, or why listening has failed, and can be closed.
  [[nodiscard]] const std::shared_ptr<aSocket::ATcpServerSocket>& getServerSocket() const { return socket_; }

 private:
  std::shared_ptr<aSocket::ATcpServerSocket> socket_;
};

/// The same over TLS. create() throws as aTLSServerSocket's does.
class httpSecureServer final : public httpServer {
 public:
  static constexpr int DEFAULT_SECURE_HTTP_PORT = 443;

  static std::shared_ptr<httpSecureServer> create(api::ManagerIF& manager, api::SinkPtr clientSink,
                                                  int port = DEFAULT_SECURE_HTTP_PORT);
  static std::shared_ptr<httpSecureServer> create(api::ManagerIF& manager, api::SinkPtr clientSink,
                                                  const Options& options);

  using httpServer::httpServer;
};

}  // namespace seda::sandstorm::lib::http
