// What the runtime asks the operating system about threads.
#pragma once

#include <sandstorm/core/base/Clock.h>
#include <sandstorm/core/spi/Process.h>
#include <sys/types.h>

#include <algorithm>
#include <thread>
#include <utility>

namespace seda::sandstorm::core {

/// Lets one thread watch another. A probe of a thread that has ended reports no CPU time and not asleep.
class ThreadProbe {
 public:
  static ThreadProbe ofThisThread();

  [[nodiscard]] Nanos cpuTime() const;

  /// Waiting in the kernel, as opposed to running or waiting for a CPU, which CPU time alone cannot tell.
  [[nodiscard]] bool isAsleep() const;

 private:
  pid_t id_ = 0;
  clockid_t clock_ = CLOCK_THREAD_CPUTIME_ID;
};

/// The calling thread's consumption so far.
struct ThreadUsage {
  Nanos cpuTime{};
  long sleeps = 0;

  static ThreadUsage now();
};

/// By the thread's VirtualTime, if it has one.
void sleepFor(Nanos span);

/// Polls `done` until it holds or `deadline` has passed, and returns its last result. Stopping polls, so
/// that the hot paths need not notify anyone.
template <class Condition>
bool pollUntil(TimePoint deadline, Condition done) {
  for (Nanos nap = std::chrono::microseconds(50); !done(); nap = std::min<Nanos>(2 * nap, Millis(2))) {
    if (Clock::now() >= deadline) return false;
    sleepFor(nap);
  }
  return true;
}

}  // namespace seda::sandstorm::core
