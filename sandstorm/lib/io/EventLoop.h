// The libraries' view of Boost.Asio, which only EventLoop.cpp includes.
//
// They wait for a socket to be ready and then read or write it themselves, so an idle connection needs no
// buffer, and a handler's thread can write a reply with no hop through the loop.
#pragma once

#include <sandstorm/core/spi/Log.h>
#include <sandstorm/core/spi/PollSource.h>
#include <sandstorm/lib/io/Descriptor.h>

#include <functional>
#include <vector>

namespace seda::sandstorm::lib::io {

enum class Cue { Readable, Writable, Alarm };

class Waiter {
 public:
  virtual ~Waiter() = default;

  /// Called by the loop's thread, never for a wait that was cancelled in time.
  virtual void wake(Cue cue) = 0;
};

/// Any thread may use it, except that one at a time polls.
class EventLoop final : public core::PollSource {
 public:
  using Resolved = std::function<void(std::vector<Address> addresses, const std::string& error)>;

  explicit EventLoop(core::Logger log);
  ~EventLoop() override;

  void poll() noexcept override;
  void await(const std::function<void()>& waitIsOver) noexcept override;
  void interrupt() noexcept override;

  /// Has the loop call `work`.
  void post(std::function<void()> work);

  /// Runs what is ready until nothing is.
  void drain() noexcept;

  /// Calls `then` from the loop. Unless `host` is numeric, it is looked up on a thread of Asio's.
  void resolve(const std::string& host, int port, Resolved then);

 private:
  friend class Registration;
  struct State;
  std::unique_ptr<State> state_;
};

/// A descriptor, if any, and an alarm. It needs its owner's lock, and a loop that outlives it. A wait that is
/// pending keeps its waiter alive.
class Registration {
 public:
  explicit Registration(EventLoop& loop);
  ~Registration();

  /// Replaces the descriptor, and cancels the waits for the old one. Throws std::system_error.
  void assign(Descriptor descriptor);
  Descriptor release();

  /// -1 if there is none.
  [[nodiscard]] int descriptor() const { return descriptor_; }

  void await(Cue direction, std::shared_ptr<Waiter> waiter);

  /// Replaces the alarm.
  void setAlarm(core::TimePoint time, std::shared_ptr<Waiter> waiter);
  void cancelAlarm();

 private:
  struct State;
  std::unique_ptr<State> state_;
  int descriptor_ = -1;
};

}  // namespace seda::sandstorm::lib::io
