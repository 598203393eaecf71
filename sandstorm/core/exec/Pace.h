#pragma once

#include <sandstorm/core/spi/Time.h>

#include <algorithm>
#include <cstdint>
#include <utility>

namespace seda::sandstorm::core {

/// What one worker has learnt of its own load, from its time slices and the gaps in its work. It reads no
/// clock.
class Pace {
 public:
  /// Waking a worker, and its going back to sleep, cost about this much.
  static constexpr Nanos kCostOfSleeping = std::chrono::microseconds(50);

  /// The worker has spent `spent` more, and handled `events` in its life.
  void sliceEnded(Nanos spent, std::uint64_t events) {
    const Nanos each = spent / std::max<std::uint64_t>(events - events_, 1);
    events_ = events;
    ++busySlices_;
    // One slice can look costly because the thread was interrupted, or met a cold stage.
    if (each < kCheapEvent) cheap_ = true;
    if (each >= kCostlyEvent && lastWasCostly_) cheap_ = false;
    lastWasCostly_ = each >= kCostlyEvent;
  }

  /// It is about to be busy for long, which counts as having been for that many slices.
  void longTurnBegins(std::uint64_t slices) { busySlices_ = std::max(busySlices_, slices); }
  void longCallBegins() { cheap_ = false; }

  /// It has slept, and had nothing to do for `span`.
  void idled(Nanos span) {
    expectsWork_ = sleptBriefly_ = span < 2 * kCostOfSleeping;
    busySlices_ = 0;
    if (!expectsWork_) cheap_ = false;
  }

  /// Likewise, until input came. That is no reason to watch the other workers.
  void polled(Nanos span) {
    idled(span);
    expectsWork_ = false;
  }

  /// It found work after searching for `span`.
  void searched(Nanos span) { expectsWork_ = span < 2 * kCostOfSleeping; }

  /// It has run out of work, having handled `events` in its life. Whether to nap, and so let a stream of
  /// events gather, where otherwise the sender would wake it for every few. That only delays a sender which
  /// waits for answers, so naps that gather little grow rare.
  bool shouldNap(std::uint64_t events) {
    if (std::exchange(napped_, false)) {
      napBackoff_ =
          events - eventsAtNap_ >= kEventsWorthANap ? 0 : std::min(4 * napBackoff_ + 1, kMostNapsSkipped);
      napsToSkip_ = napBackoff_;
    }
    if (!sleptBriefly_) return false;
    if (napsToSkip_ > 0) {
      --napsToSkip_;
      return false;
    }
    eventsAtNap_ = events;
    busySlices_ = 0;
    return napped_ = true;
  }

  /// It has been woken to share the work of one whose events are `cheap` or not.
  void joins(bool cheap) {
    cheap_ = cheap;
    expectsWork_ = true;
  }

  /// Whether it is kept busy by events so cheap that moving them to another core may cost more than handling
  /// them.
  [[nodiscard]] bool isCheap() const { return cheap_; }

  /// Slices that have ended since it last had a rest.
  [[nodiscard]] std::uint64_t busySlices() const { return busySlices_; }

  /// Whether work came soon after it last ran out, so that looking for more beats sleeping.
  [[nodiscard]] bool expectsWork() const { return expectsWork_; }

  /// Cheap events are left to gather, since each look takes a cache line from the worker that sends them.
  [[nodiscard]] Nanos pauseBetweenSearches() const { return cheap_ ? std::chrono::microseconds(2) : Nanos(); }

 private:
  static constexpr Nanos kCheapEvent{450};
  static constexpr Nanos kCostlyEvent{700};

  static constexpr std::uint64_t kEventsWorthANap = 32;
  static constexpr int kMostNapsSkipped = 1000;

  std::uint64_t events_ = 0;
  std::uint64_t eventsAtNap_ = 0;
  int napBackoff_ = 0;
  int napsToSkip_ = 0;
  bool napped_ = false;
  std::uint64_t busySlices_ = 0;
  bool cheap_ = false;
  bool lastWasCostly_ = false;
  bool expectsWork_ = false;
  bool sleptBriefly_ = false;
};

}  // namespace seda::sandstorm::core
