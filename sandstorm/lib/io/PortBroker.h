#pragma once

#include <sandstorm/lib/io/Descriptor.h>

#include <array>
#include <cstdint>

namespace seda::sandstorm::lib::io {

/// What OpenSSL seals TLS session tickets with.
using TicketKeys = std::array<std::uint8_t, 80>;

/// Gives a worker process the sockets that its supervisor keeps. Any thread may call it.
class PortBroker {
 public:
  struct Grant {
    Descriptor socket;
    int ticket;
  };

  virtual ~PortBroker() = default;

  /// Throws as bindSocket() does.
  virtual Grant acquire(int type, const std::string& host, int port) = 0;
  virtual void release(int ticket) noexcept = 0;

  /// While it is true, connections and datagrams are left to the workers that this one may replace.
  [[nodiscard]] virtual bool isHolding() const = 0;

  /// The same for all workers of a port, since a client's next connection may come to any of them.
  [[nodiscard]] virtual TicketKeys ticketKeys() const = 0;

  /// Null in any other process. It is set before a runtime starts, and never destroyed.
  static constinit inline PortBroker* current = nullptr;
};

}  // namespace seda::sandstorm::lib::io
