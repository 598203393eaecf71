#pragma once

#include <sandstorm/core/stage/Suspension.h>

#include <boost/intrusive/set.hpp>
#include <boost/intrusive/slist.hpp>

namespace seda::sandstorm::core {

/// A stage's suspended fibers: what they wait for, and which can go on. It is guarded by the lock of the
/// stage's queue.
///
/// Fibers go on in a paused stage, since the pause may last until they have finished. But one that keeps
/// sending to full sinks is held back until the pause ends, so that it cannot fill them without bound.
class FiberTable {
 public:
  explicit FiberTable(std::size_t bound) : bound_(bound) {}

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t room() const { return bound_ + stretch_ - std::min(bound_ + stretch_, weight_); }
  [[nodiscard]] std::size_t ready() const { return ready_.size(); }
  [[nodiscard]] bool hasWaits() const { return !waits_.empty(); }
  [[nodiscard]] TimePoint nextDeadline() const { return waits_.empty() ? kNever : waits_.begin()->deadline_; }

  /// Grows with each step that has ended in a wait, and each fiber that has ended after one.
  [[nodiscard]] std::uint64_t steps() const { return steps_; }

  [[nodiscard]] std::uint64_t ended() const { return ended_; }

  /// Makes room for so many more, until one ends.
  void stretch(std::size_t more) { stretch_ = weight_ - std::min(weight_, bound_) + more; }
  void setBound(std::size_t bound) { bound_ = bound; }
  void setPaused(bool paused);

  /// Returns false after stop().
  bool beginWait(Suspension& wait);
  void endWait(Suspension& wait);

  /// Ends up to `most` of the waits that are due, except any that someone else is about to end. Returns how
  /// many.
  std::size_t endDueWaits(TimePoint now, std::size_t most) {
    return endWaits(now, most, Suspension::End::TimeUp);
  }

  /// The same for all of them, for good.
  void stop();

  /// The waits of the next fiber that can go on, the earliest first, or null.
  Suspension* takeReady();

  void endStep(Fiber& fiber);
  void remove(std::uint32_t weight);

 private:
  struct IsSooner {
    bool operator()(const Suspension& a, const Suspension& b) const { return a.deadline_ < b.deadline_; }
  };
  using Line = boost::intrusive::slist<Fiber, boost::intrusive::cache_last<true>>;

  std::size_t endWaits(TimePoint now, std::size_t most, Suspension::End end);
  void makeReady(Fiber& fiber);

  std::size_t bound_;
  std::size_t stretch_ = 0;
  std::size_t size_ = 0;
  std::size_t weight_ = 0;
  std::uint64_t steps_ = 0;
  std::uint64_t ended_ = 0;
  bool paused_ = false;
  bool stopped_ = false;
  boost::intrusive::multiset<Suspension, boost::intrusive::compare<IsSooner>> waits_;
  Line ready_;
  Line heldBack_;
};

}  // namespace seda::sandstorm::core
