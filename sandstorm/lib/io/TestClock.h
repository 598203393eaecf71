#pragma once

#include <sandstorm/core/spi/Time.h>

#include <functional>

namespace seda::sandstorm::lib::io {

/// The time of a test harness, for an endpoint whose peer the harness plays. Any thread may call it.
class TestClock {
 public:
  virtual ~TestClock() = default;

  [[nodiscard]] virtual core::TimePoint now() const = 0;

  /// The harness calls `action` in a later step.
  virtual void callAt(core::TimePoint time, std::function<void()> action) = 0;
};

}  // namespace seda::sandstorm::lib::io
