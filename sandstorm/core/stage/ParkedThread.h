#pragma once

#include <sandstorm/core/base/Futex.h>
#include <sandstorm/core/exec/SharedPool.h>

namespace seda::sandstorm::core {

/// Where one thread sleeps while it waits for a stage.
class ParkedThread {
 public:
  /// Until unpark(), which may have come already, or `until`. It may return early. The whole wait ends at
  /// `deadline`, and `task` is the stage's.
  void park(TimePoint until, TimePoint deadline, const Runnable* task) {
    if (VirtualTime* time = VirtualTime::current) return time->wait(until, deadline, task);
    if (woken_.exchange(0) != 0) return;
    const SharedPool::WaitForStage waiting;
    futexWait(woken_, 0, until);
    woken_.exchange(0);
  }

  void unpark() noexcept {
    woken_ = 1;
    futexWakeOne(&woken_);
  }

 private:
  FutexWord woken_{0};
};

}  // namespace seda::sandstorm::core
