#pragma once

#include <algorithm>
#include <chrono>

namespace seda::sandstorm::core {

using RealClock = std::chrono::steady_clock;
using TimePoint = RealClock::time_point;

/// The real clock, except on the thread of a test harness.
struct Clock {
  static TimePoint now() { return fake != nullptr ? *fake : RealClock::now(); }

  [[gnu::tls_model("initial-exec")]] static constinit inline thread_local const TimePoint* fake = nullptr;
};

using Nanos = std::chrono::nanoseconds;
using Millis = std::chrono::milliseconds;

inline constexpr TimePoint kNever = TimePoint::max();

/// The API's convention for timeouts: negative means for ever.
inline TimePoint deadlineAfter(int timeoutMillis) {
  return timeoutMillis < 0 ? kNever : Clock::now() + Millis(timeoutMillis);
}

/// Saturates at a century, so that the result can be added to a time.
inline Nanos fromMillis(double millis) {
  return Nanos(static_cast<Nanos::rep>(std::min(millis * 1e6, 3e18)));
}

inline double toSeconds(Nanos span) { return std::chrono::duration<double>(span).count(); }
inline double toMillis(Nanos span) { return std::chrono::duration<double, std::milli>(span).count(); }

}  // namespace seda::sandstorm::core
