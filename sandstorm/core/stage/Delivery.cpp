#include <sandstorm/api/internal/BatchObserver.h>
#include <sandstorm/core/stage/Delivery.h>
#include <sandstorm/core/stage/HandlerTraits.h>
#include <sandstorm/core/stage/Stage.h>

namespace seda::sandstorm::core {

namespace {

constexpr std::size_t kLookAhead = 16;

/// A turn is sized by what events have cost so far. If they turn slow, it ends after about this long.
constexpr Millis kLongestTurn{2};

}  // namespace

/// Hears from the default handleEvents when an override calls it.
class Delivery::Observer final : public api::BatchObserver {
 public:
  explicit Observer(Delivery& delivery) : delivery_(delivery) {}

  bool skipEvent() noexcept override {
    if (!delivery_.stage_.queue().isHalted()) return false;
    ++skipped;
    return true;
  }

  void eventFailed() noexcept override {
    ++failed;
    delivery_.reportException("the handler");
  }

  std::uint32_t skipped = 0;
  std::uint32_t failed = 0;

 private:
  Delivery& delivery_;
};

Delivery::Delivery(Stage& stage, api::EventHandlerIF& handler, Executor& executor, const Logger& log)
    : stage_(stage),
      handler_(handler),
      takesBatches_(core::takesBatches(handler)),
      executor_(executor),
      log_(log) {}

void Delivery::setObservers(ResponseTimeController* controller, StageMeter* meter) {
  controller_ = controller;
  meter_ = meter;
}

template <bool kPlain>
Outcome Delivery::loop(Batch& batch, StageScope& scope, Turn& turn, bool whole) noexcept {
  EventQueue& queue = stage_.queue();
  const std::atomic<bool>& interrupted = whole ? queue.halted() : queue.options().consumer->interrupted;
  const Envelopes envelopes = batch.envelopes();
  const std::size_t count = envelopes.size();
  const std::size_t step = !kPlain && takesBatches_ ? count : 1;
  TimePoint callStart = !kPlain && controller_ != nullptr ? Clock::now() : TimePoint();
  std::optional<Nanos> end;
  Outcome outcome;
  std::size_t begun = 0;
  while (true) {
    // An event is often in the cache of the core that made it, and the lock that a handler takes to pass it
    // on keeps the processor from running ahead to the next.
    if (begun + kLookAhead < count) [[likely]]
      __builtin_prefetch(envelopes.events[begun + kLookAhead].get(), 1);
    outcome += kPlain ? callPlainly(std::move(envelopes.events[begun]))
                      : callInContext(envelopes.slice(begun, step), scope, callStart);
    begun += step;
    if (begun == count) [[unlikely]]
      return outcome;
    if (interrupted.load(std::memory_order_relaxed)) [[unlikely]]
      break;
    if (turn.sharesWork && turn.next.load(std::memory_order_relaxed) != nullptr) executor_.offerNext();
    if (turn.needsClock() && !whole) [[unlikely]] {
      const Nanos now = coarseTime();
      if (!end) end = now + kLongestTurn;
      if (now < *end) continue;
      turn.overran.store(true, std::memory_order_relaxed);
      break;
    }
  }
  queue.putBack(envelopes.slice(begun, count - begun));
  return outcome;
}

Outcome Delivery::run(Batch& batch, StageScope& scope, Turn& turn, bool whole) noexcept {
  if (!isPlain(batch)) return loop<false>(batch, scope, turn, whole);
  return takesBatches_ ? callWithBatch(batch.events) : loop<true>(batch, scope, turn, whole);
}

Outcome Delivery::callWithBatch(api::EventBatch events) noexcept {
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

/// For a controller, `start` is when the last call ended, and becomes when this one does.
Outcome Delivery::callInContext(Envelopes envelopes, StageScope& scope, TimePoint& start) noexcept {
  HandlerCall call{envelopes.contexts, std::nullopt};
  if (const std::uint8_t left = trackedCalls_.get(); left > 0) {
    call.event = envelopes.events.front();
    if (left != kAlways) trackedCalls_.set(left - 1);
  }
  for (const EventContext& context : envelopes.contexts) {
    if (!context.notes) continue;
    context.notes->urgency = nullptr;
    if (context.notes->sampledAt != kNever && meter_ != nullptr)
      meter_->sampleWaited(Clock::now() - context.notes->sampledAt);
  }
  if (controller_ != nullptr) controller_->callBegan();

  scope.setCall(&call);
  const Outcome outcome =
      takesBatches_ ? callWithBatch(envelopes.events) : callPlainly(std::move(envelopes.events.front()));
  scope.setCall(nullptr);

  if (controller_ != nullptr) {
    const TimePoint now = Clock::now();
    controller_->callEnded(envelopes, now, now - std::exchange(start, now));
  }
  if (outcome.failed + outcome.discarded > 0)
    envelopes.markReceipts(outcome.failed > 0 ? Receipt::Fate::Failed : Receipt::Fate::Discarded);
  for (EventContext& context : envelopes.contexts) context = {};
  return outcome;
}

void Delivery::finishWork() noexcept {
  try {
    handler_.finishWork();
  } catch (...) {
    executor_.handlerThrew();
    log_.error("finishWork threw ", describeCurrentException());
    stage_.host().noteFailure();
  }
}

void Delivery::reportException(std::string_view thrower, std::size_t wholeBatch) noexcept {
  executor_.handlerThrew();
  const char* advice = "";
  try {
    throw;
  } catch (const api::SinkFullException&) {
    advice =
        ". That work is lost, so the exit status will be 1. To slow this stage down instead, give the "
        "receiver a "
        "queueCapacity in place of its queueThreshold or admission control; or else catch the refusal";
    stage_.host().noteFailure();
  } catch (...) {
  }

  const bool crashes = stage_.settings().crashOnException;
  try {
    if (crashes) {
      log_.fatal(thrower, " threw ", describeCurrentException(), advice,
                 "; stopping, as global.crashOnException is set");
    } else if (const auto more = exceptions_.admit()) {
      log_.error(thrower, " threw ", describeCurrentException(),
                 wholeBatch > 1 ? ", which fails its whole batch of " + std::to_string(wholeBatch) : "",
                 advice, *more);
    }
  } catch (const std::bad_alloc&) {  // the event is counted as failed all the same
  }
  if (!crashes) return;
  stage_.abandon();
  stage_.host().shutdown(1);
}

}  // namespace seda::sandstorm::core
