#pragma once

#include <algorithm>
#include <optional>

namespace seda::sandstorm::core {

/// Notices within a few events that service has become slower, which a mean with a long memory would take
/// seconds to show. It is Page's cumulative sum, with each sample capped, so that one pause of the machine is
/// not enough.
class SlowdownDetector {
 public:
  struct Estimate {
    double mean;
    double samples;
  };

  /// A sample above `alarming` weighs so much that two are enough. Returns the new service time, if there is
  /// one.
  std::optional<Estimate> add(double sample, double mean, double alarming) {
    if (run_.evidence <= 0) run_ = {.usual = std::max(mean, 1e-9)};
    const double ratio = std::min(sample / run_.usual, kLargestRatio);
    run_.evidence += ratio == kLargestRatio && sample > alarming ? kProof / 2 : ratio - kTolerance;
    run_.sum += sample;
    run_.largest = std::max(run_.largest, sample);
    ++run_.samples;
    if (run_.evidence < kProof) return std::nullopt;
    run_.evidence = 0;
    const double samples = run_.samples - 1;  // the largest may be a pause
    return Estimate{(run_.sum - run_.largest) / samples, samples};
  }

 private:
  static constexpr double kTolerance = 1.5;
  static constexpr double kLargestRatio = 4;
  static constexpr double kProof = 12;

  /// The samples since there was last no evidence.
  struct Run {
    double usual = 0;
    double evidence = 0;
    double sum = 0;
    double largest = 0;
    double samples = 0;
  };

  Run run_;
};

}  // namespace seda::sandstorm::core
