// A stage: a queue, a handler, and the life cycle that joins them. StageTurn.cpp has the routine that both
// thread managers run, and Stage.cpp the rest.
//
//   Created -> Starting -> Started -> Finishing -> Finished
//
// A stage that is closed before it starts, or whose `init` throws, goes to Dead instead of Started, and its
// handler's destroy() is not called. The runtime holds a stage until it is Finished, and it cannot finish
// while a ticket is out or a turn runs. So turns use the handler and the host with no reference count.
#pragma once

#include <sandstorm/api/EventHandlerIF.h>
#include <sandstorm/api/internal/StageWrapperIF.h>
#include <sandstorm/core/log/LogSystem.h>
#include <sandstorm/core/scheduler/Executor.h>
#include <sandstorm/core/stage/ConfigData.h>
#include <sandstorm/core/stage/CostModel.h>
#include <sandstorm/core/stage/ManagedStage.h>
#include <sandstorm/core/stage/SorterSlot.h>
#include <sandstorm/core/stage/StageHost.h>
#include <sandstorm/core/stage/StageSettings.h>
#include <sandstorm/core/stage/StageStats.h>

namespace seda::sandstorm::core {

class ThreadManager;

class Stage final : public api::StageIF,
                    public api::StageWrapperIF,
                    public ManagedStage,
                    public Task,
                    private QueueConsumer,
                    public std::enable_shared_from_this<Stage> {
 public:
  struct Parts {
    std::shared_ptr<StageHost> host;
    std::shared_ptr<ThreadManager> threadManager;
    Logger log;  ///< Its name is the stage's.
    api::HandlerPtr handler;
    ConfigData::Values initargs;
    StageSettings settings;
  };

  static std::shared_ptr<Stage> create(Parts parts);

  // StageIF
  [[nodiscard]] const std::string& getName() const override { return log_.name(); }
  api::SinkPtr getSink() override { return {shared_from_this(), &queue_}; }
  std::shared_ptr<StageWrapperIF> getWrapper() override { return shared_from_this(); }
  api::LoggerIF& getLogger() override { return log_; }
  void destroy() override;

  // StageWrapperIF
  api::StagePtr getStage() override { return shared_from_this(); }
  api::HandlerPtr getEventHandler() override;
  std::shared_ptr<api::SourceIF> getSource() override { return {shared_from_this(), &queue_}; }
  std::shared_ptr<api::ThreadManagerIF> getThreadManager() override;
  std::shared_ptr<api::StageStatsIF> getStats() override { return {shared_from_this(), &stats_}; }
  std::shared_ptr<api::ResponseTimeControllerIF> getResponseTimeController() override { return nullptr; }
  std::shared_ptr<api::BatchSorterIF> getBatchSorter() override { return sorter_->get(); }
  void setBatchSorter(std::shared_ptr<api::BatchSorterIF> sorter) override;
  void init() override { start(); }

  // ManagedStage
  [[nodiscard]] const std::string& name() const override { return getName(); }
  api::StagePtr handle() override { return shared_from_this(); }
  void start() override;
  [[nodiscard]] std::optional<std::uint64_t> restingCount() const override;
  void seal() override { queue_.seal(); }
  void close() override;
  void abandon() override;
  bool tryFinish() override;
  void reportStuck() override;

  // For the thread manager.
  void resume();
  void pause() { queue_.setConcurrency(0); }
  bool runTurn(Turn& turn) noexcept override;

 private:
  enum class State { Created, Starting, Started, Dead, Finishing, Finished };
  class Observer;
  struct Token {};

 public:
  /// For create() alone.
  Stage(Token token, Parts& parts);

 private:
  void turnDue() noexcept override { executor_->schedule(*this); }
  [[nodiscard]] bool callerIsInsider() const noexcept override { return StageScope::currentHost() == &host_; }
  void eventsArrived(std::size_t count) noexcept override;
  void backlogIsAlarming() noexcept override;
  void committedTooLate(std::size_t count) noexcept override;

  void runBatch(api::EventBatch events, Turn& turn, EventQueue::Outcome& outcome) noexcept;
  void runTimed(api::EventBatch events, Turn& turn, EventQueue::Outcome& outcome) noexcept;
  void runSorted(Turn& turn, EventQueue::Outcome& outcome) noexcept;
  void deliver(api::EventBatch events, EventQueue::Outcome& outcome) noexcept;
  void deliverWhole(api::EventBatch events, EventQueue::Outcome& outcome) noexcept;

  /// Call it in a catch block.
  void reportException(std::string_view thrower, std::string_view consequence = "") noexcept;

  void addProfileSeries();
  void destroyHandler(bool initialised);
  void reportLosses();

  // What every turn touches comes first.
  StageHost& host_;
  api::EventHandlerIF& target_;
  const std::shared_ptr<Executor> executor_;
  const bool takesBatches_;
  std::atomic<bool> abandoned_{false};
  const std::size_t maxBatch_;
  CostModel cost_;
  EventQueue queue_;

  const std::weak_ptr<StageHost> liveHost_;
  const std::shared_ptr<ThreadManager> threadManager_;
  const StageSettings settings_;
  Logger log_;
  LogThrottle exceptions_;
  ConfigData config_;
  StageStats stats_;
  std::optional<SorterSlot> sorter_;

  mutable std::mutex lifeMutex_;
  State state_ = State::Created;
  api::HandlerPtr handler_;
  std::uint64_t reportedDiscards_ = 0;
};

}  // namespace seda::sandstorm::core
