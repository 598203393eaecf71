// Places under `maxInFlight`. What gives one back must get past whatever waits for it: in the stage that has
// the limit, and in each that is paused for that stage.
#include <sandstorm/core/stage/BackPressure.h>
#include <sandstorm/core/stage/EventQueue.h>

namespace seda::sandstorm::core {

/// If no place comes free, the events that wait for one must still reach handleExpired().
void EventQueue::watchExpiry() {
  expiryAlarm_ = mailbox_.nextExpiry();
  options_.clock->set(expiryAlarm_, [this, owner = owner_](bool due) {
    const auto alive = owner.lock();
    if (!alive || !due) return;
    const Change change(*this);
    expiryAlarm_ = kNever;
    mailbox_.releaseExpired(Clock::now());
    dispatcher_.askSorter();
  });
}

void EventQueue::givePlaceBack() {
  const Change change(*this);
  mailbox_.givePlaceBack();
  dispatcher_.askSorter();
}

/// What still has the places may never finish, and what has been accepted is to be handled.
void EventQueue::liftMaxInFlight() {
  if (mailbox_.awaitingPlace() > 0) dispatcher_.askSorter();
  mailbox_.setMaxInFlight(INT_MAX);
  if (!fibers_) return;
  fibers_->setBound(kNoLimit);
  updateFibers();
}

bool EventQueue::letsRepliesPass() const {
  return mailbox_.awaitingPlace() > 0 && mailbox_.waiting() < kMostPassing && !closedToCaller();
}

bool EventQueue::awaitsReplies() const {
  if (!limitsInFlight() && (running.request == nullptr || !running.request->hasAnyPlace())) return false;
  const std::lock_guard lock(lock_);
  return letsRepliesPass() || mailbox_.admitsReply(running.request);
}

bool EventQueue::passesLimits(Outgoing& outgoing) const {
  if (outgoing.areAwaited && letsRepliesPass()) return true;
  if (!mailbox_.awaitsReplies() || closedToCaller()) return false;
  const std::span<const EventContext> contexts = outgoing.envelopes().contexts;
  return contexts.size() == outgoing.size() &&
         std::ranges::all_of(contexts,
                             [this](const EventContext& each) { return mailbox_.admitsReply(each); });
}

/// A sorter chooses the order itself, so its stage has no lane for replies.
void EventQueue::setAwaited(const AwaitedQueues& queues) {
  const std::lock_guard lock(lock_);
  if (!dispatcher_.isSorted() || mailbox_.awaitsReplies()) mailbox_.awaitReplies(queues);
  updateQuickPath();
}

void EventQueue::serveReplies() {
  Change change(*this);
  if (phase_ < Phase::Closed) line_.serveReplies(mailbox_, change.woken);
}

bool EventQueue::hasRoomForReplies() const {
  const std::lock_guard lock(lock_);
  return !dispatcher_.isSorted() && (mailbox_.replyLane() == nullptr || !mailbox_.replyLane()->isFull());
}

void EventQueue::updateReplies() {
  if (mailbox_.replyLane() == nullptr) return;
  mailbox_.collectReplies();
  const bool mustWait = isHalted() || (dispatcher_.isPaused() && !mailbox_.awaitsReplies());
  consumer_->repliesInterrupted.store(mustWait, std::memory_order_relaxed);
  dispatcher_.setRepliesDue(mailbox_.replies() > 0 && !mustWait);
}

void EventQueue::takeReplies(Batch& batch, std::size_t most) {
  {
    const Change change(*this);
    if (mailbox_.replies() == 0) return;
    const bool wasFull = mailbox_.replyLane()->isFull();
    mailbox_.takeReplies(batch, dispatcher_.share(mailbox_.replies(), most));
    if (!wasFull || mailbox_.replyLane()->isFull()) return;
  }
  serveReplies();
  waitGraph::reviewRoomForReplies(*options_.backPressure->node());
}

}  // namespace seda::sandstorm::core
