#pragma once

#include <sandstorm/core/base/Clock.h>
#include <sandstorm/core/base/SpinLock.h>

#include <cmath>

namespace seda::sandstorm::core {

/// Decides which events can no longer meet their deadline. In a long first-come queue each is about to
/// expire when its turn comes, so a stage that served them all would answer none in time.
///
/// The margin is the time that requests have lately needed from this stage's call to their end, as a share of
/// their budget. It applies only while deadlines are being missed, and only if other events wait, so a margin
/// that is too wide costs no capacity. Concurrent calls may overwrite each other's updates.
class DeadlineMargin {
 public:
  /// An event with less than this left needs a closer look, and its outcome is worth knowing.
  [[nodiscard]] Nanos edge(Nanos budget) const {
    const double margin = margin_.get();
    return margin == 0 ? budget / kNear : budget / kNear + std::chrono::duration_cast<Nanos>(budget * margin);
  }

  /// Ask it only if other events wait. Branches that each gave up on other requests would complete few. So
  /// each request needs a little more than the margin, by a lot that every stage draws alike from its
  /// deadline.
  bool isHopeless(TimePoint now, TimePoint deadline, Nanos budget) {
    if (now - lastMiss_.get() > kMemory) {
      margin_.set(0);
      need_.set(0);
    }
    const double margin = margin_.get();
    const std::uint64_t hash = static_cast<std::uint64_t>(Clock::reading(deadline).count()) * kGoldenRatio;
    const double lot = std::ldexp(static_cast<double>(hash), -64) * std::min(kWidestLot, (1 - margin) / 2);
    return margin > 0 && toSeconds(deadline - now) < (margin + lot) * toSeconds(budget);
  }

  /// An event has expired here.
  void expired(TimePoint now) { lastMiss_.set(now); }

  /// A request has ended `taken` after its call began with `left` to go.
  void finished(TimePoint now, Nanos taken, Nanos left, Nanos budget, bool missed) {
    if (missed) lastMiss_.set(now);
    const double sample = toSeconds(missed ? std::max(taken, left) : taken) / toSeconds(budget);
    need_.set(std::min(std::max(need_.get() * kKept, sample), 1.0));
    margin_.set(now - lastMiss_.get() > kMemory ? 0 : std::min(kSafety * need_.get() + kLeast, kWidest));
  }

 private:
  static constexpr int kNear = 4;         ///< The last such part of a budget is always near.
  static constexpr double kKept = 0.995;  ///< Of the largest sample, at each later one.
  static constexpr double kSafety = 1.25;
  static constexpr double kLeast = 0.05;
  static constexpr double kWidest = 0.9;
  static constexpr double kWidestLot = 0.2;
  static constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  static constexpr std::chrono::seconds kMemory{1};

  Published<double> margin_;
  Published<double> need_;
  Published<TimePoint> lastMiss_;
};

}  // namespace seda::sandstorm::core
