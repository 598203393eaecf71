#include <sandstorm/lib/aSocket/detail/ConnectionMaker.h>

namespace seda::sandstorm::lib::aSocket::detail {

void ConnectionMaker::establish(const ConnectionParts& parts, io::Descriptor socket,
                                std::shared_ptr<void> seat, const Established& then) const {
  const std::shared_ptr<ATcpConnection> connection = makeConnection(parts);
  connection->stream().setFace(connection, connection->userTag);
  try {
    std::unique_ptr<io::Transport> transport = makeTransport(socket.get());
    connection->stream().start(std::move(socket), std::move(transport), std::move(seat),
                               [connection, then](const std::string& error) { then(connection, error); });
  } catch (const std::runtime_error& error) {
    then(connection, error.what());
  }
}

std::shared_ptr<ATcpConnection> ConnectionMaker::makeConnection(const ConnectionParts& parts) const {
  return std::make_shared<ATcpConnection>(parts);
}

std::unique_ptr<io::Transport> ConnectionMaker::makeTransport(int socket) const {
  return std::make_unique<io::Transport>(socket);
}

}  // namespace seda::sandstorm::lib::aSocket::detail
