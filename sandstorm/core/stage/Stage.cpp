#include <sandstorm/core/queue/Carrier.h>
#include <sandstorm/core/spi/Log.h>
#include <sandstorm/core/stage/Stage.h>
#include <sandstorm/core/stage/ThreadManager.h>
#include <sandstorm/core/stage/TimerTable.h>

namespace seda::sandstorm::core {
namespace {

/// Longer than a usual turn. Whoever finishes the stage tries again.
constexpr Millis kLongestWaitForGroup{10};

/// For a stage that another stage makes. Each of two groups could be making a member of the other.
constexpr std::chrono::seconds kLongestWaitToInit{10};

std::string countOfEvents(std::uint64_t count) {
  return std::to_string(count) + (count == 1 ? " event" : " events");
}

const std::type_info& typeOf(const api::EventHandlerIF& handler) { return typeid(handler); }

}  // namespace

std::shared_ptr<Stage> Stage::create(Parts parts) {
  auto stage = std::make_shared<Stage>(parts);
  stage->runner_.setOwner(stage);
  stage->config_.setStage(stage);
  return stage;
}

Stage::Stage(Parts& parts)
    : host_(*parts.host),
      liveHost_(parts.host),
      threadManager_(std::move(parts.threadManager)),
      settings_(std::move(parts.settings)),
      log_(std::move(parts.log)),
      requestedName_(std::move(parts.requestedName)),
      executor_(threadManager_->executorFor(*settings_, log_)),
      config_(host_, log_.name(), std::move(parts.initargs)),
      handlerType_(&typeOf(*parts.handler)),
      runner_(*this, parts.host, *parts.handler, *executor_, *settings_, log_),
      handler_(std::move(parts.handler)) {
  if (!settings_->logLevel.empty()) log_.setOwnLevel(settings_->logLevel);
}

void Stage::destroy() {
  if (const auto host = liveHost_.lock()) host->retire(shared_from_this());
}

api::HandlerPtr Stage::handler() const {
  const std::lock_guard lock(lifeMutex_);
  return handler_;
}

std::optional<std::string> Stage::objectionToDirectCalls() const {
  const Stage* caller = StageScope::currentStage();
  if (caller == nullptr || caller == this || !settings_->isSingleThreaded) return std::nullopt;
  if (runner_.group() != nullptr && runner_.group() == caller->runner_.group()) return std::nullopt;
  return "stage " + caller->getName() + " asks for the handler of stage " + getName() +
         ", which is single-threaded, so a direct call could run beside its own. Give both stages the same "
         "exclusionGroup, or send it events";
}

api::HandlerPtr Stage::findHandler() {
  if (const auto objection = objectionToDirectCalls()) throw api::ConfigException(*objection);
  return lendHandler();
}

/// A Java application may have locks of its own, or want the handler for something else.
api::HandlerPtr Stage::getEventHandler() {
  if (const auto objection = objectionToDirectCalls(); objection && !warnedOfDirectCalls_.exchange(true))
    log_.warn(*objection);
  return lendHandler();
}

std::shared_ptr<api::ThreadManagerIF> Stage::getThreadManager() { return threadManager_; }

std::shared_ptr<api::ResponseTimeControllerIF> Stage::getResponseTimeController() {
  if (!settings_->responseTime) return nullptr;
  return {shared_from_this(), runner_.controls()->responseTime()};
}

void Stage::setBatchSorter(std::shared_ptr<api::BatchSorterIF> sorter) {
  const auto host = liveHost_.lock();
  if (!host || !handler()) return;
  if (sorter) sorter->init(*this, *host);
  restoreSorter(std::move(sorter), StageScope::currentStage() == this);
  // A finished stage must not keep a sorter, which might keep the stage.
  if (!handler()) runner_.sorter().set(nullptr);
}

void Stage::restoreSorter(std::shared_ptr<api::BatchSorterIF> sorter, bool isOwn) {
  sorterIsOwn_ = isOwn;
  runner_.sorter().set(std::move(sorter));
}

void Stage::start() {
  {
    const std::lock_guard lock(lifeMutex_);
    if (state_ == State::Dead)
      throw std::logic_error("stage " + getName() + " was closed before it could start");
    if (state_ != State::Created) return;
    state_ = State::Starting;
  }
  State reached = State::Dead;
  std::exception_ptr failure;
  waitGraph::setLife(backPressure().node(), WaitNode::Life::Starting);
  try {
    const ExclusionGroup::Visit visit(runner_.group(),
                                      runner_.group() != nullptr && StageScope::currentStage() != nullptr
                                          ? RealClock::now() + kLongestWaitToInit
                                          : kNever);
    if (visit.hasFailed())
      throw std::runtime_error("stage " + getName() +
                               " cannot start, since a member of its exclusionGroup has not " +
                               "returned for 10 s, and may be waiting for the stage that makes it");
    const StageScope scope(host_, this, StageScope::Step::Init);
    const RunningScope noRequest;
    host_.beforeInit(*this);
    handler_->init(config_);
    reached = State::Started;
    delivery().trackFirstEvents(TimerTable::hasAnyBeenMade());
    threadManager_->registerOwn(*this);
  } catch (...) {
    failure = std::current_exception();
    queue_.close();
  }
  waitGraph::setLife(backPressure().node(), WaitNode::Life::Started);
  {
    const std::lock_guard lock(lifeMutex_);
    state_ = reached;
  }
  if (failure) std::rethrow_exception(failure);
}

std::vector<StageControls::Gauge> Stage::gauges() {
  std::vector<StageControls::Gauge> all{{getName() + " queueLength", [this] { return queue_.size(); }},
                                        {"ThreadPool <" + getName() + ">", [this] {
                                           return executor_->threadsFor(queue_.snapshot().concurrency);
                                         }}};
  if (StageControls* controls = runner_.controls())
    std::ranges::move(controls->gauges(getName()), std::back_inserter(all));
  return all;
}

int Stage::wantedConcurrency() const {
  const StageControls* controls = runner_.controls();
  const std::optional<int> chosen = controls != nullptr ? controls->concurrency() : std::nullopt;
  return chosen ? *chosen : currentSettings()->concurrency;
}

void Stage::enableTurns() {
  StageControls* controls = runner_.controls();
  const int concurrency = wantedConcurrency();
  executor_->provide(concurrency);
  queue_.withDispatcher(
      [&](Dispatcher& dispatcher) { dispatcher.setConcurrency(queue_.isHalted() ? 0 : concurrency); });
  if (controls != nullptr) controls->turnBegan();  // threads that never get an event retire too
}

void Stage::disableTurns() {
  queue_.withDispatcher([](Dispatcher& dispatcher) { dispatcher.setConcurrency(0); });
}

std::optional<std::uint64_t> Stage::restingCount() const {
  const std::lock_guard lock(lifeMutex_);
  if (state_ == State::Starting || state_ == State::Held || state_ == State::Finishing) return std::nullopt;
  const EventQueue::Snapshot queue = queue_.snapshot();
  const bool heldBack =
      queue.concurrency > 0 && queue.waiting + queue.heldBySorter > 0 && runner_.sorter().wasLatelyActive();
  return queue.idle && !heldBack ? std::optional(queue.counts.accepted + queue.steps) : std::nullopt;
}

std::uint64_t Stage::backlog() const {
  const api::EventCounts counts = queue_.snapshot().counts;
  return counts.accepted - std::min(counts.accepted, counts.finished());
}

/// Returns whether a call is due, and counts it as made.
bool Stage::takeFinishWork(const EventQueue::Snapshot& queue) {
  const std::uint64_t events = queue.counts.finished() - queue.counts.discarded + queue.steps;
  return eventsAtFinishWork_.exchange(events) != events;
}

bool Stage::askToFinishWork() {
  const EventQueue::Snapshot queue = queue_.snapshot();
  if (!queue.idle || queue.concurrency == 0 || !takeFinishWork(queue)) return false;
  queue_.withDispatcher([](Dispatcher& dispatcher) { dispatcher.askToFinishWork(); });
  return true;
}

void Stage::close() {
  queue_.close();
  backPressure().resumeForGood();
  const std::lock_guard lock(lifeMutex_);
  if (state_ == State::Created) state_ = State::Dead;
}

void Stage::halt() {
  queue_.halt();
  backPressure().resume();
}

void Stage::abandon() {
  halt();
  close();
  queue_.discardAll();
}

bool Stage::tryFinish() {
  const bool resting = restingCount().has_value();
  const ExclusionGroup::Visit visit(resting ? runner_.group() : nullptr,
                                    RealClock::now() + kLongestWaitForGroup);
  std::unique_lock lock(lifeMutex_);
  if (state_ == State::Finished) return true;
  if (!resting || visit.hasFailed() || (state_ != State::Started && state_ != State::Dead) ||
      !queue_.finishIfIdle())
    return false;
  const bool initialised = std::exchange(state_, State::Finishing) == State::Started;
  lock.unlock();

  queue_.discardAll();
  if (initialised) {
    const StageScope scope(host_, this, StageScope::Step::Destroy);
    const RunningScope noRequest;
    if (FiberRunner* fibers = delivery().fibers()) fibers->stop();
    if (!queue_.isHalted() && takeFinishWork(queue_.snapshot())) delivery().finishWork();
  }
  backPressure().resume();
  threadManager_->forgetOwn(*this);
  executor_->release();
  destroyHandler(initialised);
  reportLosses();
  if (const std::uint64_t failed = queue_.snapshot().counts.failed; failed > 0) {
    log_.warn("the handler threw for ", countOfEvents(failed), " in all");
  }

  if (const std::uint64_t expired = queue_.snapshot().counts.expired; expired > 0)
    log_.info(countOfEvents(expired), " expired in all");

  lock.lock();
  state_ = State::Finished;
  return true;
}

void Stage::destroyHandler(bool initialised) {
  const StageScope scope(host_, this, StageScope::Step::Destroy);
  const RunningScope noRequest;
  host_.beforeDestroy(*this);
  try {
    if (initialised) handler_->destroy();
  } catch (...) {
    log_.error("destroy threw ", describeCurrentException());
    host_.noteFailure();
  }
  host_.afterDestroy(*this);

  // Dropping these breaks the cycles that handlers make by keeping each other's sinks.
  const Carrier::Discarding discarding;
  api::HandlerPtr dropped;
  std::shared_ptr<Loan> ended;
  {
    const std::lock_guard lock(lifeMutex_);
    dropped = std::move(handler_);
    ended = std::move(loan_);
  }
  runner_.sorter().set(nullptr);
}

void Stage::reportLosses() {
  std::unique_lock lock(lifeMutex_);
  const EventQueue::Snapshot queue = queue_.snapshot();
  const std::uint64_t discarded =
      queue.counts.discarded - std::exchange(reportedDiscards_, queue.counts.discarded);
  const std::uint64_t keptOut = queue.keptOutByStop - std::exchange(reportedKeptOut_, queue.keptOutByStop);
  lock.unlock();
  if (discarded > 0)
    log_.error("stage ", getName(), " discarded ", countOfEvents(discarded),
               " that it had accepted and not handled");
  if (keptOut > 0)
    log_.error("the time allowed for stopping had passed, so stage ", getName(), " refused ",
               countOfEvents(keptOut));
  if (const auto host = liveHost_.lock(); host && discarded + keptOut > 0) host->noteFailure();
}

bool Stage::isInHandler() const {
  const std::lock_guard lock(lifeMutex_);
  return state_ == State::Starting || state_ == State::Held || queue_.snapshot().running > 0;
}

void Stage::reportStuck() {
  if (!reportedStuck_.exchange(true)) {
    log_.error("stage ", getName(),
               " is still running after the time allowed for stopping, so it is not destroyed yet");
  }
  abandon();
  reportLosses();
}

Stage::Activity Stage::activity() {
  std::unique_lock lock(lifeMutex_);
  const State state = state_;
  lock.unlock();

  const char* call =
      queue_.withDispatcher([](Dispatcher& dispatcher) { return dispatcher.hasLingeringTurn(); })
          ? "one event or batch"
          : nullptr;
  if (std::exchange(inspectedState_, state) == state) {
    if (state == State::Starting) call = "init";
    if (state == State::Held) call = "a swap";
    if (state == State::Finishing) call = "destroy";
  }
  return {call, currentSettings()->stuckAfter};
}

void Stage::tickMeter(TimePoint now) {
  if (settings_->reported) runner_.tickMeter(now);
}

std::optional<StageReport> Stage::report() const {
  const EventQueue::Snapshot queue = queue_.snapshot();
  StageReport report;
  report.name = getName();
  report.counts = queue.counts;
  report.queueLength = queue_.size();
  report.queueThreshold = queue_.threshold();
  report.queueCapacity = queue.capacity != kNoLimit ? static_cast<int>(queue.capacity) : -1;
  report.paused = queue.paused;
  if (queue.paused) report.waitsFor = runner_.backPressure().pausedFor();
  report.inFlight = queue.inFlight;
  report.maxInFlight = currentSettings()->maxInFlight;
  report.suspended = static_cast<int>(queue.suspended);
  report.running = queue.running;
  report.concurrency = queue.concurrency;
  if (const StageMeter* meter = runner_.meter()) meter->fill(report);
  if (const StageControls* controls = runner_.controls()) report.controllers = controls->figures();
  return report;
}

}  // namespace seda::sandstorm::core
