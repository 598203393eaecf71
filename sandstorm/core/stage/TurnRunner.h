#pragma once

#include <sandstorm/core/stage/BackPressure.h>
#include <sandstorm/core/stage/CostModel.h>
#include <sandstorm/core/stage/Delivery.h>
#include <sandstorm/core/stage/ExclusionGroup.h>
#include <sandstorm/core/stage/SorterSlot.h>
#include <sandstorm/core/stage/StageControls.h>
#include <sandstorm/core/stage/StageMeter.h>
#include <sandstorm/core/stage/StageStats.h>

namespace seda::sandstorm::core {

/// Runs a stage's turns: it takes events from the queue, has them delivered, and times that. This is the hot
/// path, and the same under both thread managers.
///
/// A stage cannot finish while a ticket is out or a turn runs, so turns use the stage, its handler and its
/// runtime with no reference count. What a cheap turn touches stands together, to fill few cache lines.
class alignas(64) TurnRunner final : public QueueConsumer {
 public:
  TurnRunner(Stage& stage, const std::shared_ptr<StageHost>& host, api::EventHandlerIF& handler,
             Executor& executor, const StageSettings& settings, const Logger& log);

  /// `owner` keeps this object alive. Call it before the stage is shared.
  void setOwner(const std::shared_ptr<void>& owner);

  EventQueue& queue() { return queue_; }
  Delivery& delivery() { return delivery_; }
  BackPressure& backPressure() { return backPressure_; }
  [[nodiscard]] const BackPressure& backPressure() const { return backPressure_; }
  StageStats& stats() { return stats_; }
  SorterSlot& sorter() { return *sorter_; }
  [[nodiscard]] const SorterSlot& sorter() const { return *sorter_; }

  /// Null if it is in none.
  [[nodiscard]] ExclusionGroup* group() const { return group_.get(); }

  /// Null if the stage has no controller.
  [[nodiscard]] StageControls* controls() const { return controls_.load(std::memory_order_acquire); }

  /// Follows the settings that can change.
  void revise(const StageSettings& before, const StageSettings& after);

  /// Null unless the admin server or the stage graph is on.
  [[nodiscard]] const StageMeter* meter() const { return meter_.get(); }
  void tickMeter(TimePoint now);

  bool runTurn(Turn& turn) noexcept override;
  [[nodiscard]] int backlog() const noexcept override { return queue_.size(); }

 private:
  [[nodiscard]] bool callerIsInsider() const noexcept override { return StageScope::currentHost() == &host_; }
  void backlogIsAlarming() noexcept override;
  void suspendedCallsStall() noexcept override;
  void committedTooLate() noexcept override;

  void addControls();
  [[nodiscard]] Capacity capacityBy(const StageSettings& settings) const;

  bool runPlainTurn(Turn& turn) noexcept;
  bool runTurnInRequest(Turn& turn) noexcept;
  bool runTrackedTurn(Turn& turn) noexcept;
  bool runAnyTurn(Turn& turn) noexcept;
  template <class Deliver>
  Outcome runUntimed(std::size_t events, Turn& turn, Deliver deliver) noexcept;
  [[gnu::cold]] void noteOverrun(Turn& turn) noexcept;
  Outcome runBatch(Batch& batch, StageScope& scope, Turn& turn, Dispatcher::TurnKind kind) noexcept;
  template <class Deliver>
  Outcome runTimed(std::size_t events, Turn& turn, Deliver deliver, Batch* batch = nullptr) noexcept;
  Outcome runResumptions(std::size_t count, Turn& turn) noexcept;
  Outcome runSorted(Batch& batch, StageScope& scope, Turn& turn) noexcept;
  void runFinishWork() noexcept;

  CostModel cost_;
  const bool sizesPool_;
  const bool isInGroup_;
  Published<bool> expectsRequest_;  ///< The last turn had one, which saves the next a try as a plain one.
  Delivery delivery_;
  EventQueue queue_;

  StageHost& host_;
  const StageSettings& settings_;  ///< As they were at the start.
  const Logger& log_;
  const std::shared_ptr<ExclusionGroup> group_;
  std::atomic<bool> toldOfStall_{false};
  BackPressure backPressure_;
  StageStats stats_;
  std::optional<SorterSlot> sorter_;
  std::unique_ptr<StageControls> ownedControls_;
  std::atomic<StageControls*> controls_{nullptr};  ///< A rate limit may be added while turns run.
  std::unique_ptr<StageMeter> meter_;
};

}  // namespace seda::sandstorm::core
