#include <sandstorm/core/BlockingScope.h>
#include <sandstorm/core/base/Threads.h>
#include <sandstorm/core/stage/Stage.h>
#include <sandstorm/core/stage/StageTimers.h>

namespace seda::sandstorm::core {

TurnRunner::TurnRunner(Stage& stage, const std::shared_ptr<StageHost>& host, api::EventHandlerIF& handler,
                       Executor& executor, const StageSettings& settings, const Logger& log)
    : QueueConsumer(executor),
      cost_(settings.responseTime || settings.poolSize || settings.batchSize),
      sizesPool_(settings.poolSize.has_value()),
      isInGroup_(!settings.exclusionGroup.empty()),
      delivery_(stage, handler, executor, log, isInGroup_),
      queue_({.description = "stage " + log.name(),
              .threshold = settings.queueThreshold,
              .capacity = capacityBy(settings),
              .entrance = {.deadline = settings.deadline,
                           .controlsPath = settings.controlsPath,
                           .maxInFlight = settings.maxInFlight,
                           .tracer = host->tracer()},
              .ordersByKey = settings.ordersByKey(),
              .stage = &stage,
              .consumer = this,
              .backPressure = &backPressure_,
              .clock = &host->housekeeping(),
              .mostSuspended = settings.mostSuspended,
              .waitClock = settings.mostSuspended ? host->timers()->clockFor(log.name()) : nullptr}),
      host_(*host),
      settings_(settings),
      log_(log),
      group_(host->exclusionGroups().find(settings.exclusionGroup)),
      backPressure_(host, log),
      stats_(queue_) {
  if (group_) backPressure_.node()->group = group_->node();
  const std::size_t most = executor.stepsByEvent() && !delivery_.takesBatches() ? 1 : settings.maxBatch;
  queue_.withDispatcher([&](Dispatcher& dispatcher) { dispatcher.setBatchLimit(most); });
}

void TurnRunner::setOwner(const std::shared_ptr<void>& owner) {
  const std::shared_ptr<EventQueue> queue(owner, &queue_);
  queue_.setOwner(owner);
  backPressure_.setQueue(queue);
  sorter_.emplace(queue, host_.housekeeping(), settings_.blockTime);
  if (settings_.hasControls()) addControls();
  if (settings_.graphed || settings_.reported)
    meter_ = std::make_unique<StageMeter>(queue_, host_, settings_.graphed);
  delivery_.setObservers(controls() != nullptr ? controls()->stageTime() : nullptr, meter_.get());
}

/// A handler with a fixed cost for each batch would only get slower with smaller ones.
Capacity TurnRunner::capacityBy(const StageSettings& settings) const {
  return delivery_.takesBatches() ? settings.capacity.neverShrinking() : settings.capacity;
}

void TurnRunner::addControls() {
  ownedControls_ = std::make_unique<StageControls>(settings_, queue_, executor_, stats_, host_.housekeeping(),
                                                   queue_.owner());
  controls_.store(ownedControls_.get(), std::memory_order_release);
}

void TurnRunner::revise(const StageSettings& before, const StageSettings& after) {
  if (after.queueThreshold != before.queueThreshold || after.capacity != before.capacity)
    queue_.setLimits(after.queueThreshold, capacityBy(after));
  if (after.deadline != before.deadline) queue_.setDeadline(after.deadline);
  if (after.maxInFlight != before.maxInFlight) queue_.setMaxInFlight(after.maxInFlight, after.mostSuspended);
  if (after.hasControls() && controls() == nullptr) addControls();
  if (controls() != nullptr) controls()->revise(before, after);
}

void TurnRunner::tickMeter(TimePoint now) {
  meter_->tick(now, cost_.perEvent());
  cost_.timeNextTurn();  // or a quiet stage would have a sample only once in minutes
}

template <class Deliver>
[[gnu::always_inline]] inline Outcome TurnRunner::runUntimed(std::size_t events, Turn& turn,
                                                             Deliver deliver) noexcept {
  if (sizesPool_) [[unlikely]]
    controls()->turnBegan();
  cost_.countUntimed();
  turn.spent += cost_.expected(events);
  turn.events += events;
  const Outcome outcome = deliver();
  if (turn.overran.load(std::memory_order_relaxed)) [[unlikely]]
    noteOverrun(turn);
  return outcome;
}

void TurnRunner::noteOverrun(Turn& turn) noexcept {
  turn.overran.store(false, std::memory_order_relaxed);
  turn.spent += CostModel::kTurnBudget;
  cost_.distrust();
  if (StageControls* const present = controls()) present->withdrawPasses();
}

template <class Deliver>
[[gnu::noinline]] Outcome TurnRunner::runTimed(std::size_t events, Turn& turn, Deliver deliver,
                                               Batch* batch) noexcept {
  ResponseTimeController* const controller = controls() != nullptr ? controls()->stageTime() : nullptr;
  const bool isUnmeasured =
      controller != nullptr && batch != nullptr && controller->areUnmeasured(batch->envelopes());
  const bool isLong = cost_.expected(events) >= CostModel::kLongTurn;
  std::optional<BlockingScope> blocking;
  if (isLong) {
    if (cost_.blocks()) blocking.emplace();
    executor_.expectLongTurn(cost_.kindOfLongTurn(delivery_.takesBatches()));
    turn.firstSent = kNever;
  }
  if (sizesPool_) controls()->turnBegan();
  const bool readsUsage = isLong && cost_.wantsUsage();
  const ThreadUsage before = readsUsage ? ThreadUsage::now() : ThreadUsage();
  const TimePoint start = Clock::now();

  const Outcome outcome = deliver();

  const Nanos elapsed = Clock::now() - start;
  const std::size_t begun = outcome.total() - outcome.expired;
  turn.spent += elapsed;
  turn.events += outcome.total();
  turn.overran.store(false, std::memory_order_relaxed);
  if (begun == 0) return outcome;  // expired events say nothing of what the handler costs
  if (StageControls* const present = controls()) present->turnEnded(start + elapsed, begun, elapsed);
  if (isUnmeasured) controller->recordUnmeasured(elapsed / static_cast<std::int64_t>(begun));
  cost_.record(begun, elapsed);
  if (outcome.total() < events / 16) cost_.expectCutAfter(outcome.total());
  if (readsUsage) {
    const ThreadUsage after = ThreadUsage::now();
    cost_.recordUsage(elapsed, after.cpuTime - before.cpuTime, after.sleeps - before.sleeps);
  }
  if (isLong && turn.firstSent != kNever) cost_.recordTimeAfterSending(start + elapsed - turn.firstSent);
  stats_.sampleTurn(begun, toMillis(elapsed));
  if (meter_) meter_->turnWasTimed(begun, elapsed);
  return outcome;
}

[[gnu::always_inline]] inline Outcome TurnRunner::runBatch(Batch& batch, StageScope& scope, Turn& turn,
                                                           Dispatcher::TurnKind kind) noexcept {
  const std::size_t events = batch.events.size();
  const auto deliver = [&] { return delivery_.run(batch, scope, turn, kind); };
  if (!cost_.wantsSample(cost_.expected(events))) [[likely]]
    return runUntimed(events, turn, deliver);
  if (!batch.contexts.empty()) delivery_.keeping().takeSample();
  return runTimed(events, turn, deliver, &batch);
}

[[gnu::noinline]] Outcome TurnRunner::runResumptions(std::size_t count, Turn& turn) noexcept {
  const auto resume = [&] { return delivery_.fibers()->resume(count, turn); };
  return cost_.wantsSample(cost_.expected(count)) ? runTimed(count, turn, resume)
                                                  : runUntimed(count, turn, resume);
}

/// Events cannot be given back to a sorter, so its batch stays whole.
Outcome TurnRunner::runSorted(Batch& batch, StageScope& scope, Turn& turn) noexcept {
  Outcome outcome;
  turn.spent += cost_.expected(0);
  try {
    if (const auto sorted = sorter_->nextBatch()) {
      batch.unpack(sorted->getBatch());
      if (!batch.events.empty()) outcome = runBatch(batch, scope, turn, Dispatcher::TurnKind::Sorted);
      sorter_->batchDone(*sorted);
    }
  } catch (...) {
    delivery_.reportException("the batch sorter");
  }
  queue_.sorterReleased(batch.events.size());
  return outcome;
}

void TurnRunner::runFinishWork() noexcept {
  delivery_.finishWork();
  queue_.withDispatcher([](Dispatcher& dispatcher) { dispatcher.endFinishWork(); });
}

bool TurnRunner::runTurn(Turn& turn) noexcept {
  if (!delivery_.takesPlainCalls() || cost_.wantsSample(cost_.expected(1))) [[unlikely]]
    return runTrackedTurn(turn);
  return expectsRequest_.get() ? runTurnInRequest(turn) : runPlainTurn(turn);
}

[[gnu::noinline]] bool TurnRunner::runPlainTurn(Turn& turn) noexcept {
  Dispatcher::Epoch epoch = 0;
  api::EventPtr event = queue_.beginLoneTurn(epoch);
  if (!event) return runTurnInRequest(turn);
  const StageScope scope(delivery_.stage());
  return queue_.endTurn(runUntimed(1, turn, [&] { return delivery_.callPlainly(std::move(event)); }), epoch);
}

[[gnu::noinline]] bool TurnRunner::runTurnInRequest(Turn& turn) noexcept {
  Dispatcher::Epoch epoch = 0;
  RequestRef request;
  api::EventPtr event =
      queue_.beginLoneTurn(epoch, request, [this](const Request& lone) { return delivery_.isQuick(lone); });
  expectsRequest_.set(event != nullptr);
  if (!event) return runAnyTurn(turn);
  const StageScope scope(delivery_.stage());
  const Outcome outcome =
      runUntimed(1, turn, [&] { return delivery_.callInRequest(std::move(event), *request); });
  request = nullptr;
  return queue_.endTurn(outcome, epoch);
}

/// A stage that answers questions or sets timers needs no batch either, for a lone event.
[[gnu::noinline]] bool TurnRunner::runTrackedTurn(Turn& turn) noexcept {
  if (!delivery_.takesLoneCalls() || cost_.wantsSample(cost_.expected(1))) return runAnyTurn(turn);
  Dispatcher::Epoch epoch = 0;
  api::EventPtr event = queue_.beginLoneTurn(epoch);
  if (!event) return runAnyTurn(turn);
  StageScope scope(delivery_.stage());
  return queue_.endTurn(runUntimed(1, turn, [&] { return delivery_.callTracked(std::move(event), scope); }),
                        epoch);
}

[[gnu::noinline]] bool TurnRunner::runAnyTurn(Turn& turn) noexcept {
  using enum Dispatcher::TurnKind;
  if (isInGroup_ && !group_->beginTurn(queue_)) [[unlikely]]
    return false;
  if (!turn.scratch) [[unlikely]]
    turn.scratch = std::make_shared<Batch>();
  Batch& batch = *static_cast<Batch*>(turn.scratch.get());
  const std::size_t most = delivery_.takesBatches() ? SIZE_MAX : cost_.batchLimit();
  // A spent ticket no longer keeps the stage alive.
  const std::shared_ptr<ExclusionGroup> group = isInGroup_ ? group_ : nullptr;
  const EventQueue::TurnStart start = queue_.beginTurn(batch, most);
  if (start.kind == None) [[unlikely]] {
    if (group) group->leave();
    return false;
  }
  if (start.ticket) [[unlikely]]
    executor_.schedule(*this);

  StageScope scope(delivery_.stage());
  Outcome outcome;
  if (start.kind == InOrder) [[likely]] {
    outcome = runBatch(batch, scope, turn, InOrder);
  } else if (start.kind == Sorted) {
    outcome = runSorted(batch, scope, turn);
  } else if (start.kind == Resumptions) {
    outcome = runResumptions(start.resumptions, turn);
  } else if (start.kind == Replies) {
    queue_.takeReplies(batch, most);
    if (!batch.events.empty()) outcome = runBatch(batch, scope, turn, Replies);
  } else {
    runFinishWork();
  }
  batch.clear();
  if (group) [[unlikely]]
    group->leave();
  return queue_.endTurn(outcome, start.epoch);
}

void TurnRunner::backlogIsAlarming() noexcept {
  log_.warn("the queue of stage ", log_.name(),
            " has reached a million events, so its senders are not being paused. ",
            "A thread of your own should use blocking_enqueue, or stages.", log_.name(),
            ".queueThreshold can refuse them");
}

void TurnRunner::suspendedCallsStall() noexcept {
  if (toldOfStall_.exchange(true)) return;
  log_.warn("stage ", log_.name(),
            " has as many suspended calls as it may, and none has ended for 2 s. In case they ",
            "wait for a later event, more are let through from time to time; maxInFlight sets the bound");
}

void TurnRunner::committedTooLate() noexcept { delivery_.stage().reportLosses(); }

}  // namespace seda::sandstorm::core
