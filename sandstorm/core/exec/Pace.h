#pragma once

#include <sandstorm/core/spi/Time.h>

#include <algorithm>
#include <cstdint>

namespace seda::sandstorm::core {

/// What one worker has learnt of its own load, from its time slices and the gaps in its work. It reads no
/// clock.
class Pace {
 public:
  /// Waking a worker, and its going back to sleep, cost about this much.
  static constexpr Nanos kCostOfSleeping = std::chrono::microseconds(50);

  // While it works

  void sliceEnded(Nanos spent, std::uint64_t events) {
    Nanos each = spent / std::max<std::uint64_t>(events, 1);
    trivial_ = each < kTrivialEvent;
    if (slicesSinceInput_ < kSlicesOfInput) each /= kInputDiscount;
    slicesSinceInput_ = std::min(slicesSinceInput_ + 1, kSlicesOfInput);

    ++busySlices_;
    // One slice can look costly because the thread was interrupted, or met a cold stage.
    if (each < kCheapEvent) cheap_ = true;
    if (each >= kCostlyEvent && lastWasCostly_) cheap_ = false;
    lastWasCostly_ = each >= kCostlyEvent;
  }

  /// It has gathered input from sockets.
  void tookInput() { slicesSinceInput_ = 0; }

  /// It is about to be busy for long, which counts as having been.
  void longTurnBegins() { busySlices_ = std::max(busySlices_, kPatienceWithInput); }
  void longCallBegins() { cheap_ = false; }

  /// Whether it is kept busy by events so cheap that moving them to another core may cost more than it gains.
  [[nodiscard]] bool isCheap() const { return cheap_; }

  /// Whether it has been busy for long enough that waking another worker is likely to pay. Input comes in
  /// bursts, and a worker that soon catches up with one needs no help.
  [[nodiscard]] bool wantsHelp() const {
    return busySlices_ >= (slicesSinceInput_ < kSlicesOfInput ? kPatienceWithInput : 1);
  }

  // When it has run out of work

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

  /// It has been woken to share the work of one whose events are `cheap` or not.
  void joins(bool cheap) {
    cheap_ = cheap;
    expectsWork_ = true;
  }

  /// Whether work came soon after it last ran out, so that looking for more beats sleeping.
  [[nodiscard]] bool expectsWork() const { return expectsWork_; }

  /// The cheapest events are left to gather, since each look takes a cache line from the worker that sends
  /// them.
  [[nodiscard]] Nanos pauseBetweenSearches() const {
    return cheap_ && trivial_ ? std::chrono::microseconds(2) : Nanos();
  }

  /// Whether to nap, and so let a stream of events gather, where otherwise the sender would wake it for every
  /// few.
  bool shouldNap() {
    if (!sleptBriefly_) return false;
    if (napsToSkip_ > 0) {
      --napsToSkip_;
      return false;
    }
    busySlices_ = 0;
    return true;
  }

  /// A nap only delays a sender that waits for answers, so naps in which little has come grow rare.
  void napped(int arrivals) {
    napBackoff_ = arrivals >= kArrivalsWorthANap ? 0 : std::min(4 * napBackoff_ + 1, kMostNapsSkipped);
    napsToSkip_ = napBackoff_;
  }

 private:
  static constexpr Nanos kTrivialEvent{120};
  static constexpr Nanos kCheapEvent{450};
  static constexpr Nanos kCostlyEvent{700};

  /// Moving a connection to another core also moves all that the kernel keeps for it, and the kernel's part
  /// of the work needs cores too. So for some slices after input, events count as this many times cheaper.
  static constexpr int kInputDiscount = 50;
  static constexpr int kSlicesOfInput = 20;
  static constexpr std::uint64_t kPatienceWithInput = 10;  ///< In slices.

  static constexpr int kArrivalsWorthANap = 16;
  static constexpr int kMostNapsSkipped = 1000;

  std::uint64_t busySlices_ = 0;  ///< Since it last slept.
  int slicesSinceInput_ = kSlicesOfInput;
  int napBackoff_ = 0;
  int napsToSkip_ = 0;
  bool cheap_ = false;
  bool trivial_ = false;
  bool lastWasCostly_ = false;
  bool expectsWork_ = false;
  bool sleptBriefly_ = false;
};

}  // namespace seda::sandstorm::core
