#pragma once

#include <sandstorm/core/base/Clock.h>

#include <list>

namespace seda::sandstorm::core {

/// The decisions of `allocation delayed`: events are handled in turn, and each that runs longer than the
/// delay earns the stage one more thread. The caller supplies the time and any locking.
class DelayedAllocation {
 public:
  struct Turn {
    TimePoint overdueAt;
    bool overdue = false;
  };
  using Mark = std::list<Turn>::iterator;

  DelayedAllocation(int baseThreads, Nanos delay) : baseThreads_(baseThreads), delay_(delay) {}

  void setBaseThreads(int threads) { baseThreads_ = threads; }

  Mark begin(TimePoint now) { return young_.insert(young_.end(), {now + delay_}); }

  void end(Mark turn) {
    (turn->overdue ? overdue_ : young_).erase(turn);
    earned_ = std::min(earned_, static_cast<int>(overdue_.size()));
  }

  /// Whether a pool of `threads`, all busy, may start another for an event that waits. A yes is spent.
  bool grant(TimePoint now, int threads) {
    for (; !young_.empty() && young_.front().overdueAt <= now; ++earned_) {
      young_.front().overdue = true;
      overdue_.splice(overdue_.end(), young_, young_.begin());
    }
    if (earned_ == 0) return threads < needed();
    --earned_;
    return true;
  }

  /// The earliest time at which grant() could change its mind.
  [[nodiscard]] TimePoint nextChance(TimePoint now) const {
    return young_.empty() ? now + delay_ : young_.front().overdueAt;
  }

  /// The threads that are held by long events, and those for the others.
  [[nodiscard]] int needed() const { return baseThreads_ + static_cast<int>(overdue_.size()); }

 private:
  int baseThreads_;
  const Nanos delay_;
  std::list<Turn> young_;  ///< Oldest first.
  std::list<Turn> overdue_;
  int earned_ = 0;
};

}  // namespace seda::sandstorm::core
