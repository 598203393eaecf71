#include <sandstorm/api/internal/BatchObserver.h>
#include <sandstorm/core/BlockingScope.h>
#include <sandstorm/core/base/Threads.h>
#include <sandstorm/core/queue/Receipts.h>
#include <sandstorm/core/spi/Log.h>
#include <sandstorm/core/stage/HandlerTraits.h>
#include <sandstorm/core/stage/Stage.h>

#include <boost/container/small_vector.hpp>

namespace seda::sandstorm::core {
namespace {
constexpr std::size_t kLookAhead = 16;
}

/// Hears from the default handleEvents when an override calls it.
class TurnRunner::Observer final : public api::BatchObserver {
 public:
  explicit Observer(TurnRunner& runner) : runner_(runner) {}

  bool skipEvent() noexcept override {
    if (!runner_.abandoned_.load(std::memory_order_relaxed)) return false;
    ++skipped;
    return true;
  }

  void eventFailed() noexcept override {
    ++failed;
    runner_.reportException("the handler");
  }

  std::uint32_t skipped = 0;
  std::uint32_t failed = 0;

 private:
  TurnRunner& runner_;
};

TurnRunner::TurnRunner(Stage& stage, StageHost& host, api::EventHandlerIF& handler, Executor& executor,
                       const StageSettings& settings, const Logger& log)
    : QueueConsumer(executor),
      stage_(stage),
      host_(host),
      handler_(handler),
      cost_(settings.responseTime || settings.poolSize || settings.batchSize),
      takesBatches_(takesBatches(handler)),
      queue_({.description = "stage " + log.name(), .threshold = settings.queueThreshold, .consumer = this}),
      settings_(settings),
      log_(log),
      stats_(queue_) {
  queue_.setBatchLimit(executor.stepsByEvent() && !takesBatches_ ? 1 : settings.maxBatch);
}

void TurnRunner::setOwner(const std::shared_ptr<void>& owner) {
  queue_.setOwner(owner);
  sorter_.emplace(std::shared_ptr<EventQueue>(owner, &queue_), host_.housekeeping(), settings_.blockTime);
  if (settings_.hasControls()) {
    controls_ =
        std::make_unique<StageControls>(settings_, queue_, executor_, stats_, host_.housekeeping(), owner);
  }
  if (settings_.graphed || settings_.reported)
    meter_ = std::make_unique<StageMeter>(queue_, host_, settings_.graphed);
}

void TurnRunner::tickMeter(TimePoint now) {
  meter_->tick(now, cost_.perEvent());
  cost_.timeNextTurn();  // or a quiet stage would have a sample only once in minutes
}

/// Returns whether the handler returned.
[[gnu::always_inline]] inline bool TurnRunner::deliverOne(api::EventPtr& event) noexcept {
  try {
    handler_.handleEvent(std::move(event));
    return true;
  } catch (...) {
    reportException("the handler");
    return false;
  }
}

[[gnu::noinline]] TurnRunner::Outcome TurnRunner::deliverEach(api::EventBatch events) noexcept {
  const auto count = static_cast<std::uint32_t>(events.size());
  std::uint32_t failed = 0;
  std::size_t begun = 0;
  for (; begun < count && !abandoned_.load(std::memory_order_relaxed); ++begun) {
    // An event is often in the cache of the core that made it, and the lock that a handler takes to pass it
    // on keeps the processor from running ahead to the next.
    if (begun + kLookAhead < count) [[likely]]
      __builtin_prefetch(events[begun + kLookAhead].get(), 1);
    if (!deliverOne(events[begun])) [[unlikely]]
      ++failed;
  }
  const auto discarded = static_cast<std::uint32_t>(count - begun);
  return {.handled = count - discarded - failed, .failed = failed, .discarded = discarded};
}

[[gnu::noinline]] TurnRunner::Outcome TurnRunner::deliverWhole(api::EventBatch events) noexcept {
  const auto count = static_cast<std::uint32_t>(events.size());
  Observer observer(*this);
  try {
    handler_.handleEvents(events);
  } catch (...) {
    observer.failed = count;
    reportException("the handler", count);
  }
  const std::uint32_t discarded = std::min(observer.skipped, count);
  const std::uint32_t failed = std::min(observer.failed, count - discarded);
  return {.handled = count - discarded - failed, .failed = failed, .discarded = discarded};
}

/// An event with a receipt is held until its handler has returned, since only then is its fate known.
[[gnu::noinline]] TurnRunner::Outcome TurnRunner::deliverWithReceipts(api::EventBatch events) noexcept {
  const std::size_t step = takesBatches_ ? events.size() : 1;
  boost::container::small_vector<api::EventPtr, 1> held;
  Outcome total;
  for (; !events.empty(); events = events.subspan(step), held.clear()) {
    std::ranges::copy_if(events.first(step), std::back_inserter(held), Receipts::has);
    const Outcome outcome = takesBatches_ ? deliverWhole(events) : deliverEach(events.first(1));
    if (outcome.failed + outcome.discarded > 0)
      Receipts::markAll({held.data(), held.size()},
                        outcome.failed > 0 ? Receipt::Fate::Failed : Receipt::Fate::Discarded);
    total += outcome;
  }
  return total;
}

[[gnu::always_inline]] inline TurnRunner::Outcome TurnRunner::deliver(api::EventBatch events) noexcept {
  if (Receipts::inUse.load(std::memory_order_relaxed)) [[unlikely]]
    return deliverWithReceipts(events);
  if (takesBatches_) [[unlikely]]
    return deliverWhole(events);
  if (events.size() > 1) [[unlikely]]
    return deliverEach(events);
  return deliverOne(events.front()) ? Outcome{.handled = 1} : Outcome{.failed = 1};
}

[[gnu::always_inline]] inline TurnRunner::Outcome TurnRunner::runBatch(api::EventBatch events,
                                                                       Turn& turn) noexcept {
  const Nanos expected = cost_.expected(events.size());
  if (cost_.wantsSample(expected)) [[unlikely]]
    return runTimed(events, turn);
  turn.spent += expected;
  const Outcome outcome = deliver(events);
  if (turn.overran.load(std::memory_order_relaxed)) [[unlikely]] {
    turn.overran.store(false, std::memory_order_relaxed);
    turn.spent += CostModel::kTurnBudget;
    cost_.distrust();
  }
  return outcome;
}

/// A handler that takes events one at a time has answered the first long before the turn ends, so each is
/// timed by itself.
TurnRunner::Outcome TurnRunner::deliverMeasured(api::EventBatch events, ResponseTimeController& controller,
                                                TimePoint start) noexcept {
  const std::size_t step = takesBatches_ ? events.size() : 1;
  boost::container::small_vector<ResponseTimeController::Claim, 1> storage(step);
  const std::span claims(storage.data(), step);
  Outcome total;
  for (; !events.empty() && !abandoned_.load(std::memory_order_relaxed); events = events.subspan(step)) {
    controller.begin(events.first(step), claims);
    const Outcome outcome = deliver(events.first(step));
    const TimePoint now = Clock::now();
    controller.end(claims, now, now - std::exchange(start, now));
    total += outcome;
  }
  Receipts::markAll(events, Receipt::Fate::Discarded);
  total.discarded += static_cast<std::uint32_t>(events.size());
  return total;
}

TurnRunner::Outcome TurnRunner::runTimed(api::EventBatch events, Turn& turn) noexcept {
  const bool isLong = cost_.expected(events.size()) >= CostModel::kLongTurn;
  std::optional<BlockingScope> blocking;
  if (isLong) {
    if (cost_.blocks()) blocking.emplace();
    executor_.expectLongTurn();
  }
  if (controls_) controls_->turnBegan();
  ResponseTimeController* controller = controls_ ? controls_->responseTime() : nullptr;
  const ThreadUsage before = isLong ? ThreadUsage::now() : ThreadUsage();
  const TimePoint start = Clock::now();

  const Outcome outcome =
      controller != nullptr ? deliverMeasured(events, *controller, start) : deliver(events);

  const Nanos elapsed = Clock::now() - start;
  if (controls_) controls_->turnEnded(start + elapsed, events.size(), elapsed);
  cost_.record(events.size(), elapsed);
  if (isLong) {
    const ThreadUsage after = ThreadUsage::now();
    cost_.recordUsage(elapsed, after.cpuTime - before.cpuTime, after.sleeps - before.sleeps);
  }
  stats_.sampleTurn(events.size(), toMillis(elapsed));
  if (meter_) meter_->turnWasTimed(events.size(), elapsed);
  turn.spent += elapsed;
  turn.overran.store(false, std::memory_order_relaxed);
  return outcome;
}

TurnRunner::Outcome TurnRunner::runSorted(Turn& turn) noexcept {
  Outcome outcome;
  turn.spent += cost_.expected(0);
  try {
    if (const auto batch = sorter_->nextBatch()) {
      if (const api::EventBatch events = batch->getBatch(); !events.empty()) outcome = runBatch(events, turn);
      sorter_->batchDone(*batch);
    }
  } catch (...) {
    reportException("the batch sorter");
  }
  return outcome;
}

bool TurnRunner::runTurn(Turn& turn) noexcept {
  EventQueue::Epoch epoch = 0;
  const EventQueue::TurnStart start =
      queue_.beginTurn(turn.batch, takesBatches_ ? SIZE_MAX : cost_.batchLimit(), epoch);
  if (start != EventQueue::TurnStart::Taken) [[unlikely]] {
    if (start == EventQueue::TurnStart::Nothing) return false;
    if (start == EventQueue::TurnStart::TakenWithTicket) executor_.schedule(*this);
  }

  const StageScope scope(host_, &stage_);
  if (start == EventQueue::TurnStart::Sorted) [[unlikely]]
    return queue_.endSortedTurn(runSorted(turn), epoch);
  const Outcome outcome = runBatch(turn.batch, turn);
  if (turn.batch.capacity() > EventBuffer::kKeptCapacity) [[unlikely]]
    turn.batch = std::vector<api::EventPtr>();
  turn.batch.clear();
  return queue_.endTurn(outcome, epoch);
}

void TurnRunner::reportException(std::string_view thrower, std::size_t wholeBatch) noexcept {
  executor_.handlerThrew();
  if (settings_.crashOnException) {
    log_.fatal(thrower, " threw ", describeCurrentException(),
               "; stopping, as global.crashOnException is set");
    stage_.abandon();
    host_.shutdown(1);
  } else if (const auto more = exceptions_.admit()) {
    log_.error(thrower, " threw ", describeCurrentException(),
               wholeBatch > 1 ? ", which fails its whole batch of " + std::to_string(wholeBatch) : "", *more);
  }
}

void TurnRunner::backlogIsAlarming() noexcept {
  log_.warn("the queue of stage ", log_.name(), " has reached a million events and has no limit; set stages.",
            log_.name(), ".queueThreshold to bound its memory");
}

void TurnRunner::committedTooLate() noexcept { stage_.reportLosses(); }

}  // namespace seda::sandstorm::core
