#pragma once

#include <sandstorm/api/SinkIF.h>
#include <sandstorm/lib/aSocket/aSocketErrorEvent.h>

namespace seda::sandstorm::lib::aSocket {

namespace detail {
class Connector;
struct ConnectOptions;
}  // namespace detail

/// One attempt to connect.
class ATcpClientSocket {
 public:
  /// Returns at once. It looks `host` up, tries each address for `aSocket.connectTimeout`, and sends `compQ`
  /// the ATcpConnection or an ATcpConnectFailedEvent. If `compQ` is full the event waits; with
  /// `connectClogTries` of 0 or more, a connection is closed after that many failed retries, and its failure
  /// event waits instead. Throws std::invalid_argument for a null sink or a port out of range.
  static std::shared_ptr<ATcpClientSocket> create(const std::string& host, int port, api::SinkPtr compQ,
                                                  int writeClogThreshold = -1, int connectClogTries = -1);

  /// For the libraries.
  explicit ATcpClientSocket(const detail::ConnectOptions& options);
  virtual ~ATcpClientSocket();

  /// As given to create().
  [[nodiscard]] const std::string& getAddress() const;
  [[nodiscard]] int getPort() const;

 private:
  friend class detail::Connector;
  const std::unique_ptr<detail::Connector> connector_;
};

class ATcpConnectFailedEvent final : public aSocketErrorEvent {
 public:
  ATcpConnectFailedEvent(std::shared_ptr<ATcpClientSocket> socket, std::string message)
      : aSocketErrorEvent(std::move(message)), socket_(std::move(socket)) {}

  [[nodiscard]] const std::shared_ptr<ATcpClientSocket>& getSocket() const { return socket_; }

 private:
  std::shared_ptr<ATcpClientSocket> socket_;
};

}  // namespace seda::sandstorm::lib::aSocket
