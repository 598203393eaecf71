// A port outlasts the socket that has opened it in two ways. The workers of a service share it, through their
// supervisor. And at a swap, a socket that the new handler opens on a port of the old one's gets a duplicate
// of that descriptor, with whatever waits in the kernel.
#pragma once

#include <sandstorm/core/spi/Service.h>
#include <sandstorm/lib/io/PortBroker.h>

#include <atomic>
#include <map>
#include <mutex>

namespace seda::sandstorm::lib::io {

class BoundPort;
class Endpoint;

/// The ports that a runtime's stages have opened. Any thread may use it, and its lock comes after any
/// endpoint's.
class StagePorts {
 public:
  void beginSwap(const core::Stage& stage);
  void endSwap(const core::Stage& stage, bool succeeded);

 private:
  friend class BoundPort;
  using ByAge = std::map<std::uint64_t, BoundPort*>;

  std::mutex mutex_;
  std::uint64_t opened_ = 0;
  ByAge all_;
  ByAge inheritable_;  ///< Those of handlers that have been swapped, or are being.
  const core::Stage* onTrial_ = nullptr;
};

/// One socket's claim on a port. Use it under the socket's lock.
class BoundPort {
 public:
  /// How often the owner of a held port should look again.
  static constexpr core::Millis kHoldCheck{5};

  /// What the socket should be doing. It is reviewed when a swap has changed that.
  enum class Duty {
    Serve,
    Wait,    ///< Its handler is on trial, or has closed it and the next may yet want it.
    Yield,   ///< Another socket has the port now. This one must take no more from it, and tell nobody.
    Vanish,  ///< It must close, and tell nobody.
  };

  explicit BoundPort(Endpoint& socket) : socket_(socket) {}
  BoundPort(const BoundPort&) = delete;
  BoundPort& operator=(const BoundPort&) = delete;
  ~BoundPort() { close(); }

  /// Does as bindSocket(). The result must stay open until close().
  Descriptor open(int type, const std::string& host, int port);

  [[nodiscard]] Duty duty() const;

  /// Whether it must take nothing yet, for a swap or a reload.
  [[nodiscard]] bool isHeld() const {
    return duty() == Duty::Wait || (ticket_ && PortBroker::current->isHolding());
  }

  /// The application wants to close the socket. Returns whether that is for duty() to say instead.
  bool putsOffClosing();

  /// If that is only because the runtime stops, the port stays open for the next worker.
  void close();

 private:
  friend class StagePorts;
  class Ticket;
  enum class State { Serving, OnTrial, Lingering, Superseded, Rejected };

  Descriptor inherit();
  Descriptor bind();
  void become(State state);

  Endpoint& socket_;
  const core::Stage* stage_ = nullptr;
  std::tuple<int, std::string, int> request_;  ///< The arguments of open().
  std::uint64_t age_ = 0;                      ///< 0 unless it is among the StagePorts.
  std::shared_ptr<Ticket> ticket_;

  // These change under the lock of the StagePorts.
  int descriptor_ = -1;
  std::atomic<State> state_{State::Serving};
  std::atomic<core::TimePoint> graceEnds_{};  ///< Until then the next handler may ask for it.
  std::uint64_t forerunner_ = 0;              ///< The age of the one that it has inherited from.
};

}  // namespace seda::sandstorm::lib::io
