#include <netdb.h>
#include <sandstorm/lib/io/Address.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>

namespace seda::sandstorm::lib::io {
namespace {
const std::string kMapped = "::ffff:";
}

Address::Address(const sockaddr* address, socklen_t length) {
  std::memcpy(&storage_, address, std::min<std::size_t>(length, sizeof storage_));
}

std::optional<Address> Address::parse(const std::string& host, int port) {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
  hints.ai_socktype = SOCK_DGRAM;
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), std::to_string(checkedPort(port)).c_str(), &hints, &found) != 0)
    return std::nullopt;
  const Address address(found->ai_addr, found->ai_addrlen);
  freeaddrinfo(found);
  return address;
}

std::string Address::host() const {
  std::array<char, 128> text{};
  getnameinfo(data(), size(), text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  const bool mapped = family() == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&storage_.sin6_addr);
  return text.data() + (mapped ? kMapped.size() : 0);
}

Address Address::forFamily(int wanted) const {
  if (family() == wanted) return *this;
  return parse(wanted == AF_INET6 ? kMapped + host() : host(), port()).value_or(*this);
}

std::string hostAndPort(const std::string& host, int port) {
  return (!host.contains(':') ? host : "[" + host + "]") + ":" + std::to_string(port);
}

int checkedPort(int port) {
  if (port < 0 || port > 65535)
    throw std::invalid_argument("the port " + std::to_string(port) + " is not from 0 to 65535");
  return port;
}

}  // namespace seda::sandstorm::lib::io
