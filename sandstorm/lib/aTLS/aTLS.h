// The whole of seda::sandstorm::lib::aTLS: TLS 1.2 and 1.3 under the classes and events of aSocket. The keys
// of `global.aTLS` name the certificates, and are read when the first socket of a kind is made.
#pragma once

#include <sandstorm/api/ManagerIF.h>
#include <sandstorm/lib/aSocket/aSocket.h>

namespace seda::sandstorm::lib::aTLS {

/// A connection whose handshake is over. Its packets and buffers hold plain text.
class aTLSConnection final : public aSocket::ATcpConnection {
 public:
  using ATcpConnection::ATcpConnection;

  /// Whether the handshake was the short one. A client offers its last session with the same host by itself.
  [[nodiscard]] bool isResumed() const;
};

class aTLSServerSocket final : public aSocket::ATcpServerSocket {
 public:
  /// As ATcpServerSocket::create, but `sink` gets aTLSConnections. A client whose handshake fails is closed,
  /// and logged at DEBUG. Throws api::ConfigException if `aTLS.keyfile` is missing or cannot be used.
  static std::shared_ptr<aTLSServerSocket> create(api::ManagerIF& manager, api::SinkPtr sink, int port,
                                                  int writeClogThreshold = -1);

  using ATcpServerSocket::ATcpServerSocket;
};

class aTLSClientSocket final : public aSocket::ATcpClientSocket {
 public:
  /// As ATcpClientSocket::create, but `sink` gets an aTLSConnection. The server must have a certificate for
  /// `host` that leads to `aTLS.rootfile`, or to the system's roots if that is not set; otherwise the
  /// ATcpConnectFailedEvent says what is wrong. Throws api::ConfigException if a file cannot be used.
  static std::shared_ptr<aTLSClientSocket> create(const std::string& host, int port, api::SinkPtr sink,
                                                  int writeClogThreshold = -1, int connectClogTries = -1);

  using ATcpClientSocket::ATcpClientSocket;
};

}  // namespace seda::sandstorm::lib::aTLS
