#pragma once

#include <sandstorm/core/spi/Time.h>

#include <cstdint>
#include <ctime>
#include <memory>

namespace seda::sandstorm::core {

/// Timed actions that have no thread to run them.
class AlarmSource {
 public:
  virtual ~AlarmSource() = default;
  [[nodiscard]] virtual TimePoint next() = 0;
  virtual void ringNext() = 0;
};

/// Replaces the clock, every way to wait for it, and chance, on one thread.
class VirtualTime {
 public:
  /// The calling thread's, or null.
  [[gnu::tls_model("initial-exec")]] static constinit inline thread_local VirtualTime* current = nullptr;

  virtual ~VirtualTime() = default;

  [[nodiscard]] virtual TimePoint now() const = 0;
  [[nodiscard]] virtual TimePoint start() const = 0;

  /// The next of a sequence that looks random, and is the same for each such object.
  virtual std::uint64_t draw() = 0;

  /// Takes on the ringing of these alarms.
  virtual void adopt(std::weak_ptr<AlarmSource> alarms) = 0;

  /// In place of blocking until `lookAgain`, in a wait that ends at `deadline`. It may return early. `task`
  /// is the one most likely to end the wait, or null.
  virtual void wait(TimePoint lookAgain, TimePoint deadline, const void* task) = 0;

  virtual void sleep(Nanos span) = 0;
};

/// The real clock, unless the thread has a VirtualTime.
struct Clock {
  static TimePoint now() {
    return VirtualTime::current != nullptr ? VirtualTime::current->now() : RealClock::now();
  }

  /// A time as a number to hash or divide. Under a VirtualTime it is the same in every run.
  static Nanos reading(TimePoint time) {
    return time - (VirtualTime::current != nullptr ? VirtualTime::current->start() : TimePoint());
  }
};

/// A clock that is several times cheaper to read, and moves in steps of up to 10 ms.
inline Nanos coarseTime() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return std::chrono::seconds(time.tv_sec) + Nanos(time.tv_nsec);
}

/// The API's convention for timeouts: negative means for ever.
inline TimePoint deadlineAfter(int timeoutMillis) {
  return timeoutMillis < 0 ? kNever : Clock::now() + Millis(timeoutMillis);
}

}  // namespace seda::sandstorm::core
