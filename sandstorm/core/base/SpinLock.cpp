#include <sandstorm/core/base/SpinLock.h>

#include <algorithm>

namespace seda::sandstorm::core {
namespace {

constexpr int kLongestSpin = 128;
constexpr std::chrono::microseconds kShortestSleep{20};
constexpr std::chrono::microseconds kLongestSleep{500};

}  // namespace

void SpinLock::lockContended() noexcept {
  for (auto timeout = kShortestSleep;; timeout = std::min(2 * timeout, kLongestSleep)) {
    for (int spins = 1; spins <= kLongestSpin; spins *= 2) {
      for (int i = 0; i < spins; ++i) relax();
      if (held_.load(std::memory_order_relaxed) == 0 && try_lock()) return;
    }
    hasSleeper_ = true;
    futexWait(held_, 1, RealClock::now() + timeout);
  }
}

void SpinLock::unlockAndWake() noexcept {
  hasSleeper_.store(false, std::memory_order_relaxed);
  const FutexWord* word = &held_;
  held_.store(0, std::memory_order_release);
  futexWakeOne(word);
}

}  // namespace seda::sandstorm::core
