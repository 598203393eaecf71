#include <netinet/tcp.h>
#include <sandstorm/lib/io/Descriptor.h>

#include <system_error>

namespace seda::sandstorm::lib::io {

Descriptor openSocket(int family, int type) {
  Descriptor socket(::socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  // Accepted sockets inherit it.
  if (socket && type == SOCK_STREAM) setOption(socket.get(), IPPROTO_TCP, TCP_NODELAY, 1);
  return socket;
}

std::system_error bindError(int error, int type, const std::string& host, int port) {
  const bool isName = !host.empty() && host != "localhost" && !Address::parse(host, 0);
  return {error, std::generic_category(),
          std::string("cannot listen on ") + (type == SOCK_STREAM ? "TCP" : "UDP") + " port " +
              std::to_string(port) + (host.empty() ? "" : " of " + host) +
              (isName ? ", which is not a numeric address" : "")};
}

Descriptor bindSocket(int type, const std::string& host, int port, bool joins) {
  const auto fail = [&](int error) { throw bindError(error, type, host, port); };
  std::optional<Address> address = Address::parse(host.empty()          ? "::"
                                                  : host == "localhost" ? "127.0.0.1"
                                                                        : host,
                                                  port);
  if (!address) fail(EINVAL);
  Descriptor socket = openSocket(address->family(), type);
  if (!socket && errno == EAFNOSUPPORT && host.empty()) {
    address = Address::parse("0.0.0.0", port);
    socket = openSocket(AF_INET, type);
  }
  if (!socket) fail(errno);
  if (address->family() == AF_INET6) setOption(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0);
  // For UDP this would let a second program take the port's datagrams.
  if (type == SOCK_STREAM) setOption(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (joins) setOption(socket.get(), SOL_SOCKET, SO_REUSEPORT, 1);
  if (bind(socket.get(), address->data(), address->size()) != 0) fail(errno);
  if (type == SOCK_STREAM && listen(socket.get(), SOMAXCONN) != 0) fail(errno);
  return socket;
}

Address localAddressOf(int socket) {
  Address address;
  socklen_t size = address.size();
  getsockname(socket, address.data(), &size);
  return address;
}

std::string describeError(int error) { return std::generic_category().message(error); }

}  // namespace seda::sandstorm::lib::io
