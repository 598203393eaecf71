// What the runtime asks the operating system about threads.
#pragma once

#include <sandstorm/core/base/Clock.h>
#include <sys/types.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <string_view>
#include <thread>
#include <utility>

namespace seda::sandstorm::core {

/// The CPUs this process may use: its affinity mask, capped by its cgroup's CPU quota.
int usableCpus();

/// Stands first in each of the runtime's threads. It names the thread for top and gdb, which show 15 bytes,
/// and sets aside a stack for signal handlers, so that one can still run when the thread's has overflowed.
class ThreadScope {
 public:
  /// An empty name leaves the thread's as it is.
  explicit ThreadScope(std::string_view name);
  ThreadScope(const ThreadScope&) = delete;
  ThreadScope& operator=(const ThreadScope&) = delete;
  ~ThreadScope();

 private:
  stack_t previous_{};
  std::array<char, 65536> signalStack_;  ///< Untouched, so it takes no memory.
};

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

/// On the thread of a test harness, stages run meanwhile.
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
