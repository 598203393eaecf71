#include <sandstorm/lib/io/BoundPort.h>

namespace seda::sandstorm::lib::io {

constinit PortBroker* PortBroker::current = nullptr;

Descriptor BoundPort::open(int type, const std::string& host, int port) {
  // A UDP socket with no port of its own is a client's, and its replies must come back to this process.
  if (PortBroker::current == nullptr || (type == SOCK_DGRAM && port == 0))
    return bindSocket(type, host, port);
  PortBroker::Grant grant = PortBroker::current->acquire(type, host, checkedPort(port));
  ticket_ = grant.ticket;
  return std::move(grant.socket);
}

void BoundPort::close(bool inStop) {
  if (const auto ticket = std::exchange(ticket_, std::nullopt); ticket && !inStop)
    PortBroker::current->release(*ticket);
}

}  // namespace seda::sandstorm::lib::io
