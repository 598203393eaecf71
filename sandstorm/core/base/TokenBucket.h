#pragma once

#include <sandstorm/core/base/Clock.h>

#include <algorithm>

namespace seda::sandstorm::core {

/// Allows `rate` takes a second, in bursts of up to `depth`. It starts full, and a negative rate allows
/// everything. The caller supplies the time and any locking.
class TokenBucket {
 public:
  TokenBucket(double rate, double depth, TimePoint now)
      : rate_(rate), depth_(depth), tokens_(depth), filledAt_(now) {}

  bool take(TimePoint now, int count = 1) {
    if (rate_ < 0) return true;
    if (tokens(now) < count) return false;
    tokens_ -= count;
    return true;
  }

  /// For what has been taken already, at some time since the last call.
  void charge(TimePoint now, double count) { tokens_ = tokens(now) - count; }

  void giveBack() { tokens_ = std::min(depth_, tokens_ + 1); }

  double tokens(TimePoint now) {
    if (now > filledAt_) {
      tokens_ = rate_ < 0 ? depth_ : std::min(depth_, tokens_ + rate_ * toSeconds(now - filledAt_));
      filledAt_ = now;
    }
    return tokens_;
  }

  void setRate(double rate, TimePoint now) {
    tokens(now);
    rate_ = rate;
  }

  void setDepth(double depth) {
    depth_ = depth;
    tokens_ = std::min(tokens_, depth);
  }

  [[nodiscard]] double rate() const { return rate_; }
  [[nodiscard]] double depth() const { return depth_; }

 private:
  double rate_;
  double depth_;
  double tokens_;
  TimePoint filledAt_;
};

}  // namespace seda::sandstorm::core
