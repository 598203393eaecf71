#pragma once

#include <sandstorm/core/spi/Time.h>
#include <sandstorm/lib/io/Descriptor.h>

#include <list>
#include <set>

namespace seda::sandstorm::runner {

/// The sockets that a supervisor keeps for its workers: for each port, one for each slot.
///
/// The kernel gives each connection or datagram to one socket of a port (SO_REUSEPORT), so one worker wakes.
/// A socket outlives its worker, so what arrives between two of them waits for the second. The first socket
/// of a port is bound without SO_REUSEPORT, which fails if any other program has the port, another Sandstorm
/// too.
class PortTable {
 public:
  struct Request {
    int type;
    std::string host;
    int port;
    int ordinal;  ///< Requests for port 0 get the same port if this is the same.

    bool operator==(const Request&) const = default;
  };

  struct Grant {
    int socket;  ///< It stays the table's.
    int ticket;
  };

  /// Throws std::system_error.
  Grant acquire(const Request& request, int slot, pid_t worker);

  /// The application has closed the socket.
  void release(int ticket, pid_t worker);

  /// The worker has ended or is ending. Its sockets wait for the next in its slot.
  void leave(pid_t worker);

  /// Closes the slot's sockets that no worker uses.
  void sweep(int slot);

  /// From now on a socket closes with its worker.
  void close();

 private:
  struct Socket {
    Request request;
    int slot;
    int ticket;
    int localPort;
    lib::io::Descriptor descriptor;
    std::set<pid_t> users{};
  };

  Socket& open(const Request& request, int slot);

  std::list<Socket> sockets_;
  int tickets_ = 0;
  bool closed_ = false;
};

}  // namespace seda::sandstorm::runner
