#pragma once

#include <sandstorm/core/spi/Time.h>
#include <sandstorm/lib/io/Descriptor.h>

#include <array>
#include <optional>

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
  static PortBroker* current;
};

/// A claim on a port, which the workers of one service share.
class BoundPort {
 public:
  /// How often the owner of a held port should look again.
  static constexpr core::Millis kHoldCheck{5};

  /// Does as bindSocket().
  Descriptor open(int type, const std::string& host, int port);

  [[nodiscard]] bool isHeld() const { return ticket_ && PortBroker::current->isHolding(); }

  /// The socket has been closed. If that is only because the runtime stops, the port stays open for the next
  /// worker.
  void close(bool inStop);

 private:
  std::optional<int> ticket_;
};

}  // namespace seda::sandstorm::lib::io
