#include <sandstorm/api/internal/BatchObserver.h>
#include <sandstorm/core/queue/Carrier.h>
#include <sandstorm/core/stage/Delivery.h>
#include <sandstorm/core/stage/HandlerTraits.h>
#include <sandstorm/core/stage/Inheritance.h>
#include <sandstorm/core/stage/OpenSpans.h>
#include <sandstorm/core/stage/Stage.h>
#include <sandstorm/core/stage/TimerCall.h>
#include <sandstorm/core/stage/TimerChain.h>

namespace seda::sandstorm::core {

namespace {

constexpr std::size_t kLookAhead = 16;

/// A turn is sized by what events have cost so far. If they turn slow, it ends after about this long.
constexpr Millis kLongestTurn{2};

/// For a handler that takes batches. A timer's function is a call of its own.
std::size_t lengthOfCall(api::EventBatch events) {
  const auto function =
      std::ranges::find_if(events, [](const api::EventPtr& event) { return TimerCall::is(*event); });
  return std::max<std::size_t>(function - events.begin(), 1);
}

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

  [[nodiscard]] bool hasRequests() const noexcept override { return running.request != nullptr; }

  void eventBegins(const api::QueueElementIF& event) noexcept override {
    if (depth_++ > 0) return;  // the handler has called another's handleEvents()
    own_ = inheritedBy(event);
    batch_ = std::exchange(running.request, own_.get());
  }

  void eventEnded() noexcept override {
    if (--depth_ > 0) return;
    running.request = batch_;
    own_ = nullptr;
  }

  void eventFailed() noexcept override {
    ++failed;
    delivery_.reportException("the handler");
  }

  std::uint32_t skipped = 0;
  std::uint32_t failed = 0;

 private:
  Delivery& delivery_;
  RequestRef own_;
  Request* batch_ = nullptr;
  int depth_ = 0;
};

Delivery::Delivery(Stage& stage, api::EventHandlerIF& handler, Executor& executor, const Logger& log,
                   bool isInGroup)
    : stage_(stage),
      isInGroup_(isInGroup),
      executor_(executor),
      fibers_(traitsOf(handler).isCoroutine ? std::make_unique<FiberRunner>(stage) : nullptr),
      log_(log) {
  setHandler(handler);
}

void Delivery::setHandler(api::EventHandlerIF& handler) {
  handler_ = &handler;
  takesBatches_ = core::takesBatches(handler);
  allowsPlainCalls_ = !isInGroup_ && !takesBatches_ && !fibers_;
  if (fibers_) fibers_->setHandler(dynamic_cast<CoroutineHandler&>(handler));
}

void Delivery::setObservers(ResponseTimeController* controller, StageMeter* meter) {
  controller_ = controller;
  meter_ = meter;
}

template <bool kPlain>
Outcome Delivery::loop(Batch& batch, StageScope& scope, Turn& turn, Dispatcher::TurnKind kind) noexcept {
  EventQueue& queue = stage_.queue();
  const QueueConsumer& consumer = *queue.options().consumer;
  const bool whole = kind == Dispatcher::TurnKind::Sorted;
  const std::atomic<bool>& interrupted = whole                                   ? queue.halted()
                                         : kind == Dispatcher::TurnKind::Replies ? consumer.repliesInterrupted
                                                                                 : consumer.interrupted;
  const Envelopes envelopes = batch.envelopes();
  const std::size_t count = envelopes.size();
  TimePoint callStart = !kPlain && controller_ != nullptr ? Clock::now() : TimePoint();
  std::optional<Nanos> end;
  Outcome outcome;
  std::size_t begun = 0;
  while (true) {
    // An event is often in the cache of the core that made it, and the lock that a handler takes to pass it
    // on keeps the processor from running ahead to the next.
    if (begun + kLookAhead < count) [[likely]]
      __builtin_prefetch(envelopes.events[begun + kLookAhead].get(), 1);
    const std::size_t step = !kPlain && takesBatches_ ? lengthOfCall(envelopes.events.subspan(begun)) : 1;
    outcome += kPlain
                   // NOLINTNEXTLINE(performance-move-const-arg): the parameter is not const
                   ? callPlainly(std::move(envelopes.events[begun]))
                   : callWithAnyContext(envelopes.slice(begun, step), begun + step < count, scope, callStart);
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

Outcome Delivery::run(Batch& batch, StageScope& scope, Turn& turn, Dispatcher::TurnKind kind) noexcept {
  if (!isPlain(batch)) return loop<false>(batch, scope, turn, kind);
  return takesBatches_ ? callWithBatch(batch.events) : loop<true>(batch, scope, turn, kind);
}

Outcome Delivery::callWithBatch(api::EventBatch events) noexcept {
  const auto count = static_cast<std::uint32_t>(events.size());
  Observer observer(*this);
  try {
    handler_->handleEvents(events);
  } catch (...) {
    observer.failed = count;
    reportException("the handler", count);
    for (const api::EventPtr& event : events) failAsker(event.get());
  }
  const std::uint32_t discarded = std::min(observer.skipped, count);
  const std::uint32_t failed = std::min(observer.failed, count - discarded);
  return {.handled = count - discarded - failed, .failed = failed, .discarded = discarded};
}

/// For a controller, `start` is when the last call ended, and becomes when this one does.
[[gnu::always_inline]] inline Outcome Delivery::callWithAnyContext(Envelopes envelopes, bool moreFollow,
                                                                   StageScope& scope,
                                                                   TimePoint& start) noexcept {
  if (!envelopes.hasRequests()) return callInContext(envelopes, scope, start);
  if (EventContext& only = envelopes.contexts.front(); takesPlainCalls() && !only.notes &&
                                                       !TimerCall::is(*envelopes.events.front()) &&
                                                       controller_ == nullptr && isQuick(*only.request)) {
    const RequestRef request = std::move(only.request);
    return callInRequest(std::move(envelopes.events.front()), *request);
  }
  const std::size_t left = removeExpired(envelopes, moreFollow);
  Outcome outcome = left > 0 ? callInContext(envelopes.slice(0, left), scope, start) : Outcome();
  outcome.expired += static_cast<std::uint32_t>(envelopes.size() - left);
  return outcome;
}

/// Moves the others to the front, and returns how many those are.
std::size_t Delivery::removeExpired(Envelopes envelopes, bool moreFollow) noexcept {
  std::size_t left = 0;
  for (std::size_t i = 0; i < envelopes.size(); ++i) {
    EventContext context = i < envelopes.contexts.size() ? std::move(envelopes.contexts[i]) : EventContext();
    api::EventPtr event = std::move(envelopes.events[i]);
    const bool isNear = context.request && !expiry_.isFarOff(*context.request);
    const bool othersWait = isNear && (moreFollow || i + 1 < envelopes.size() || stage_.queue().size() > 0);
    if (isNear && expiry_.hasExpired(*event, context, othersWait, stage_.weak_from_this())) {
      callExpired(std::move(event), std::move(context));
      continue;
    }
    if (left < envelopes.contexts.size()) envelopes.contexts[left] = std::move(context);
    envelopes.events[left++] = std::move(event);
  }
  return left;
}

void Delivery::callExpired(api::EventPtr event, EventContext context) noexcept {
  Carrier::takeKeptRequest(event);
  Receipt::mark(event, Receipt::Fate::Expired);
  OpenSpans spans;
  if (context.notes) {
    context.notes->receipt = nullptr;
    spans.begin(stage_, context);
  }
  const RequestRef request = Request::make(std::move(context.request));
  request->facts.deadline = kNever;
  request->facts.budget = Nanos::max();
  const RunningScope scope({.request = request.get(), .isExpired = true});
  try {
    const TimerChain* timer = context.notes ? context.notes->timerChain.get() : nullptr;
    if (timer != nullptr && !timer->holdsAccepted && !toldOfExpiredTimer_.exchange(true)) {
      log_.info("a timer's ", api::typeName(*timer->type),
                " has expired with the request that set it; if it ",
                "serves other requests too, set it in a DetachedScope");
    }
    handler_->handleExpired(std::move(event));
  } catch (...) {
    reportException("handleExpired");
  }
  event = nullptr;
  spans.end("expired");
}

Outcome Delivery::callInContext(Envelopes envelopes, StageScope& scope, TimePoint& start) noexcept {
  HandlerCall call(envelopes.contexts);
  if (const std::uint8_t left = trackedCalls_.get(); left > 0) {
    call.event = envelopes.events.front();
    call.isTracked = true;
    if (left != kAlways) trackedCalls_.set(left - 1);
  }
  OpenSpans spans;
  for (std::size_t i = 0; i < envelopes.contexts.size(); ++i) {
    EventContext& context = envelopes.contexts[i];
    if (!context.notes) continue;
    Carrier::takeKeptRequest(envelopes.events[i]);
    context.notes->untilBegun = nullptr;
    spans.begin(stage_, context);
    if (context.notes->sampledAt != kNever && meter_ != nullptr)
      meter_->sampleWaited(Clock::now() - context.notes->sampledAt);
  }
  if (controller_ != nullptr) controller_->callBegan();

  scope.setCall(&call);
  EventContext* const first = envelopes.contexts.empty() ? nullptr : &envelopes.contexts.front();
  const Outcome outcome = TimerCall::is(*envelopes.events.front()) ? callFunction(envelopes)
                          : fibers_ ? fibers_->start(std::move(envelopes.events.front()), first, spans)
                          : envelopes.hasRequests() ? callWithRequests(envelopes, call)
                                                    : callHandler(envelopes.events);
  scope.setCall(nullptr);
  spans.end(outcome.word());

  if (controller_ != nullptr) {
    const TimePoint now = Clock::now();
    controller_->callEnded(envelopes, now, now - std::exchange(start, now));
  }
  if (outcome.fate() != Receipt::Fate::Handled) envelopes.markReceipts(outcome.fate());
  for (EventContext& context : envelopes.contexts) context = {};
  return outcome;
}

Outcome Delivery::callTracked(api::EventPtr event, StageScope& scope) noexcept {
  TimePoint unused;
  return callInContext({.events = {&event, 1}, .contexts = {}}, scope, unused);
}

Outcome Delivery::callFunction(Envelopes envelopes) noexcept {
  const RunningScope scope(
      {.request = envelopes.hasRequests() ? envelopes.contexts.front().request.get() : nullptr});
  const api::EventPtr call = std::move(envelopes.events.front());
  try {
    api::event_cast<TimerCall>(call)->run();
    return {.handled = 1};
  } catch (...) {
    reportException("a timer's function");
    return {.failed = 1};
  }
}

Outcome Delivery::callHandler(api::EventBatch events) noexcept {
  if (takesBatches_) return callWithBatch(events);
  api::EventPtr& event = events.front();
  return isQuestion(*event) ? callWithQuestion(std::move(event)) : callPlainly(std::move(event));
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the question is let go of when the call ends
Outcome Delivery::callWithQuestion(api::EventPtr question) noexcept {
  try {
    handler_->handleEvent(question);
    return {.handled = 1};
  } catch (...) {
    reportFailure(question.get());
    return {.failed = 1};
  }
}

Outcome Delivery::callWithRequests(Envelopes envelopes, HandlerCall& call) noexcept {
  const bool keeps = keeping_.isWanted();
  if (!takesBatches_ && !keeps && !call.isTracked)
    return callInRequest(std::move(envelopes.events.front()), *envelopes.contexts.front().request);
  const auto watched = keeps ? keeping_.prepare(envelopes) : std::weak_ptr<api::QueueElementIF>();
  if (call.isTracked) call.event = envelopes.events.front();  // that may have replaced the pointer
  const RequestRef request = call.noteRequests(envelopes);
  const RunningScope scope({.request = request.get(), .watchesSends = true});
  const Outcome outcome = callHandler(envelopes.events);
  std::ranges::fill(envelopes.events, nullptr);
  if (keeps) keeping_.conclude(watched, call.hasPassedOn());
  return outcome;
}

void Delivery::finishWork() noexcept {
  try {
    handler_->finishWork();
  } catch (...) {
    executor_.handlerThrew();
    log_.error("finishWork threw ", describeCurrentException());
    stage_.host().noteFailure();
  }
}

void Delivery::failAsker(api::QueueElementIF* event) noexcept {
  if (auto* question = dynamic_cast<RequestEvent*>(event))
    question->fail("stage " + log_.name() + " threw " + describeCurrentException());
}

void Delivery::reportFailure(api::QueueElementIF* event) noexcept {
  reportException("the handler");
  failAsker(event);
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

  const bool crashes = stage_.crashesOnException();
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
