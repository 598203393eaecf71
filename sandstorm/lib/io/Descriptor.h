#pragma once

#include <sandstorm/lib/io/Address.h>
#include <unistd.h>

#include <system_error>
#include <utility>

namespace seda::sandstorm::lib::io {

/// Owns a file descriptor, or none.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  explicit operator bool() const { return number_ >= 0; }
  [[nodiscard]] int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

/// A socket that neither blocks nor survives an exec. Empty, with errno set, if there is none to be had.
Descriptor openSocket(int family, int type);

/// A socket that is bound and, for SOCK_STREAM, listening. `host` is a numeric address or "localhost", or ""
/// for every interface of both families. With `joins` it shares the port with sockets that have SO_REUSEPORT.
/// Throws std::system_error, which names the port.
Descriptor bindSocket(int type, const std::string& host, int port, bool joins = false);

/// What bindSocket() throws.
std::system_error bindError(int error, int type, const std::string& host, int port);

Address localAddressOf(int socket);

template <class Value>
void setOption(int socket, int level, int name, const Value& value) {
  setsockopt(socket, level, name, &value, sizeof value);
}

/// The text for an errno.
std::string describeError(int error);

}  // namespace seda::sandstorm::lib::io
