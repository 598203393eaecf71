#pragma once

#include <sandstorm/api/internal/BatchSorterIF.h>
#include <sandstorm/core/exec/AlarmClock.h>
#include <sandstorm/core/stage/EventQueue.h>

namespace seda::sandstorm::core {

/// A stage's batch sorter, if it has one. In Java a thread waits inside the sorter; here the sorter is asked
/// without waiting, whenever its answer may have changed, so it works on the shared pool too.
class SorterSlot {
 public:
  /// The sorter is asked at least every `blockTime`.
  SorterSlot(std::weak_ptr<EventQueue> queue, AlarmClock& clock, Millis blockTime);

  [[nodiscard]] std::shared_ptr<api::BatchSorterIF> get() const;
  void set(std::shared_ptr<api::BatchSorterIF> sorter);

  /// Call both within a turn. They pass on what the sorter throws.
  std::shared_ptr<api::BatchDescrIF> nextBatch();
  void batchDone(api::BatchDescrIF& batch);

  /// Whether the sorter has seen or released an event within `blockTime`. What it holds back for longer is
  /// not waited for when the stage stops.
  [[nodiscard]] bool wasLatelyActive() const;

 private:
  void askAgainLater(EventQueue& queue);

  const std::weak_ptr<EventQueue> queue_;
  AlarmClock& clock_;
  const Millis blockTime_;
  Published<TimePoint> activeAt_;

  mutable std::recursive_mutex mutex_;
  std::shared_ptr<api::BatchSorterIF> sorter_;
  std::uint64_t accepted_ = 0;
  std::optional<AlarmClock::Alarm> alarm_;
};

}  // namespace seda::sandstorm::core
