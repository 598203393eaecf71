#include <sandstorm/api/SignalIF.h>
#include <sandstorm/core/stage/Stage.h>
#include <sandstorm/core/stage/TimerCall.h>
#include <sandstorm/core/stage/TimerChain.h>

namespace seda::sandstorm::core {

namespace {

/// A first timer with a delay below this is more likely to be a step of some work than an idle timeout.
constexpr std::chrono::seconds kShortDelay{1};

/// A timer that is set after a refusal with a delay above this is not the retry.
constexpr std::chrono::seconds kLongestRetry{10};

/// A chain that has gone on for longer is a heartbeat, whatever began it.
constexpr int kMostDoubtfulRounds = 10;

bool isAccepted(api::QueueElementIF& event) {
  return hintsOf(event).sentToAnother.load(std::memory_order_relaxed);
}

/// Connections arrive as events and signals are events, but holding one is no sign of unfinished work.
bool couldBeWork(const api::QueueElementIF& event) {
  return api::event_cast<api::SinkIF>(event) == nullptr && api::event_cast<api::SignalIF>(event) == nullptr;
}

const TimerChain* findParent(const HandlerCall& call, const api::QueueElementIF& event, bool accepted) {
  const TimerChain* ofSameType = nullptr;
  for (const EventContext& context : call.contexts) {
    const TimerChain* chain = context.notes ? context.notes->timerChain.get() : nullptr;
    if (chain == nullptr || *chain->type != TimerCall::typeOf(event)) continue;
    if (chain->address == &event) return chain;
    ofSameType = chain;
  }
  return accepted ? nullptr : ofSameType;
}

}  // namespace

std::shared_ptr<const TimerChain> TimerChain::forCaller(api::QueueElementIF& event, Nanos delay) {
  const auto chain = api::makeEvent<TimerChain>();
  const HandlerCall* call = StageScope::currentCall();
  const bool accepted = isAccepted(event);
  if (const TimerChain* parent = call != nullptr ? findParent(*call, event, accepted) : nullptr) {
    *chain = *parent;
    chain->holdsAccepted &= accepted;
    chain->rounds = std::min(parent->rounds, kMostDoubtfulRounds) + 1;
    chain->backsOff = delay > parent->delay + parent->delay / 4;
  } else {
    Stage* stage = StageScope::currentStage();
    if (stage != nullptr) chain->stage = stage->weak_from_this();
    if (StageScope::isInTurn()) stage->delivery().trackEvents();
    chain->background = !StageScope::isInTurn() || (call != nullptr && call->isForSignal());
    chain->holdsAccepted = accepted && StageScope::currentStep() != StageScope::Step::Init;
    if (call != nullptr && call->isTracked) chain->cause = call->event;
    if (call != nullptr && running.watchesSends) chain->causePassedOn = call->passedOn();
    const api::EventPtr cause = chain->cause ? chain->cause->lock() : nullptr;
    if (cause && !(isAccepted(*cause) && couldBeWork(*cause))) chain->cause->reset();
  }
  chain->tenure = Tenure::current();
  chain->address = &event;
  chain->type = &TimerCall::typeOf(event);
  chain->delay = delay;
  chain->afterRefusal = StageScope::wasRefused();
  return chain;
}

std::shared_ptr<const TimerChain> TimerChain::forHeartbeat(const api::QueueElementIF& event) {
  const auto chain = api::makeEvent<TimerChain>();
  if (Stage* stage = StageScope::currentStage()) chain->stage = stage->weak_from_this();
  chain->address = &event;
  chain->type = &TimerCall::typeOf(event);
  chain->tenure = Tenure::current();
  chain->background = true;
  return chain;
}

bool TimerChain::servesRequest(const api::QueueElementIF& event, bool toOwnStage, bool beforeDeadline) const {
  const TimerRole role = roleOf(event);
  if (role == TimerRole::Work) return true;
  if (rounds == 0) return !toOwnStage || delay < kShortDelay || beforeDeadline;
  const bool holdsCause = cause && !cause->expired() && causePassedOn && !*causePassedOn;
  return role == TimerRole::Doubtful && (backsOff || holdsCause);
}

bool TimerChain::outlivesSwap(const api::QueueElementIF& event) const {
  return !TimerCall::is(event) && (!background || roleOf(event) == TimerRole::Work);
}

bool TimerChain::delaysSwap(const api::QueueElementIF& event) const {
  return TimerCall::is(event) && roleOf(event) != TimerRole::Heartbeat;
}

bool TimerChain::isLong() const { return rounds >= kMostDoubtfulRounds; }

TimerRole TimerChain::roleOf(const api::QueueElementIF& event) const {
  if (holdsAccepted && couldBeWork(event)) return TimerRole::Work;
  if (background) return TimerRole::Heartbeat;
  if (afterRefusal && delay <= kLongestRetry) return TimerRole::Work;
  if (rounds == 0 && delay < kShortDelay) return TimerRole::Doubtful;
  // While the event that began the chain exists, the timer's own event may well be what holds it.
  const bool mayHoldCause = !cause || !cause->expired();
  return !isLong() && (backsOff || mayHoldCause) ? TimerRole::Doubtful : TimerRole::Heartbeat;
}

}  // namespace seda::sandstorm::core
