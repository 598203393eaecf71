#pragma once

#include <netinet/in.h>

#include <optional>
#include <string>

namespace seda::sandstorm::lib::io {

/// An IPv4 or IPv6 address with a port, as the socket calls take it.
class Address {
 public:
  Address() = default;
  Address(const sockaddr* address, socklen_t length);

  /// Nullopt unless `host` is a numeric address. Throws std::invalid_argument for a port out of range.
  static std::optional<Address> parse(const std::string& host, int port);

  /// An IPv4 address reads as one also when it has come through an IPv6 socket.
  [[nodiscard]] std::string host() const;
  [[nodiscard]] int port() const { return ntohs(storage_.sin6_port); }
  [[nodiscard]] int family() const { return storage_.sin6_family; }

  /// The same address for a socket of `wanted` family, if there is one.
  [[nodiscard]] Address forFamily(int wanted) const;

  sockaddr* data() { return reinterpret_cast<sockaddr*>(&storage_); }
  [[nodiscard]] const sockaddr* data() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  [[nodiscard]] socklen_t size() const {
    return family() == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  }

 private:
  sockaddr_in6 storage_{};
};

/// Such as "example.com:80" or "[::1]:80".
std::string hostAndPort(const std::string& host, int port);

/// Throws std::invalid_argument unless it is from 0 to 65535.
int checkedPort(int port);

}  // namespace seda::sandstorm::lib::io
