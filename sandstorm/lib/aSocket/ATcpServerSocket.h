#pragma once

#include <sandstorm/api/SinkIF.h>
#include <sandstorm/lib/aSocket/aSocketErrorEvent.h>

#include <optional>

namespace seda::sandstorm::lib::aSocket {

namespace detail {
class Listener;
struct ListenOptions;
}  // namespace detail

/// Listens on a port, at `aSocket.bindAddress`, until it is closed, its sink closes or the runtime stops.
class ATcpServerSocket {
 public:
  /// `compQ` gets ATcpListenSuccessEvent or ATcpListenFailedEvent, and then each ATcpConnection. While it is
  /// full, clients wait in the kernel's backlog. Port 0 is any free one. A connection drops a write when more
  /// than `writeClogThreshold` are waiting, unless that is -1.
  /// Throws std::invalid_argument for a null sink or a port out of range.
  static std::shared_ptr<ATcpServerSocket> create(int port, api::SinkPtr compQ, int writeClogThreshold = -1);

  /// For the libraries.
  explicit ATcpServerSocket(const detail::ListenOptions& options);
  virtual ~ATcpServerSocket();

  void suspendAccept();
  void resumeAccept();

  /// Later connections go there instead. Throws std::invalid_argument for a null sink.
  void registerSink(api::SinkPtr compQ);

  /// Accepts only while fewer connections are open. -1, the default, is no limit.
  void setMaxConnections(int most);

  /// The sink gets ATcpServerSocketClosedEvent. Connections stay open. A second call does nothing.
  void close();

  /// As given to create().
  [[nodiscard]] int getPort() const;

  /// The port that was bound, or -1 if listening has failed. Both are known when create() returns.
  [[nodiscard]] int getLocalPort() const;
  [[nodiscard]] std::optional<std::string> getFailure() const;

  /// Such as "127.0.0.1", or "::" for every interface.
  [[nodiscard]] std::string getLocalAddress() const;

 private:
  friend class detail::Listener;
  const std::unique_ptr<detail::Listener> listener_;
};

/// The base of a server socket's events other than connections.
class ATcpServerSocketEvent : public virtual api::QueueElementIF {
 public:
  explicit ATcpServerSocketEvent(std::shared_ptr<ATcpServerSocket> socket) : theSocket(std::move(socket)) {}
  [[nodiscard]] const std::shared_ptr<ATcpServerSocket>& getSocket() const { return theSocket; }
  std::shared_ptr<ATcpServerSocket> theSocket;
};

class ATcpListenSuccessEvent final : public ATcpServerSocketEvent {
 public:
  using ATcpServerSocketEvent::ATcpServerSocketEvent;
};

class ATcpServerSocketClosedEvent final : public ATcpServerSocketEvent {
 public:
  using ATcpServerSocketEvent::ATcpServerSocketEvent;
};

class ATcpListenFailedEvent final : public ATcpServerSocketEvent, public aSocketErrorEvent {
 public:
  ATcpListenFailedEvent(std::shared_ptr<ATcpServerSocket> socket, std::string message)
      : ATcpServerSocketEvent(std::move(socket)), aSocketErrorEvent(std::move(message)) {}
};

}  // namespace seda::sandstorm::lib::aSocket
