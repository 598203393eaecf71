// Waiting on a word, with a deadline, which std::atomic::wait lacks.
#pragma once

#include <sandstorm/core/base/Clock.h>

#include <atomic>
#include <cstdint>

namespace seda::sandstorm::core {

using FutexWord = std::atomic<std::uint32_t>;

/// Sleeps while `word` holds `expected`, until woken or `deadline`. It may also return early.
void futexWait(const FutexWord& word, std::uint32_t expected, TimePoint deadline = kNever) noexcept;

/// They use only the address, so the word may have been freed meanwhile. Waking one ends the kernel's search
/// early, which matters when thousands of threads sleep.
void futexWakeAll(const FutexWord* word) noexcept;
void futexWakeOne(const FutexWord* word) noexcept;

}  // namespace seda::sandstorm::core
