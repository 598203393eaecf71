#pragma once

#include <atomic>
#include <cstdint>

namespace seda::sandstorm::core {

/// A lock for sections of a few dozen instructions. Locking costs one atomic exchange and unlocking a plain
/// store, half of what std::mutex needs. For that, unlock() wakes nobody: a waiter that has spun for a
/// microsecond or so takes the holder to be descheduled, and sleeps in short, growing naps.
class SpinLock {
 public:
  void lock() noexcept {
    if (!try_lock()) [[unlikely]]
      lockContended();
  }
  bool try_lock() noexcept { return held_.exchange(1, std::memory_order_acquire) == 0; }
  void unlock() noexcept { held_.store(0, std::memory_order_release); }

 private:
  void lockContended() noexcept;

  std::atomic<std::uint32_t> held_{0};  ///< Exchanging a word is faster than exchanging a byte.
};

/// A number that is written under some lock, and may be read without it.
template <class T>
class Published {
 public:
  explicit Published(T value = {}) : value_(value) {}

  [[nodiscard]] T get() const noexcept { return value_.load(std::memory_order_relaxed); }
  void set(T value) noexcept { value_.store(value, std::memory_order_relaxed); }
  void operator+=(T step) noexcept { set(get() + step); }
  void operator-=(T step) noexcept { set(get() - step); }

 private:
  std::atomic<T> value_;
};

}  // namespace seda::sandstorm::core
