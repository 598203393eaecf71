// The waits of a coroutine handler's calls. Their table shares the queue's lock, so a reply schedules its
// asker's stage just as an event would.
#include <sandstorm/core/exec/AlarmClock.h>
#include <sandstorm/core/stage/EventQueue.h>

namespace seda::sandstorm::core {
namespace {

/// So that the lock is never held for long.
constexpr std::size_t kMostWaitsEndedAtOnce = 1024;

constexpr std::chrono::seconds kLongestStall{2};
constexpr std::size_t kMostLetThrough = 2048;

}  // namespace

void EventQueue::updateFibers() {
  dispatcher_.setResumptionsDue(fibers_->ready() > 0);
  if (const bool full = fibers_->room() == 0; full != dispatcher_.isFull()) {
    dispatcher_.setFull(full);
    updateInterrupted();
    if (full && !watchesForStall_) watchForStall();
  }
}

/// The calls may be waiting for an event that is itself in the queue, as the clients of a long poll do.
void EventQueue::watchForStall() {
  watchesForStall_ = true;
  options_.clock->set(Clock::now() + kLongestStall,
                      [this, owner = owner_, ended = fibers_->ended()](bool due) {
                        const auto alive = owner.lock();
                        if (!alive || !due) return;
                        bool stalls = false;
                        {
                          const Change change(*this);
                          watchesForStall_ = false;
                          stalls = dispatcher_.isFull() && !dispatcher_.isPaused() &&
                                   fibers_->ended() == ended && !mailbox_.empty();
                          if (stalls) fibers_->stretch(std::min(mailbox_.waiting(), kMostLetThrough));
                          updateFibers();
                          if (dispatcher_.isFull()) watchForStall();
                        }
                        if (stalls) consumer_->suspendedCallsStall();
                      });
}

/// The alarm is only ever moved to be earlier, so that timeouts which never pass cost none.
void EventQueue::watchWaits() {
  if (waitAlarm_.first != kNever) options_.waitClock->cancel(waitAlarm_);
  const auto ring = [this, owner = owner_](bool due) {
    const auto alive = owner.lock();
    if (!alive || !due) return;
    const TimePoint now = Clock::now();
    for (bool more = true; more;) {
      const Change change(*this);
      more = fibers_->endDueWaits(now, kMostWaitsEndedAtOnce) == kMostWaitsEndedAtOnce;
      updateFibers();
      if (!more) watchWaits();
    }
  };
  const TimePoint next = fibers_->nextDeadline();
  waitAlarm_ = {kNever, 0};
  if (next != kNever) waitAlarm_ = options_.waitClock->set(next, ring).value_or(waitAlarm_);
}

bool EventQueue::beginWait(Suspension& wait) noexcept {
  const std::lock_guard lock(lock_);
  if (!fibers_->beginWait(wait)) return false;
  if (fibers_->nextDeadline() < waitAlarm_.first) watchWaits();
  return true;
}

void EventQueue::endWait(Suspension& wait) noexcept {
  std::unique_lock lock(lock_);
  fibers_->endWait(wait);
  updateFibers();
  if (!dispatcher_.takeTicket(mailbox_)) return;
  lock.unlock();
  passTicketOn();
}

Suspension* EventQueue::takeEndedWaits() noexcept {
  const std::lock_guard lock(lock_);
  Suspension* const first = fibers_->takeReady();
  updateFibers();
  return first;
}

// The caller's turn looks for a ticket when it ends, so these two need not.

void EventQueue::endStep(Fiber& fiber) noexcept {
  const std::lock_guard lock(lock_);
  fibers_->endStep(fiber);
  updateFibers();
}

void EventQueue::removeFiber(std::uint32_t weight) noexcept {
  const std::lock_guard lock(lock_);
  fibers_->remove(weight);
  updateFibers();
}

bool EventQueue::stopWaits() noexcept {
  const std::lock_guard lock(lock_);
  fibers_->stop();
  return !fibers_->hasWaits();
}

void EventQueue::countAfterTurns(Outcome outcome) {
  const std::lock_guard lock(lock_);
  count(outcome);
}

}  // namespace seda::sandstorm::core
