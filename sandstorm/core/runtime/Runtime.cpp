#include <sandstorm/core/config/Assignment.h>
#include <sandstorm/core/observe/ProcessFigures.h>
#include <sandstorm/core/runtime/ConfiguredStages.h>
#include <sandstorm/core/runtime/Drain.h>
#include <sandstorm/core/runtime/Poller.h>
#include <sandstorm/core/runtime/Runtime.h>
#include <sandstorm/core/spi/Log.h>
#include <sandstorm/core/stage/ForeignStage.h>
#include <sandstorm/core/stage/HandlerTraits.h>
#include <sandstorm/core/stage/Stage.h>
#include <unistd.h>

namespace seda::sandstorm::core {

namespace {

constexpr Millis kLongestInspectionPeriod{1000};

/// With many stages the period grows, so that inspecting them takes about a hundredth of a CPU.
constexpr std::chrono::microseconds kInspectionPeriodPerStage{30};

}  // namespace

Runtime::Runtime(const SandstormConfig& config, const LaunchOptions& options,
                 std::shared_ptr<Executor> executor)
    : givenExecutor_(std::move(executor)),
      startAdmin_(options.startAdmin),
      config_(config),
      givenBuilds_(options.builds),
      settings_(std::make_shared<SettingsCache>(config_, options.settings)),
      log_(options.log ? *options.log : Logger(config, "Sandstorm")),
      signals_(log_),
      profiler_(config_, log_),
      tracing_(config_, log_, options.onTrace),
      metrics_(config_.getInt("global.metrics.maxSeries"), log_),
      timers_(std::make_shared<StageTimers>(
          *this, givenExecutor_ ? 1 : config_.getInt("global.TPPTM.numCpus"), log_)),
      housekeeping_("sandstorm-house", log_),
      pool_(std::make_shared<SharedPool>(
          SharedPool::Options{.cpus = config_.getInt("global.TPPTM.numCpus"),
                              .maxThreads = config_.getInt("global.TPPTM.maxThreads"),
                              .spin = std::chrono::microseconds(config_.getInt("global.TPPTM.spinMicros"))},
          log_)),
      schedule_(config_),
      stopper_(stages_, services_, schedule_, log_) {
  if (VirtualTime::current != nullptr && !givenExecutor_)
    throw std::logic_error("a Sandstorm cannot start on a thread that has a test harness");
  applyToRuntime(options.settings);
}

void Runtime::start(Handlers given, const std::function<void()>& beforeFirstInit) {
  sharedManager_ =
      std::make_shared<ThreadManager>(shared_from_this(), givenExecutor_ ? givenExecutor_ : pool_, log_);
  dedicatedManager_ = std::make_shared<ThreadManager>(shared_from_this(), givenExecutor_, log_);
  addThreadManager(SandstormConfig::THREADMGR_TPPTM, sharedManager_);
  addThreadManager(SandstormConfig::THREADMGR_TPSTM, dedicatedManager_);
  for (const std::string& warning : config_.getWarnings()) log_.warn(warning);

  try {
    if (Admin::isWanted(config_)) admin_ = startAdmin_(config_, log_, [this] { return report(); });
    if (VirtualTime::current == nullptr)
      housekeeping_.set(Clock::now() + StageMeter::kPeriod, [this](bool due) { inspectStages(due); });
    startConfiguredStages(std::move(given), beforeFirstInit);
    profiler_.start();
    signals_.trigger(api::StagesInitializedSignal());
    if (admin_) admin_->announce();
  } catch (const std::exception& error) {
    // A wrong config is the caller's to show. A failed `init` also explains the stop that now follows.
    if (dynamic_cast<const api::StageInitException*>(&error) != nullptr) {
      const bool logIsElsewhere = config_.isSet("global.log.config");
      log_.error(logIsElsewhere ? error.what() : "stopping, because a stage could not start");
    }
    const std::lock_guard lock(mutex_);
    phase_ = Phase::Running;
    if (stopWanted_) launchStop();
    throw;
  }
  const std::lock_guard lock(mutex_);
  phase_ = Phase::Running;
  if (stopWanted_) launchStop();
}

void Runtime::startConfiguredStages(Handlers given, const std::function<void()>& beforeFirstInit) {
  std::vector<api::StageDescr> descrs = config_.getStages();
  if (descrs.empty()) return;
  ConfiguredStages classes(config_, givenBuilds_, log_);
  for (const api::StageDescr& descr : descrs) {
    if (!given.contains(descr.stageName)) classes.check(descr);
  }

  std::vector<ManagedPtr> stages;
  for (api::StageDescr& descr : descrs) {
    const StageScope scope(*this, nullptr);
    const auto ready = given.extract(descr.stageName);
    const auto [handler, build] = ready ? ConfiguredStages::Made{ready.mapped()} : classes.construct(descr);
    const std::string className = descr.className;
    stages.push_back(bind(std::move(descr), handler, true));
    const std::lock_guard lock(mutex_);
    if (build) loaded_[stages.back()->name()] = {stages.back(), className, *build};
  }
  if (beforeFirstInit) beforeFirstInit();
  for (const ManagedPtr& stage : stages) {
    try {
      stage->start();
    } catch (...) {
      throwStartFailure(stage->name(), "init");
    }
    stages_.noteStarted(*stage);
  }
}

void Runtime::inspectStages(bool due) {
  if (!due) return;
  const TimePoint now = Clock::now();
  const std::vector<ManagedPtr> stages = stages_.unfinished();
  const Millis period =
      std::min(watchdog_.look(stages, now), admin_ ? StageMeter::kPeriod : kLongestInspectionPeriod);
  for (const ManagedPtr& stage : stages) stage->tickMeter(now);
  heap_.look();
  housekeeping_.set(now + std::max<Nanos>(period, std::ssize(stages) * kInspectionPeriodPerStage),
                    [this](bool stillDue) { inspectStages(stillDue); });
}

Report Runtime::report() const {
  Report report;
  {
    const std::lock_guard lock(mutex_);
    report.phase = stopWanted_ ? "stopping" : phase_ == Phase::Starting ? "starting" : "running";
  }
  report.time = toSeconds(Clock::now().time_since_epoch());
  report.process = getpid();
  for (const ManagedPtr& stage : stages_.unfinished()) {
    std::optional<StageReport> described = stage->report();
    if (!described) continue;
    described->stuckSeconds = watchdog_.stuckSeconds(stage);
    report.stages.push_back(std::move(*described));
  }
  pool_->describe(report);
  services_.describe(report);
  profiler_.describe(report);
  tracing_.describe(report);
  metrics_.describe(report);
  addProcessFigures(report.figures);
  return report;
}

ManagedPtr Runtime::bind(api::StageDescr descr, const api::HandlerPtr& handler, bool configured) {
  const HandlerTraits traits = traitsOf(*handler);
  const auto ifTaken = configured ? StageTable::IfTaken::Fail : StageTable::IfTaken::Rename;
  return stages_.add(descr.stageName, ifTaken, [&](const std::string& name) {
    auto settings = settings_.load()->find(name, descr, configured, traits);
    auto stage = Stage::create({.host = shared_from_this(),
                                .threadManager = settings->sharedPool ? sharedManager_ : dedicatedManager_,
                                .log = log_.named(name),
                                .requestedName = name != descr.stageName ? descr.stageName : "",
                                .handler = handler,
                                .initargs = std::move(descr.initargs),
                                .settings = std::move(settings)});
    if (stage->meter() != nullptr) profiler_.getGraphProfiler().follow(name, {stage, stage->meter()});
    return stage;
  });
}

api::StagePtr Runtime::createStage(const std::string& name, api::HandlerPtr handler,
                                   const std::vector<std::string>& initargs) {
  if (name.empty() || !handler) throw std::invalid_argument("createStage needs a name and a handler");
  api::StageDescr descr;
  descr.stageName = name;
  for (const std::string& text : initargs) {
    auto [key, value] = splitAssignment(text, Origin::named("stage " + name));
    descr.initargs[key] = std::move(value);
  }
  const ManagedPtr stage = bind(std::move(descr), handler, false);
  handler.reset();
  return startCreated(stage);
}

api::StagePtr Runtime::createStage(std::shared_ptr<api::StageWrapperIF> wrapper, bool initialize) {
  if (!wrapper) throw std::invalid_argument("createStage needs a wrapper");
  const ManagedPtr stage = std::make_shared<ForeignStage>(std::move(wrapper), *this, log_);
  stages_.add(stage->name(), StageTable::IfTaken::Fail,
              [&](const std::string&) { return ManagedPtr(stage); });
  return initialize ? startCreated(stage) : stage->handle();
}

api::StagePtr Runtime::startCreated(const ManagedPtr& stage) {
  try {
    stage->start();
  } catch (...) {
    stopper_.retire(stage, false);
    throw;
  }
  stages_.noteStarted(*stage);
  return stage->handle();
}

void Runtime::closeStage(const std::string& name) { dynamic_cast<Stage&>(*stages_.find(name)).closeQueue(); }

void Runtime::retire(const ManagedPtr& stage) {
  stopper_.retire(stage, StageScope::currentHost() == nullptr);
}

void Runtime::beforeInit(Stage& stage) {
  if (!profiler_.writesFile()) return;
  for (StageControls::Gauge& gauge : stage.gauges())
    profiler_.addToFile(gauge.name,
                        [read = std::move(gauge.read)] { return static_cast<int>(std::min(read(), 2e9)); });
}

void Runtime::beforeDestroy(Stage& stage) { profiler_.endSeriesOf(&stage); }

void Runtime::afterDestroy(Stage& stage) {
  profiler_.endSeriesOf(&stage);
  profiler_.getGraphProfiler().conclude(stage.meter());
  signals_.forget(*stage.getSink());
}

std::shared_ptr<api::ThreadManagerIF> Runtime::getThreadManager() {
  return getThreadManager(config_.getString("global.defaultThreadManager", ""));
}

std::shared_ptr<api::ThreadManagerIF> Runtime::getThreadManager(const std::string& name) {
  const std::lock_guard lock(mutex_);
  const auto found = threadManagers_.find(name);
  return found != threadManagers_.end() ? found->second : nullptr;
}

void Runtime::addThreadManager(const std::string& name, std::shared_ptr<api::ThreadManagerIF> manager) {
  const std::lock_guard lock(mutex_);
  if (!manager || !threadManagers_.try_emplace(name, std::move(manager)).second) {
    throw std::invalid_argument("the thread manager " + name + " is null, or its name is taken");
  }
}

Polling Runtime::startPolling(std::shared_ptr<PollSource> source) {
  const bool ownThread =
      givenExecutor_ || config_.getString("global.defaultThreadManager") == SandstormConfig::THREADMGR_TPSTM;
  return std::make_shared<Poller>(*this, std::move(source), *pool_, ownThread);
}

std::shared_ptr<Service> Runtime::findService(const std::type_info& type, const ServiceMaker& make) {
  const StageScope scope(*this,
                         nullptr);  // what a service registers must outlast the stage that first uses it
  return services_.find(type, make);
}

void Runtime::noteFailure() {
  const std::lock_guard lock(mutex_);
  failed_ = true;
}

void Runtime::shutdown(int status) {
  const std::lock_guard lock(mutex_);
  if (status_ == 0 && phase_ != Phase::Stopped) status_ = status;
  if (std::exchange(stopWanted_, true)) return;
  if (stopListener_) stopListener_(status);
  if (phase_ == Phase::Running) launchStop();
}

void Runtime::requestStop(StopCause cause) {
  schedule_.request(cause, Clock::now());
  shutdown(0);
}

void Runtime::whenStopping(std::function<void(int)> listener) {
  const std::lock_guard lock(mutex_);
  stopListener_ = std::move(listener);
  if (stopWanted_) stopListener_(status_);
}

void Runtime::launchStop() {
  schedule_.begin(Clock::now());
  changed_.notify_all();
  if (givenExecutor_) return;  // wait() does it
  try {
    stopThread_ = std::thread([this] {
      const ThreadScope thread("sandstorm-stop");
      std::unique_lock lock(mutex_);
      performStop(lock);
    });
  } catch (const std::system_error& error) {
    log_.warn("cannot start a thread to stop the runtime, so the one that waits for it will: ", error.what());
  }
}

int Runtime::wait() {
  if (StageScope::currentHost() == this) {
    throw std::logic_error("a stage cannot wait for its own runtime to stop; call ManagerIF::shutdown");
  }
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return stopWanted_ && phase_ != Phase::Starting; });
  if (phase_ == Phase::Running && !stopThread_.joinable()) performStop(lock);
  const auto over = [this] { return phase_ == Phase::Stopped || gaveUp_; };
  while (!over() && RealClock::now() < stopper_.patienceEnds())
    changed_.wait_until(lock, stopper_.patienceEnds(), over);
  if (!over()) {
    lock.unlock();
    const bool stuck = stopper_.reportStuck();
    lock.lock();
    gaveUp_ |= stuck;
    failed_ |= stuck;
    changed_.wait(lock, over);  // a slow destroy() may take its time
  }
  return status_ == 0 && failed_ ? 1 : status_;
}

void Runtime::performStop(std::unique_lock<std::mutex>& lock) {
  phase_ = Phase::Stopping;
  lock.unlock();
  timers_->setHeartbeats(false);
  services_.beginStop(schedule_.cause());
  signals_.trigger(api::ShutdownSignal());
  Drain(stages_, services_, *timers_, schedule_).run();
  profiler_.stop();
  const bool finished = stopper_.finishAll();
  if (finished) endThreads();
  lock.lock();
  stragglers_ = !finished;
  failed_ |= stragglers_;
  phase_ = Phase::Stopped;
  changed_.notify_all();
}

void Runtime::endThreads() {
  {
    const StageScope scope(*this, nullptr);
    stopper_.stopServices();
  }
  std::unique_lock lock(mutex_);
  const auto managers = threadManagers_;
  lock.unlock();
  for (const auto& [name, manager] : managers) {
    try {
      manager->deregisterAll();
    } catch (...) {
      log_.error("the thread manager ", name, " threw ", describeCurrentException());
      noteFailure();
    }
  }
  tracing_.stop();
  housekeeping_.stop();
  admin_.reset();
  pool_->stop();
  signals_.clear();
  stages_.clear();
}

bool Runtime::hasStragglers() const {
  const std::lock_guard lock(mutex_);
  return phase_ == Phase::Stopped ? stragglers_ : gaveUp_;
}

void Runtime::join() {
  if (stopThread_.joinable()) stopThread_.join();
  if (!hasStragglers()) return;
  stopper_.finishStragglers();
  endThreads();
}

}  // namespace seda::sandstorm::core
