#pragma once

#include <sandstorm/core/base/Futex.h>

#include <atomic>
#include <cstdint>

namespace seda::sandstorm::core {

/// Tells the processor that the thread is spinning.
inline void relax() noexcept {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

/// A lock for sections of a few dozen instructions. Locking costs one atomic exchange and unlocking a plain
/// store, half of what std::mutex needs.
///
/// A waiter that has spun for some microseconds takes the holder to be descheduled, and sleeps until the
/// holder wakes it. A plain store cannot see a waiter that comes at that very moment, so the sleep also has a
/// timeout.
class SpinLock {
 public:
  void lock() noexcept {
    if (!try_lock()) [[unlikely]]
      lockContended();
  }
  bool try_lock() noexcept { return held_.exchange(1, std::memory_order_acquire) == 0; }

  /// The next holder may destroy the lock, so it is not touched after the store.
  void unlock() noexcept {
    if (hasSleeper_.load(std::memory_order_relaxed)) [[unlikely]]
      return unlockAndWake();
    held_.store(0, std::memory_order_release);
  }

 private:
  void lockContended() noexcept;
  void unlockAndWake() noexcept;

  FutexWord held_{0};
  std::atomic<bool> hasSleeper_{false};
};

/// A number that is written under some lock, and may be read without it.
template <class T>
class Published {
 public:
  constexpr explicit Published(T value = {}) : value_(value) {}

  [[nodiscard]] T get() const noexcept { return value_.load(std::memory_order_relaxed); }
  void set(T value) noexcept { value_.store(value, std::memory_order_relaxed); }
  void operator+=(T step) noexcept { set(get() + step); }
  void operator-=(T step) noexcept { set(get() - step); }

 private:
  std::atomic<T> value_;
};

}  // namespace seda::sandstorm::core
