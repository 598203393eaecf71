#pragma once

#include <sandstorm/lib/aSocket/ATcpConnection.h>
#include <sandstorm/lib/io/Stream.h>

namespace seda::sandstorm::lib::aSocket::detail {

struct ConnectionParts {
  std::shared_ptr<io::Reactor> reactor;
  io::Address peer;
  int clogThreshold = -1;
  std::shared_ptr<ATcpServerSocket> server{};
  std::shared_ptr<ATcpClientSocket> client{};
};

/// Makes a server's or a client's connections. This one makes plain ones.
class ConnectionMaker {
 public:
  /// Called with no lock held. The error is "" if the connection is ready for use.
  using Established = std::function<void(const std::shared_ptr<ATcpConnection>&, const std::string& error)>;

  virtual ~ConnectionMaker() = default;

  /// Call it with no lock held. `seat` is held until the connection closes.
  void establish(const ConnectionParts& parts, io::Descriptor socket, std::shared_ptr<void> seat,
                 const Established& then) const;

 protected:
  [[nodiscard]] virtual std::shared_ptr<ATcpConnection> makeConnection(const ConnectionParts& parts) const;
  [[nodiscard]] virtual std::unique_ptr<io::Transport> makeTransport(int socket) const;
};

}  // namespace seda::sandstorm::lib::aSocket::detail
