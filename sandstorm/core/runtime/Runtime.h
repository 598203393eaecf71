// One running Sandstorm: it owns the stages and the services that they share.
//
// The orderly stop, on a thread of its own:
//  1. Hold back the heartbeats, tell the services, and send ShutdownSignal.
//  2. Run until no stage, service or timer has work, or until the timeout, and close every queue (Drain).
//  3. Take the last profile sample, and destroy the stages, last started first.
//  4. Stop the services and end the threads. If a handler has not returned, this waits for join().
// An accepted event is either handled in step 2, or counted as discarded and logged in step 3.
// A handler that is stuck may hold a lock that any of these steps needs, so wait() keeps a deadline of its
// own.
#pragma once

#include <sandstorm/api/internal/SystemManagerIF.h>
#include <sandstorm/core/SandstormConfig.h>
#include <sandstorm/core/base/HeapTrimmer.h>
#include <sandstorm/core/observe/MetricTable.h>
#include <sandstorm/core/observe/Profiler.h>
#include <sandstorm/core/observe/Tracing.h>
#include <sandstorm/core/observe/Watchdog.h>
#include <sandstorm/core/runtime/SignalMgr.h>
#include <sandstorm/core/runtime/StageStopper.h>
#include <sandstorm/core/spi/Launch.h>
#include <sandstorm/core/stage/ExclusionGroup.h>
#include <sandstorm/core/stage/SettingsCache.h>
#include <sandstorm/core/stage/StageHold.h>
#include <sandstorm/core/stage/StageTimers.h>
#include <sandstorm/core/stage/ThreadManager.h>

#include <condition_variable>

namespace seda::sandstorm::core {

class Runtime final : public StageHost, public api::SystemManagerIF, private Changes {
 public:
  /// With an `executor`, the runtime runs every stage on that and starts no thread for them or for its stop.
  /// A thread with a VirtualTime needs one.
  Runtime(const SandstormConfig& config, const LaunchOptions& options,
          std::shared_ptr<Executor> executor = nullptr);

  /// Handlers for configured stages, by name, in place of their classes.
  using Handlers = std::map<std::string, api::HandlerPtr>;

  /// Creates and initialises the configured stages. If it throws, the runtime still has to be stopped.
  /// `beforeFirstInit` is called when all of them exist.
  void start(Handlers given = {}, const std::function<void()>& beforeFirstInit = nullptr);

  /// Blocks until shutdown() has been called and the stop is over, and returns the exit status.
  int wait();

  /// After wait(): whether a handler was still running, so that join() may block.
  [[nodiscard]] bool hasStragglers() const;

  /// After wait(): finishes such stages, and ends every thread. Call it before the last reference goes.
  void join();

  /// Refuses all further events for the stage, but leaves it its name.
  void closeStage(const std::string& name);

  MetricTable& metrics() { return metrics_; }

  // ManagerIF
  using ManagerIF::createStage;
  using ManagerIF::shutdown;
  api::StagePtr getStage(const std::string& name) override { return stages_.find(name)->handle(); }
  api::StagePtr createStage(const std::string& name, api::HandlerPtr handler,
                            const std::vector<std::string>& initargs) override;
  void destroyStage(const std::string& name) override { retire(stages_.find(name)); }
  api::SignalMgrIF& getSignalMgr() override { return signals_; }
  api::ProfilerIF& getProfiler() override { return profiler_; }
  [[nodiscard]] const api::SandstormConfigIF& getConfig() const override { return config_; }
  void shutdown(int status) override;

  // SystemManagerIF
  std::shared_ptr<api::ThreadManagerIF> getThreadManager() override;
  std::shared_ptr<api::ThreadManagerIF> getThreadManager(const std::string& name) override;
  void addThreadManager(const std::string& name, std::shared_ptr<api::ThreadManagerIF> manager) override;
  api::StagePtr createStage(std::shared_ptr<api::StageWrapperIF> wrapper, bool initialize) override;

  // StageHost
  [[nodiscard]] const std::shared_ptr<StageTimers>& timers() const override { return timers_; }
  [[nodiscard]] const std::shared_ptr<Tracer>& tracer() const override { return tracing_.tracer(); }
  AlarmClock& housekeeping() override { return housekeeping_; }
  ExclusionGroups& exclusionGroups() override { return groups_; }
  void retire(const ManagedPtr& stage) override;
  void beforeInit(Stage& stage) override;
  void beforeDestroy(Stage& stage) override;
  void afterDestroy(Stage& stage) override;

  // Host
  void requestStop(StopCause cause) override;
  void reportStuckStages() override { stopper_.reportStuck(); }
  void whenStopping(std::function<void(int)> listener) override;
  void noteFailure() override;
  [[nodiscard]] const Logger& log() const override { return log_; }
  [[nodiscard]] int cpus() const override { return pool_->cpus(); }
  Polling startPolling(std::shared_ptr<PollSource> source) override;
  [[nodiscard]] Report report() const override;
  Changes& changes() override { return *this; }

 private:
  enum class Phase { Starting, Running, Stopping, Stopped };

  /// A configured stage whose class is a plugin's.
  struct LoadedStage {
    std::weak_ptr<ManagedStage> stage;
    std::string className;
    Build build;
  };

  // Changes: RuntimeChanges.cpp
  [[nodiscard]] Builds builds() const override;
  Build findBuild(const std::string& stage) override;
  std::unique_ptr<Change> prepareSwap(const std::string& name, const Build& build) override;
  std::unique_ptr<Change> prepareSettings(const Settings& settings) override;
  [[nodiscard]] LoadedStage findLoaded(const std::string& stage) const;
  [[nodiscard]] StageHold::Patience beginWaiting() const;
  void applyToRuntime(const Settings& settings);

  std::shared_ptr<Service> findService(const std::type_info& type, const ServiceMaker& make) override;
  void startConfiguredStages(Handlers given, const std::function<void()>& beforeFirstInit);
  void inspectStages(bool due);
  ManagedPtr bind(api::StageDescr descr, const api::HandlerPtr& handler, bool configured);
  api::StagePtr startCreated(const ManagedPtr& stage);

  /// These need mutex_, and the second releases it meanwhile.
  void launchStop();
  void performStop(std::unique_lock<std::mutex>& lock);
  void endThreads();

  const std::shared_ptr<Executor> givenExecutor_;
  const decltype(LaunchOptions::startAdmin) startAdmin_;
  const SandstormConfig config_;
  const Builds givenBuilds_;
  std::atomic<std::shared_ptr<SettingsCache>> settings_;
  Logger log_;
  SignalMgr signals_;
  Profiler profiler_;
  Tracing tracing_;
  MetricTable metrics_;
  Watchdog watchdog_;
  const std::shared_ptr<StageTimers> timers_;
  HeapTrimmer heap_;
  AlarmClock housekeeping_;
  const std::shared_ptr<SharedPool> pool_;
  std::shared_ptr<ThreadManager> sharedManager_;
  std::shared_ptr<ThreadManager> dedicatedManager_;
  ExclusionGroups groups_;
  StageTable stages_;
  ServiceTable services_;
  StopSchedule schedule_;
  StageStopper stopper_;
  std::unique_ptr<Admin> admin_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, std::shared_ptr<api::ThreadManagerIF>> threadManagers_;
  std::map<std::string, LoadedStage> loaded_;
  int tenures_ = 0;
  Phase phase_ = Phase::Starting;
  bool stopWanted_ = false;
  bool failed_ = false;
  bool stragglers_ = false;
  bool gaveUp_ = false;  ///< wait() no longer waits for the stop.
  int status_ = 0;
  std::function<void(int)> stopListener_;
  std::thread stopThread_;
};

}  // namespace seda::sandstorm::core
