#pragma once

#include <sandstorm/api/EventHandlerIF.h>
#include <sandstorm/core/base/LogSystem.h>
#include <sandstorm/core/exec/Executor.h>
#include <sandstorm/core/stage/CostModel.h>
#include <sandstorm/core/stage/SorterSlot.h>
#include <sandstorm/core/stage/StageControls.h>
#include <sandstorm/core/stage/StageHost.h>
#include <sandstorm/core/stage/StageMeter.h>
#include <sandstorm/core/stage/StageSettings.h>
#include <sandstorm/core/stage/StageStats.h>

namespace seda::sandstorm::core {

/// Moves a stage's events from its queue to its handler, a turn at a time. This is the hot path, and the
/// same under both thread managers.
///
/// A stage cannot finish while a ticket is out or a turn runs, so turns use the stage, its handler and its
/// runtime with no reference count. What a cheap turn touches fills three cache lines: keep it so.
class alignas(64) TurnRunner final : public QueueConsumer {
 public:
  TurnRunner(Stage& stage, StageHost& host, api::EventHandlerIF& handler, Executor& executor,
             const StageSettings& settings, const Logger& log);

  /// `owner` keeps this object alive. Call it before the stage is shared.
  void setOwner(const std::shared_ptr<void>& owner);

  EventQueue& queue() { return queue_; }
  [[nodiscard]] const EventQueue& queue() const { return queue_; }
  StageStats& stats() { return stats_; }
  SorterSlot& sorter() { return *sorter_; }
  [[nodiscard]] const SorterSlot& sorter() const { return *sorter_; }

  /// Null if the stage has no controller.
  StageControls* controls() { return controls_.get(); }
  [[nodiscard]] const StageControls* controls() const { return controls_.get(); }

  /// Null unless the admin server or the stage graph is on.
  [[nodiscard]] const StageMeter* meter() const { return meter_.get(); }
  void tickMeter(TimePoint now);

  /// Running turns discard the events that they have not begun.
  void abandon() { abandoned_.store(true, std::memory_order_relaxed); }

  bool runTurn(Turn& turn) noexcept override;

 private:
  class Observer;
  using Outcome = EventQueue::Outcome;

  [[nodiscard]] bool callerIsInsider() const noexcept override { return StageScope::currentHost() == &host_; }

  void backlogIsAlarming() noexcept override;
  void committedTooLate() noexcept override;

  Outcome runBatch(api::EventBatch events, Turn& turn) noexcept;
  Outcome runTimed(api::EventBatch events, Turn& turn) noexcept;
  Outcome runSorted(Turn& turn) noexcept;
  Outcome deliverMeasured(api::EventBatch events, ResponseTimeController& controller,
                          TimePoint start) noexcept;
  Outcome deliver(api::EventBatch events) noexcept;
  Outcome deliverEach(api::EventBatch events) noexcept;
  Outcome deliverWhole(api::EventBatch events) noexcept;
  Outcome deliverWithReceipts(api::EventBatch events) noexcept;
  bool deliverOne(api::EventPtr& event) noexcept;

  /// Call it in a catch block.
  [[gnu::cold]] void reportException(std::string_view thrower, std::size_t wholeBatch = 0) noexcept;

  Stage& stage_;
  StageHost& host_;
  api::EventHandlerIF& handler_;

  CostModel cost_;
  const bool takesBatches_;
  std::atomic<bool> abandoned_{false};
  EventQueue queue_;

  const StageSettings& settings_;
  const Logger& log_;
  LogThrottle exceptions_;
  StageStats stats_;
  std::optional<SorterSlot> sorter_;
  std::unique_ptr<StageControls> controls_;
  std::unique_ptr<StageMeter> meter_;
};

}  // namespace seda::sandstorm::core
