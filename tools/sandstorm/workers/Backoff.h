#pragma once

#include <sandstorm/core/spi/Time.h>

#include <algorithm>
#include <utility>

namespace seda::sandstorm::runner {

/// How long a slot stays empty after its worker has died: not at all the first time, and then twice as long
/// each time that the replacement dies young.
class Backoff {
 public:
  /// A worker that has lasted this long has not died young.
  static constexpr core::Millis kLongLife{10'000};

  core::Millis afterDeath(core::Nanos lifetime) {
    if (lifetime >= kLongLife) *this = {};
    ++deathsInARow_;
    return std::exchange(next_, std::clamp(2 * next_, kLeast, kMost));
  }

  [[nodiscard]] int deathsInARow() const { return deathsInARow_; }

 private:
  static constexpr core::Millis kLeast{100};
  static constexpr core::Millis kMost{30'000};

  core::Millis next_{};
  int deathsInARow_ = 0;
};

}  // namespace seda::sandstorm::runner
