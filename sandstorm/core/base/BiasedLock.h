// A lock that costs no atomic instruction while one thread alone uses it.
//
// Atomic exchanges would be over half of a hop, and most hops follow another on the same core. So a lock that
// one thread has taken many times running becomes biased to that thread, which from then on only notes that
// it is inside and checks that the bias still holds. Another thread must first revoke the bias:
//
//   the owner                         the revoker, which holds the SpinLock
//   inside = lock                     token = a new one
//   if (token == lock's) go in        membarrier(), which puts a fence into every running thread
//                                     wait while inside == lock
//
// Either the owner sees the new token, or the revoker sees it inside. A revocation costs microseconds, so it
// ends all of that thread's biases at once, and frequent ones make new biases harder to earn.
// tests/models/bias.pml checks the protocol.
#pragma once

#include <sandstorm/core/base/SpinLock.h>

namespace seda::sandstorm::core {

/// For sections of a few dozen instructions. A thread holds at most one at a time.
class BiasedLock {
 public:
  /// Until it is called, or if the kernel refuses, each is just a SpinLock. The first call blocks for some
  /// milliseconds. Returns whether biases are allowed.
  static bool allowBias() noexcept;

  /// Over all locks of the process.
  struct Counts {
    std::uint64_t atomicLocks = 0;
    std::uint64_t revocations = 0;
  };
  static Counts counts();

  void lock() noexcept {
    if (enterByBias()) return;
    shared_.lock();
    if (!continuesStreak()) [[unlikely]]
      takeOver();
  }

  /// It fails if it would have to wait or to call anything.
  bool try_lock() noexcept {
    if (enterByBias()) return true;
    if (!shared_.try_lock()) [[unlikely]]
      return false;
    if (continuesStreak()) [[likely]]
      return true;
    shared_.unlock();
    return false;
  }

  void unlock() noexcept {
    Thread& self = *calling_;
    if (self.inside.load(std::memory_order_relaxed) != this) return shared_.unlock();
    self.inside.store(nullptr, std::memory_order_release);
  }

 private:
  static constexpr std::uint64_t kNoBias = 0;
  static constexpr std::uint32_t kShortestStreak = 16;

  /// A thread's side of its biases. It is never freed, since locks point to it, but passes to a later thread.
  struct alignas(64) Thread {
    std::atomic<const BiasedLock*> inside{nullptr};
    std::atomic<std::uint64_t> token{UINT64_MAX};  ///< A lock that has the same one is biased to the thread.
    std::atomic<std::uint64_t> revoked{0};         ///< The last token whose revocation is complete.
    Published<std::uint32_t> streakNeeded{kShortestStreak};
    Published<std::uint64_t> atomicLocks;
  };
  class Threads;

  bool enterByBias() noexcept {
    Thread& self = *calling_;
    const std::uint64_t token = token_.load(std::memory_order_relaxed);
    if (self.token.load(std::memory_order_relaxed) != token) return false;
    self.inside.store(this, std::memory_order_release);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (self.token.load(std::memory_order_acquire) == token) [[likely]]
      return true;
    self.inside.store(nullptr, std::memory_order_release);
    return false;
  }

  // These need shared_.
  bool continuesStreak() noexcept {
    Thread& self = *calling_;
    if (last_ != &self) {
      if (token_.load(std::memory_order_relaxed) != kNoBias || &self == &unknown_) return false;
      last_ = &self;
      streak_ = 0;
    }
    self.atomicLocks += 1;
    return ++streak_ < self.streakNeeded.get();
  }
  void takeOver() noexcept;

  /// Stands for any thread that has no record of its own.
  static Thread unknown_;
  [[gnu::tls_model("initial-exec")]] static constinit inline thread_local Thread* calling_ = &unknown_;

  std::atomic<std::uint64_t> token_{kNoBias};
  Thread* last_ = nullptr;  ///< The last to hold shared_, and the owner of the bias if there is one.
  [[no_unique_address]] SpinLock shared_;
  std::uint16_t streak_ = 0;
};

}  // namespace seda::sandstorm::core
