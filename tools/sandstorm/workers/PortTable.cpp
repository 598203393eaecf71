#include "workers/PortTable.h"

#include <algorithm>

namespace seda::sandstorm::runner {

PortTable::Grant PortTable::acquire(const Request& request, int slot, pid_t worker) {
  if (closed_) throw std::system_error(ESHUTDOWN, std::generic_category());
  const auto found = std::ranges::find_if(
      sockets_, [&](const Socket& each) { return each.request == request && each.slot == slot; });
  Socket& socket = found != sockets_.end() ? *found : open(request, slot);
  if (!socket.users.insert(worker).second) throw std::system_error(EADDRINUSE, std::generic_category());
  return {socket.descriptor.get(), socket.ticket};
}

PortTable::Socket& PortTable::open(const Request& request, int slot) {
  const auto sibling = std::ranges::find(sockets_, request, &Socket::request);
  const bool joins = sibling != sockets_.end();
  lib::io::Descriptor descriptor =
      lib::io::bindSocket(request.type, request.host, joins ? sibling->localPort : request.port, joins);
  lib::io::setOption(descriptor.get(), SOL_SOCKET, SO_REUSEPORT, 1);
  const int port = lib::io::localAddressOf(descriptor.get()).port();
  return sockets_.emplace_back(Socket{request, slot, tickets_++, port, std::move(descriptor)});
}

void PortTable::release(int ticket, pid_t worker) {
  sockets_.remove_if([&](Socket& socket) {
    return socket.ticket == ticket && socket.users.erase(worker) > 0 && socket.users.empty();
  });
}

void PortTable::leave(pid_t worker) {
  for (Socket& socket : sockets_) socket.users.erase(worker);
}

void PortTable::sweep(int slot) {
  sockets_.remove_if([&](const Socket& socket) { return socket.slot == slot && socket.users.empty(); });
}

void PortTable::close() {
  closed_ = true;
  sockets_.clear();
}

}  // namespace seda::sandstorm::runner
