#include <sandstorm/core/base/SpinLock.h>

#include <algorithm>
#include <chrono>
#include <thread>

namespace seda::sandstorm::core {
namespace {

constexpr int kLongestSpin = 128;
constexpr std::chrono::microseconds kShortestNap{20};
constexpr std::chrono::microseconds kLongestNap{500};

void relax() noexcept {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

}  // namespace

void SpinLock::lockContended() noexcept {
  for (auto nap = kShortestNap;; nap = std::min(2 * nap, kLongestNap)) {
    for (int spins = 1; spins <= kLongestSpin; spins *= 2) {
      for (int i = 0; i < spins; ++i) relax();
      if (held_.load(std::memory_order_relaxed) == 0 && try_lock()) return;
    }
    std::this_thread::sleep_for(nap);
  }
}

}  // namespace seda::sandstorm::core
