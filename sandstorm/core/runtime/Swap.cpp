#include <sandstorm/core/base/Threads.h>
#include <sandstorm/core/runtime/Swap.h>
#include <sandstorm/core/stage/StageTimers.h>

namespace seda::sandstorm::core {
namespace {

/// For a stage that has the handler only for one call.
constexpr Millis kLongestLoan{100};

const TimerChain* chainOf(const EventContext& context, Tenure tenure) {
  const TimerChain* chain = context.notes ? context.notes->timerChain.get() : nullptr;
  return chain != nullptr && chain->tenure == tenure ? chain : nullptr;
}

}  // namespace

Swap::Swap(Parts parts) : parts_(std::move(parts)), class_(parts_.library.find(parts_.className)) {
  pollUntil(Clock::now() + kLongestLoan, [this] { return !stage_.borrower(); });
  requireUnlent();
}

Swap::~Swap() {
  if (isOnTrial_) {
    parts_.services.endSwap(stage_, false);
    dismiss(next_, last_);
  }
  stage_.resumeLending();
}

void Swap::requireUnlent() const {
  if (const auto borrower = stage_.borrower())
    throw std::runtime_error(*borrower + " keeps a pointer to the handler of stage " + stage_.getName() +
                             ", and would go on calling the old one; reload or restart instead");
}

template <class Call>
auto Swap::call(const char* name, StageScope::Step step, Call action) {
  try {
    const StageScope scope(stage_.host(), &stage_, step);
    return action();
  } catch (...) {
    throw std::runtime_error(name + (" threw " + describeCurrentException()));
  }
}

void Swap::attempt() {
  const StageHold::Patience patience = parts_.patience();
  patience.await(stage_, [&] {
    return tryToHold(patience) ? nullptr
                               : "its timers always have a function to call, which unlike an event cannot "
                                 "pass to another handler";
  });
  patience.await(stage_,
                 [this] { return stage_.stopLending() ? nullptr : "a pointer to its handler is kept"; });

  last_ = {.handler = stage_.handler(), .tenure = stage_.tenure(), .isInitialised = true};
  state_ = call("the old handler's saveState", StageScope::Step::Other,
                [this] { return last_.handler->saveState(); });
  noteAttachments(last_);
  startNext();
}

/// A timer's function is the old handler's code, and must keep its place among the events, which may cancel
/// it. So the stage runs on until none is pending. The timers are looked at first, as they feed the queues.
bool Swap::tryToHold(const StageHold::Patience& patience) {
  const Tenure tenure = stage_.tenure();
  const auto isPendingElsewhere = [&] {
    return stage_.host().timers()->delaySwap(tenure) || stage_.hasCallsAway();
  };
  if (isPendingElsewhere()) return false;
  hold_.emplace(parts_.stage).awaitRest(patience);
  if (visit_.emplace(stage_.group(), patience.deadline()).hasFailed())
    patience.giveUp(stage_, "another member of its exclusionGroup has not returned");

  bool isDelayed = isPendingElsewhere();
  stage_.queue().takeIf([&](const api::QueueElementIF& event, const EventContext& context) {
    const TimerChain* chain = chainOf(context, tenure);
    isDelayed |= chain != nullptr && chain->delaysSwap(event);
    return false;
  });
  if (!isDelayed) return true;
  visit_.reset();
  hold_.reset();
  return false;
}

void Swap::startNext() {
  next_.tenure = parts_.tenure;
  next_.handler = call("the new handler's constructor", StageScope::Step::Other, [this] {
    const OutsideStage asAtTheStart;
    return class_.createAs<api::EventHandlerIF>();
  });
  if (!next_.handler)
    throw std::runtime_error("class " + parts_.className + " is no longer an EventHandlerIF");
  if (traitsOf(*next_.handler) != traitsOf(*last_.handler))
    throw std::runtime_error(
        "only one of the two handlers is a CoroutineHandler, or single-threaded; a stage is "
        "made for one kind, so reload or restart instead");

  parts_.services.beginSwap(stage_);
  isOnTrial_ = true;
  stage_.setHandler(next_.handler, next_.tenure);
  call("the new handler's init", StageScope::Step::Init, [this] { stage_.initHandler(); });
  next_.isInitialised = true;
  call("the new handler's restoreState", StageScope::Step::Init,
       [this] { next_.handler->restoreState(state_); });

  // What the old handler has attached may point into it.
  noteAttachments(next_);
  if (next_.predicate == last_.predicate && last_.predicateIsOwn) next_.predicate = nullptr;
  if (next_.sorter == last_.sorter && last_.sorterIsOwn) next_.sorter = nullptr;
  if (last_.sorter && !next_.sorter && stage_.queue().ordersByKey())
    throw std::runtime_error(
        "the new handler sets no batch sorter, and the events that wait for one have no order by key; reload "
        "or restart instead");
}

Nanos Swap::commit() {
  isOnTrial_ = false;
  parts_.onCommit();
  parts_.services.endSwap(stage_, true);
  if (state_.empty()) {
    stage_.setHandler(last_.handler, last_.tenure);
    const StageScope scope(stage_);
    stage_.delivery().finishWork();
  }
  dismiss(last_, next_);
  greetNext();
  visit_.reset();
  const Nanos pause = hold_->length();
  hold_.reset();
  return pause;
}

/// It gets the signal once, and ahead of the backlog, since it may not be ready for events until then.
void Swap::greetNext() {
  const auto isGreeting = [](const api::QueueElementIF& event, const EventContext& /*context*/) {
    return api::event_cast<api::StagesInitializedSignal>(event) != nullptr;
  };
  dropWaiting(isGreeting);
  parts_.signals.triggerFor(next_.tenure, std::make_shared<api::StagesInitializedSignal>());
  if (Batch greeting = stage_.queue().takeIf(isGreeting); !greeting.events.empty())
    stage_.queue().putBack(greeting.envelopes());
}

/// They were meant for a handler that has gone, and count as handled.
void Swap::dropWaiting(const EnvelopeBuffer::Choice& isChosen) {
  const Batch dropped = stage_.queue().takeIf(isChosen);
  stage_.queue().countAfterTurns({.handled = static_cast<std::uint32_t>(dropped.events.size())});
}

void Swap::noteAttachments(Tenant& tenant) const {
  tenant.predicate = stage_.queue().getEnqueuePredicate();
  tenant.predicateIsOwn = stage_.queue().isPredicateOwn();
  tenant.sorter = stage_.getBatchSorter();
  tenant.sorterIsOwn = stage_.isSorterOwn();
}

void Swap::attach(const Tenant& tenant) {
  if (stage_.queue().getEnqueuePredicate() != tenant.predicate) {
    const StageScope scope(stage_.host(), tenant.predicateIsOwn ? &stage_ : nullptr);
    stage_.queue().setEnqueuePredicate(tenant.predicate);
  }
  if (stage_.getBatchSorter() != tenant.sorter) stage_.restoreSorter(tenant.sorter, tenant.sorterIsOwn);
}

void Swap::dismiss(Tenant& leaving, const Tenant& staying) noexcept {
  stage_.setHandler(leaving.handler, leaving.tenure);
  attach(staying);
  stage_.host().timers()->endTenure(leaving.tenure);
  parts_.profiler.endSeriesOf(leaving.tenure);
  try {
    if (leaving.isInitialised)
      call("destroy", StageScope::Step::Destroy, [&] { leaving.handler->destroy(); });
  } catch (const std::runtime_error& error) {
    stage_.log().error(error.what());
    stage_.host().noteFailure();
  }
  attach(staying);  // destroy() may have removed them
  parts_.signals.endTenure(leaving.tenure);

  // Or the handler that stays would set such a heartbeat again, beside its own.
  dropWaiting([&](const api::QueueElementIF& event, const EventContext& context) {
    const TimerChain* chain = chainOf(context, leaving.tenure);
    return chain != nullptr && !chain->outlivesSwap(event);
  });

  stage_.setHandler(staying.handler, staying.tenure);
  const StageScope scope(stage_.host(), &stage_, StageScope::Step::Destroy);
  stage_.resumeLending();
  leaving = {};
}

}  // namespace seda::sandstorm::core
