#pragma once

#include <algorithm>
#include <chrono>

namespace seda::sandstorm::core {

using RealClock = std::chrono::steady_clock;
using TimePoint = RealClock::time_point;
using Nanos = std::chrono::nanoseconds;
using Millis = std::chrono::milliseconds;

inline constexpr TimePoint kNever = TimePoint::max();

/// Saturates at a century, so that the result can be added to a time.
inline Nanos fromMillis(double millis) {
  return Nanos(static_cast<Nanos::rep>(std::min(millis * 1e6, 3e18)));
}

/// The same for a span that a user has given. One that is negative, or not a number, is zero.
inline Nanos toNanos(std::chrono::duration<double, std::milli> span) {
  return span.count() > 0 ? fromMillis(span.count()) : Nanos();
}

inline double toSeconds(Nanos span) { return std::chrono::duration<double>(span).count(); }
inline double toMillis(Nanos span) { return std::chrono::duration<double, std::milli>(span).count(); }

}  // namespace seda::sandstorm::core
