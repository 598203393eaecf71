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
  if (!isOnTrial_) return;
  parts_.services.endSwap(stage_, false);
  dismiss(next_, last_);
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
  hold_.emplace(parts_.stage).awaitRest(patience);
  if (visit_.emplace(stage_.group(), patience.deadline()).hasFailed())
    patience.giveUp(stage_, "another member of its exclusionGroup has not returned");
  awaitFunctions(patience);
  patience.await(stage_, [this] { return stage_.borrower() ? "a pointer to its handler is kept" : nullptr; });

  last_ = {.handler = stage_.handler(), .tenure = stage_.tenure(), .isInitialised = true};
  state_ = call("the old handler's saveState", StageScope::Step::Other,
                [this] { return last_.handler->saveState(); });
  noteAttachments(last_);
  startNext();
}

/// They are the old handler's code, and may hold events. The timers are looked at first, as they feed the
/// queue.
void Swap::awaitFunctions(const StageHold::Patience& patience) {
  const StageTimers& timers = *stage_.host().timers();
  const Tenure tenure = stage_.tenure();
  constexpr const char* kHindrance = "a function that it has given to a timer is yet to be called";
  patience.await(stage_, [&] {
    const bool isPending = timers.hasCall(tenure, TimePoint());
    if (isPending && timers.hasCall(tenure, patience.deadline())) patience.giveUp(stage_, kHindrance);
    Batch due = stage_.queue().takeIf([&](const api::QueueElementIF& event, const EventContext& context) {
      const TimerChain* chain = chainOf(context, tenure);
      return chain != nullptr && TimerCall::is(event) &&
             (chain->roleOf(event) != TimerRole::Heartbeat || !(chain->background || chain->isLong()));
    });
    stage_.queue().countAfterTurns(stage_.delivery().callFunctions(due));
    return isPending || !due.events.empty() ? kHindrance : nullptr;
  });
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
        "only one of the two handlers is a CoroutineHandler, or single-threaded; a stage is " +
        std::string("made for one kind, so reload or restart instead"));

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
  parts_.signals.triggerFor(next_.tenure, std::make_shared<api::StagesInitializedSignal>());
  visit_.reset();
  const Nanos pause = hold_->length();
  hold_.reset();
  return pause;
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
  const Batch stale =
      stage_.queue().takeIf([&](const api::QueueElementIF& event, const EventContext& context) {
        const TimerChain* chain = chainOf(context, leaving.tenure);
        return chain != nullptr && !chain->outlivesSwap(event);
      });
  stage_.queue().countAfterTurns({.handled = static_cast<std::uint32_t>(stale.events.size())});

  stage_.setHandler(staying.handler, staying.tenure);
  const StageScope scope(stage_.host(), &stage_, StageScope::Step::Destroy);
  leaving = {};
}

}  // namespace seda::sandstorm::core
