// A stage: a queue, a handler, and the life cycle that joins them.
//
//   Created -> Starting -> Started -> Finishing -> Finished
//                           |  ^
//                           Held       (see StageHold)
//
// A stage that is closed before it starts, or whose `init` throws, goes to Dead instead of Started, and its
// handler's destroy() is not called. The runtime holds a stage until it is Finished.
#pragma once

#include <sandstorm/api/internal/StageWrapperIF.h>
#include <sandstorm/core/ConfigData.h>
#include <sandstorm/core/stage/ManagedStage.h>
#include <sandstorm/core/stage/Tenure.h>
#include <sandstorm/core/stage/TurnRunner.h>

#include <boost/intrusive/list_hook.hpp>

namespace seda::sandstorm::core {

class ThreadManager;

class Stage final : public api::StageIF,
                    public api::StageWrapperIF,
                    public ManagedStage,
                    public boost::intrusive::list_base_hook<>,  // for its thread manager
                    public std::enable_shared_from_this<Stage> {
 public:
  struct Parts {
    std::shared_ptr<StageHost> host;
    std::shared_ptr<ThreadManager> threadManager;
    Logger log;                 ///< Its name is the stage's.
    std::string requestedName;  ///< "" if it has got that.
    api::HandlerPtr handler;
    ConfigData::Values initargs;
    std::shared_ptr<const StageSettings> settings;
  };

  static std::shared_ptr<Stage> create(Parts parts);

  /// For create() alone.
  explicit Stage(Parts& parts);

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
  std::shared_ptr<api::StageStatsIF> getStats() override { return {shared_from_this(), &runner_.stats()}; }
  std::shared_ptr<api::ResponseTimeControllerIF> getResponseTimeController() override;
  std::shared_ptr<api::BatchSorterIF> getBatchSorter() override { return runner_.sorter().get(); }
  void setBatchSorter(std::shared_ptr<api::BatchSorterIF> sorter) override;
  void init() override { start(); }

  // ManagedStage
  [[nodiscard]] const Logger& log() const override { return log_; }
  api::StagePtr handle() override { return shared_from_this(); }
  void start() override;
  [[nodiscard]] std::optional<std::uint64_t> restingCount() const override;
  [[nodiscard]] bool awaitsResumption() const override {
    return settings_->mostSuspended && queue_.snapshot().awaitsResumption();
  }
  [[nodiscard]] std::uint64_t backlog() const override;
  bool askToFinishWork() override;
  void seal() override { queue_.seal(); }
  void close() override;
  void halt() override;
  void abandon() override;
  bool tryFinish() override;
  [[nodiscard]] bool isInHandler() const override;
  void reportStuck() override;
  Activity activity() override;
  void tickMeter(TimePoint now) override;
  [[nodiscard]] std::optional<StageReport> report() const override;

  /// Unlike close(), it lets a stage that has not started still do so.
  void closeQueue() { queue_.close(); }

  /// The name that it was to have, before a number was added to make that unique.
  [[nodiscard]] const std::string& requestedName() const {
    return requestedName_.empty() ? getName() : requestedName_;
  }

  [[nodiscard]] bool isYetToStart() const;

  /// As they are now.
  [[nodiscard]] std::shared_ptr<const StageSettings> currentSettings() const;

  /// Throws ConfigException if it cannot follow them without a new start. Returns whether its queue must
  /// first begin to order by key.
  [[nodiscard]] bool checkRevision(const StageSettings& revised) const;
  void revise(std::shared_ptr<const StageSettings> revised);

  // For a swap: StageChanges.cpp

  [[nodiscard]] Tenure tenure() const { return {this, tenure_.load(std::memory_order_relaxed)}; }

  /// While the stage is held. Whatever is done in its scope from now on belongs to that tenure.
  void setHandler(api::HandlerPtr handler, Tenure tenure);

  /// Calls its `init`, in the scope that the caller has set.
  void initHandler();

  /// As setBatchSorter(), for one that has been initialised.
  void restoreSorter(std::shared_ptr<api::BatchSorterIF> sorter, bool isOwn);

  /// Who still has the handler from getHandler() or getEventHandler(), or may have.
  [[nodiscard]] std::optional<std::string> borrower() const;

  /// Fails if there is a borrower. Until resumeLending(), other threads that ask for the handler wait.
  bool stopLending();
  void resumeLending();

  /// A function of its handler's is on its way through another stage for as long as the result lasts.
  std::shared_ptr<void> countCallAway();
  [[nodiscard]] bool hasCallsAway() const { return callsAway_ > 0; }

  /// Whether it has set its batch sorter itself.
  [[nodiscard]] bool isSorterOwn() const { return sorterIsOwn_; }

  /// Null if it is in none.
  [[nodiscard]] ExclusionGroup* group() const { return runner_.group(); }

  // For the thread manager.
  void enableTurns();
  void disableTurns();

  // For the stage's own parts.
  [[nodiscard]] StageHost& host() const { return host_; }
  [[nodiscard]] bool crashesOnException() const { return settings_->crashOnException; }
  EventQueue& queue() { return queue_; }
  BackPressure& backPressure() { return runner_.backPressure(); }
  Delivery& delivery() { return runner_.delivery(); }

  /// Null once the stage is destroyed.
  [[nodiscard]] api::HandlerPtr handler() const;

  /// Logs the events discarded since the last call.
  void reportLosses();

  /// Its series in the profile file. They may be read until it has finished.
  std::vector<StageControls::Gauge> gauges();

  /// Null unless the admin server or the stage graph is on.
  [[nodiscard]] const StageMeter* meter() const { return runner_.meter(); }

  [[nodiscard]] const std::type_info& handlerType() const { return *handlerType_; }

 private:
  friend class StageHold;

  /// What the application's pointers to the handler own, so that they can be counted.
  struct Loan {
    api::HandlerPtr handler;
    std::string borrower;  ///< The last.
  };

  enum class State { Created, Starting, Started, Held, Dead, Finishing, Finished };

  api::HandlerPtr findHandler() override;
  api::HandlerPtr lendHandler();
  [[nodiscard]] std::optional<std::string> objectionToDirectCalls() const;
  [[nodiscard]] int wantedConcurrency() const;
  bool takeFinishWork(const EventQueue::Snapshot& queue);
  void destroyHandler(bool initialised);

  StageHost& host_;
  const std::weak_ptr<StageHost> liveHost_;  ///< For calls that may come after the stage has finished.
  const std::shared_ptr<ThreadManager> threadManager_;
  const std::shared_ptr<const StageSettings> settings_;  ///< As they were at the start.
  Logger log_;
  const std::string requestedName_;
  const std::shared_ptr<Executor> executor_;
  ConfigData config_;
  std::atomic<const std::type_info*> handlerType_;
  std::atomic<int> tenure_{0};
  std::atomic<int> callsAway_{0};
  TurnRunner runner_;
  EventQueue& queue_ = runner_.queue();

  mutable std::mutex lifeMutex_;
  State state_ = State::Created;
  api::HandlerPtr handler_;
  std::thread::id onlyBorrower_;                  ///< Set while lending has stopped.
  std::shared_ptr<Loan> loan_;                    ///< Null until the handler is first lent.
  std::shared_ptr<const StageSettings> revised_;  ///< Null until they change.
  std::atomic<std::uint64_t> eventsAtFinishWork_{0};
  std::uint64_t reportedDiscards_ = 0;
  std::uint64_t reportedKeptOut_ = 0;
  std::atomic<bool> sorterIsOwn_{false};
  std::atomic<bool> reportedStuck_{false};
  std::atomic<bool> warnedOfDirectCalls_{false};
  State inspectedState_ = State::Created;
};

}  // namespace seda::sandstorm::core
