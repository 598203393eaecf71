// The libraries' view of Boost.Asio, which only EventLoop.cpp includes.
//
// They wait for a socket to be ready and then read or write it themselves, so an idle connection needs no
// buffer, and a handler's thread can write a reply with no hop through the loop. Asio would make a system
// call for each such wait. So the sockets are in an edge-triggered epoll set, which Asio waits for as a
// whole, beside the alarms and the lookups.
#pragma once

#include <sandstorm/core/spi/Log.h>
#include <sandstorm/core/spi/PollSource.h>
#include <sandstorm/lib/io/Descriptor.h>

#include <functional>
#include <vector>

namespace seda::sandstorm::lib::io {

enum class Cue {
  Readable,
  Writable,
  Alarm,
  Soon,
  None,       ///< An alarm that was cancelled. The waiter does not hear of it.
  LastInput,  ///< Readable, and a short read no longer means that nothing is left: the end may be.
};

class Waiter {
 public:
  virtual ~Waiter() = default;

  /// Called by a thread that polls, perhaps by several at once. A socket's cue may come with no cause.
  virtual void wake(Cue cue) = 0;
};

/// Any thread may use it, except that one at a time polls.
class EventLoop final : public core::PollSource {
 public:
  using Resolved = std::function<void(std::vector<Address> addresses, const std::string& error)>;

  explicit EventLoop(core::Logger log);
  ~EventLoop() override;

  int gather(int most) noexcept override;
  void await() noexcept override;
  void perform(const std::function<void()>& handOver) noexcept override;
  void interrupt() noexcept override;

  /// Has the loop call `work`, or give Cue::Soon.
  void post(std::function<void()> work);
  void post(std::shared_ptr<Waiter> waiter);

  /// Runs what is ready until nothing is.
  void drain() noexcept;

  /// Calls `then` from the loop. Unless `host` is numeric, it is looked up on a thread of Asio's.
  void resolve(const std::string& host, int port, Resolved then);

 private:
  friend class Registration;
  struct State;
  std::unique_ptr<State> state_;
};

/// A descriptor, if any, and an alarm. It needs its owner's lock, and a loop that outlives it.
class Registration {
 public:
  explicit Registration(EventLoop& loop);
  ~Registration();

  /// Replaces the descriptor, which is not yet watched.
  void assign(Descriptor descriptor);
  Descriptor release();

  /// -1 if there is none.
  [[nodiscard]] int descriptor() const { return descriptor_.get(); }

  /// `waiter`, while it lives, gets a cue if the descriptor is readable now and whenever more input comes.
  /// With `output`, it gets the same for being writable. Throws std::bad_alloc if the kernel has no room.
  void watch(const std::shared_ptr<Waiter>& waiter, bool output);
  [[nodiscard]] bool isWatched() const { return watched_; }
  [[nodiscard]] bool watchesOutput() const { return watchesOutput_; }

  /// Replaces the alarm. One that is pending keeps its waiter alive.
  void setAlarm(core::TimePoint time, std::shared_ptr<Waiter> waiter);
  void cancelAlarm();

 private:
  struct Timer;

  EventLoop::State& loop_;
  Descriptor descriptor_;
  bool watched_ = false;
  bool watchesOutput_ = false;
  std::unique_ptr<Timer> timer_;  ///< Made when first needed.
};

}  // namespace seda::sandstorm::lib::io
