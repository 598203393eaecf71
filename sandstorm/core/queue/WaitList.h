#pragma once

#include <sandstorm/core/BlockingScope.h>
#include <sandstorm/core/base/BiasedLock.h>
#include <sandstorm/core/base/Futex.h>

#include <mutex>

namespace seda::sandstorm::core {

/// A condition variable for a BiasedLock. While nobody waits, notifying it is one test of a flag.
class WaitList {
 public:
  /// Wakes the waiters when it is destroyed. Declare it before the lock guard, so that this happens after
  /// the unlock. The list may be gone by then.
  class Wakeup {
   public:
    Wakeup() = default;
    Wakeup(const Wakeup&) = delete;
    Wakeup& operator=(const Wakeup&) = delete;
    ~Wakeup() {
      if (word_ != nullptr) [[unlikely]]
        futexWakeAll(word_);
    }

   private:
    friend class WaitList;
    const FutexWord* word_ = nullptr;
  };

  /// Call all three with the lock held. wait() may return early.
  [[nodiscard]] bool occupied() const noexcept { return occupied_; }

  void notify(Wakeup& wakeup) noexcept {
    if (!occupied_) [[likely]]
      return;
    occupied_ = false;
    epoch_.fetch_add(1, std::memory_order_relaxed);
    wakeup.word_ = &epoch_;
  }

  void wait(std::unique_lock<BiasedLock>& lock, TimePoint deadline) noexcept {
    occupied_ = true;
    const std::uint32_t seen = epoch_.load(std::memory_order_relaxed);
    lock.unlock();
    {
      const BlockingScope blocking;
      futexWait(epoch_, seen, deadline);
    }
    lock.lock();
  }

 private:
  FutexWord epoch_{0};
  bool occupied_ = false;
};

}  // namespace seda::sandstorm::core
