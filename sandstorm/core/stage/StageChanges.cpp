// A stage's part in a change: new settings, another handler, and the loans that must end before that.
#include <sandstorm/core/base/Threads.h>
#include <sandstorm/core/stage/Stage.h>
#include <sandstorm/core/stage/TimerTable.h>

namespace seda::sandstorm::core {
namespace {

/// For a thread that asks for the handler. The swap may in turn be waiting for that thread.
constexpr std::chrono::seconds kLongestWaitForSwap{10};
constexpr std::chrono::microseconds kLookWhileSwapped{200};

}  // namespace

bool Stage::isYetToStart() const {
  const std::lock_guard lock(lifeMutex_);
  return state_ == State::Created || state_ == State::Starting;
}

std::shared_ptr<const StageSettings> Stage::currentSettings() const {
  const std::lock_guard lock(lifeMutex_);
  return revised_ ? revised_ : settings_;
}

bool Stage::checkRevision(const StageSettings& revised) const {
  const auto require = [&](bool holds, const char* change) {
    if (!holds)
      throw api::ConfigException("stage " + getName() + " cannot " + change +
                                 " while it runs; put that in the config, and reload or restart");
  };
  const auto classes = [](const StageSettings& of) {
    return of.responseTime ? of.responseTime->targets.size() : 0;
  };
  require((revised.maxInFlight > 0) == (settings_->maxInFlight > 0), "gain or lose its maxInFlight");
  require(classes(revised) == classes(*settings_), "change how many classes its rtController has");
  require(!revised.poolSize || settings_->poolSize, "start a sizeController that has had nothing to decide");
  const bool beginsKeys = revised.overlapsEvents() && !queue_.ordersByKey();
  require(!beginsKeys || !queue_.limitsInFlight(), "get a second thread");
  return beginsKeys;
}

void Stage::revise(std::shared_ptr<const StageSettings> revised) {
  const std::shared_ptr<const StageSettings> before = currentSettings();
  runner_.revise(*before, *revised);
  if (!revised->logLevel.empty()) log_.setOwnLevel(revised->logLevel);
  if (auto* pool = dynamic_cast<DedicatedPool*>(executor_.get())) pool->setOptions(revised->threads);
  {
    const std::lock_guard lock(lifeMutex_);
    revised_ = std::move(revised);
  }
  const int concurrency = wantedConcurrency();
  executor_->setLimit(concurrency);
  queue_.withDispatcher([&](Dispatcher& dispatcher) {
    if (dispatcher.concurrency() > 0) dispatcher.setConcurrency(concurrency);
  });
}

void Stage::setHandler(api::HandlerPtr handler, Tenure tenure) {
  delivery().setHandler(*handler);
  delivery().trackFirstEvents(TimerTable::hasAnyBeenMade());
  const api::EventHandlerIF& object = *handler;
  handlerType_ = &typeid(object);
  tenure_ = tenure.number;
  const std::lock_guard lock(lifeMutex_);
  handler_.swap(handler);
}

void Stage::initHandler() {
  waitGraph::setLife(backPressure().node(), WaitNode::Life::Starting);
  const std::unique_ptr<Stage, void (*)(Stage*)> started(
      this, [](Stage* stage) { waitGraph::setLife(stage->backPressure().node(), WaitNode::Life::Started); });
  handler_->init(config_);
}

std::shared_ptr<void> Stage::countCallAway() {
  ++callsAway_;
  return {nullptr, [stage = shared_from_this()](void*) { --stage->callsAway_; }};
}

api::HandlerPtr Stage::lendHandler() {
  const Stage* caller = StageScope::currentStage();
  std::shared_ptr<Loan> ended;
  std::unique_lock lock(lifeMutex_);
  for (TimePoint since = kNever;
       onlyBorrower_ != std::thread::id() && onlyBorrower_ != std::this_thread::get_id();) {
    since = std::min(since, Clock::now());
    if (Clock::now() - since > kLongestWaitForSwap)
      throw std::runtime_error("the handler of stage " + getName() + " has been in a swap for 10 s");
    lock.unlock();
    sleepFor(Nanos(kLookWhileSwapped));
    lock.lock();
  }
  if (!handler_ || caller == this) return handler_;
  if (loan_ && loan_->handler != handler_) ended = std::move(loan_);
  if (!loan_) loan_ = std::make_shared<Loan>(Loan{handler_, ""});
  loan_->borrower = caller != nullptr ? "stage " + caller->getName() : "the program";
  return {loan_, handler_.get()};
}

std::optional<std::string> Stage::borrower() const {
  const std::lock_guard lock(lifeMutex_);
  return loan_.use_count() > 1 ? std::optional(loan_->borrower) : std::nullopt;
}

bool Stage::stopLending() {
  const std::lock_guard lock(lifeMutex_);
  if (loan_.use_count() > 1) return false;
  onlyBorrower_ = std::this_thread::get_id();
  return true;
}

void Stage::resumeLending() {
  std::shared_ptr<Loan> ended;
  const std::lock_guard lock(lifeMutex_);
  onlyBorrower_ = {};
  if (loan_ && loan_->handler != handler_) ended = std::move(loan_);
}

}  // namespace seda::sandstorm::core
