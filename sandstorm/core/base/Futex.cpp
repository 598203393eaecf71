#include <linux/futex.h>
#include <sandstorm/core/base/Futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>

namespace seda::sandstorm::core {

void futexWait(const FutexWord& word, std::uint32_t expected, TimePoint deadline) noexcept {
  // FUTEX_WAIT_BITSET takes an absolute time on CLOCK_MONOTONIC, which is steady_clock's.
  const auto nanos = Nanos(deadline.time_since_epoch()).count();
  const timespec until{.tv_sec = nanos / 1'000'000'000, .tv_nsec = nanos % 1'000'000'000};
  syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, expected, deadline == kNever ? nullptr : &until,
          nullptr, FUTEX_BITSET_MATCH_ANY);
}

void futexWakeOne(const FutexWord* word) noexcept { syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1); }
void futexWakeAll(const FutexWord* word) noexcept { syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX); }

}  // namespace seda::sandstorm::core
