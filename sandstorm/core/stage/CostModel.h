#pragma once

#include <sandstorm/core/base/Clock.h>
#include <sandstorm/core/exec/Executor.h>

#include <algorithm>
#include <cstdint>

namespace seda::sandstorm::core {

/// What a stage's events have cost lately, and what follows for its turns. Two clock reads would double the
/// cost of a cheap turn, so only one in 128 of those is timed.
///
/// Concurrent turns may overwrite each other's updates, which loses a sample and nothing else.
class CostModel {
 public:
  /// A turn is sized to take this long, if the handler takes its events one at a time.
  static constexpr Nanos kTurnBudget = std::chrono::microseconds(500);

  /// From here on, waking another thread or reading the thread's usage is a small part of the turn.
  static constexpr Nanos kLongTurn = std::chrono::microseconds(100);

  /// Controllers need more turns timed: all but those that the clock would make much longer.
  explicit CostModel(bool hasControllers)
      : alwaysTimed_(
            static_cast<std::uint16_t>((hasControllers ? kTimedForControllers : kAlwaysTimed).count())) {}

  [[nodiscard]] Nanos expected(std::size_t events) const {
    return kOverhead + Nanos(std::int64_t{perEvent_.get()} * static_cast<std::int64_t>(events));
  }

  [[nodiscard]] Nanos perEvent() const { return Nanos(perEvent_.get()); }

  /// How many events fit in the budget: one, until a turn has been timed.
  [[nodiscard]] std::size_t batchLimit() const { return batchLimit_.get(); }

  /// Whether turns spend most of their time waiting for something other than a CPU.
  [[nodiscard]] bool blocks() const { return blocks_.get(); }

  [[nodiscard]] LongTurn kindOfLongTurn(bool isOneCall) const {
    if (!isOneCall && perEvent() < kLongTurn) return LongTurn::OfShortCalls;
    return earlySends_.get() > 0 ? LongTurn::SendsEarly : LongTurn::SendsLast;
  }

  /// Whether to time a turn of that expected length.
  [[nodiscard]] bool wantsSample(Nanos expectedLength) const {
    return untimedLeft_.get() == 0 || expectedLength.count() >= alwaysTimed_;
  }

  void countUntimed() { untimedLeft_.set(std::max<std::uint8_t>(untimedLeft_.get(), 1) - 1); }

  void record(std::size_t events, Nanos elapsed) {
    const auto sample =
        std::clamp<std::int64_t>(elapsed.count() / static_cast<std::int64_t>(events), 1, INT32_MAX);
    const std::int64_t known = perEvent_.get();
    const std::int64_t cost = known == 0 ? sample : (known + sample) / 2;
    perEvent_.set(static_cast<std::int32_t>(cost));
    batchLimit_.set(static_cast<std::uint32_t>(std::max<std::int64_t>(1, kTurnBudget.count() / cost)));
    const bool settled = sample <= 2 * known + kNoise.count() && known <= 2 * sample + kNoise.count();
    untimedLeft_.set(known != 0 && settled ? kSampleEvery - 1 : 0);
    if (elapsed < kLongTurn) blocks_.set(false);
    usageSkips_.set(settled && usageSkips_.get() > 0 ? usageSkips_.get() - 1 : 0);
  }

  /// Whether to read the thread's usage around a long turn. That adds 1% to the shortest, so a stage that
  /// keeps computing for about as long is only sampled.
  [[nodiscard]] bool wantsUsage() const { return usageSkips_.get() == 0; }

  /// A long turn used `cpuTime` of `elapsed`, and went to sleep `sleeps` times.
  void recordUsage(Nanos elapsed, Nanos cpuTime, long sleeps) {
    blocks_.set(sleeps > 0 && elapsed >= kLongTurn && 2 * cpuTime < elapsed);
    usageSkips_.set(sleeps > 0 || elapsed > 2 * kTurnBudget ? 0 : kMostUsageSkips);
  }

  /// A long turn went on for `span` after it first sent. If even a few do for long, all are taken to.
  void recordTimeAfterSending(Nanos span) {
    earlySends_.set(span >= kLongTurn / 2 ? kEarlySendMemory : std::max(earlySends_.get() - 1, 0));
  }

  /// A turn has been cut short, and the next may be too. Whatever it takes beyond that it would have to put
  /// back.
  void expectCutAfter(std::size_t events) {
    batchLimit_.set(static_cast<std::uint32_t>(std::min<std::size_t>(batchLimit_.get(), 2 * events)));
    timeNextTurn();
  }

  void timeNextTurn() { untimedLeft_.set(0); }

  /// An untimed turn was found to be far longer than expected.
  void distrust() {
    untimedLeft_.set(0);
    batchLimit_.set(1);
  }

 private:
  static constexpr Nanos kOverhead{40};
  static constexpr Nanos kAlwaysTimed = std::chrono::microseconds(20);
  static constexpr Nanos kTimedForControllers = std::chrono::microseconds(1);
  static constexpr Nanos kNoise{500};
  static constexpr std::uint8_t kSampleEvery = 128;
  static constexpr std::uint8_t kEarlySendMemory = 8;
  static constexpr std::uint8_t kMostUsageSkips = 15;

  Published<std::int32_t> perEvent_;  ///< Nanoseconds, or 0 before the first sample.
  Published<std::uint32_t> batchLimit_{1};
  Published<std::uint8_t> untimedLeft_;
  Published<std::uint8_t> usageSkips_;
  Published<bool> blocks_;
  Published<std::uint8_t> earlySends_{1};
  const std::uint16_t alwaysTimed_;  ///< Nanoseconds.
};

}  // namespace seda::sandstorm::core
