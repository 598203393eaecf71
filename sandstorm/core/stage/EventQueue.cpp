// The queue's consuming side and its life cycle. EventQueueAdmission.cpp has the sending side.
#include <sandstorm/core/queue/Receipts.h>
#include <sandstorm/core/stage/EventQueue.h>

#include <climits>

namespace seda::sandstorm::core {

EventQueue::EventQueue(Options options)
    : consumer_(options.consumer),
      options_(std::move(options)),
      alarmArmed_(consumer_ != nullptr && options_.threshold < 0) {
  updateQuickLimit();
}

void EventQueue::updateQuickLimit() {
  if (phase_ != Phase::Open || hasPredicate_ || sorted_) {
    quickLimit_ = 0;
  } else if (options_.threshold >= 0) {
    quickLimit_ = static_cast<std::uint32_t>(options_.threshold);
  } else {
    quickLimit_ = alarmArmed_ ? kAlarmingSize - 1 : INT_MAX;
  }
}

void EventQueue::wait(WaitList& list, std::unique_lock<SpinLock>& lock, TimePoint deadline,
                      TimePoint lookAgain) {
  lookAgain = std::min(lookAgain, deadline);
  VirtualTime* time = VirtualTime::current;
  if (time == nullptr) return list.wait(lock, lookAgain);
  lock.unlock();
  time->wait(lookAgain, deadline, consumer_);
  lock.lock();
}

bool EventQueue::awaitEvents(std::unique_lock<SpinLock>& lock, int timeoutMillis) {
  if (!buffer_.empty() || timeoutMillis == 0) return !buffer_.empty();
  const TimePoint deadline = deadlineAfter(timeoutMillis);
  while (buffer_.empty() && phase_ < Phase::Closed && Clock::now() < deadline) wait(takers_, lock, deadline);
  return !buffer_.empty();
}

void EventQueue::noteWithdrawn(std::size_t count, WaitList::Wakeup& wakeup) {
  size_ -= count;
  if (holdsSample_) meterDepartures();
  if (sorted_) {
    lent_ += count;
  } else {
    counts_.handled += count;
  }
  senders_.notify(wakeup);
}

api::EventPtr EventQueue::blocking_dequeue(int timeoutMillis) {
  WaitList::Wakeup wakeup;
  std::unique_lock lock(lock_);
  if (!awaitEvents(lock, timeoutMillis)) return nullptr;
  api::EventPtr event = buffer_.pop();
  noteWithdrawn(1, wakeup);
  return event;
}

std::vector<api::EventPtr> EventQueue::blocking_dequeue(int timeoutMillis, int most) {
  std::vector<api::EventPtr> events;
  WaitList::Wakeup wakeup;
  std::unique_lock lock(lock_);
  if (most > 0 && awaitEvents(lock, timeoutMillis)) {
    buffer_.take(events, std::min(buffer_.size(), static_cast<std::size_t>(most)));
    noteWithdrawn(events.size(), wakeup);
  }
  return events;
}

std::vector<api::EventPtr> EventQueue::blocking_dequeue_all(int timeoutMillis) {
  return blocking_dequeue(timeoutMillis, INT_MAX);
}

template <class Change>
void EventQueue::changeAndSchedule(Change change) {
  std::unique_lock lock(lock_);
  if (phase_ == Phase::Finished) return;
  change();
  if (!takeTicket()) return;
  lock.unlock();
  consumer_->turnDue();
}

void EventQueue::setConcurrency(int limit) {
  changeAndSchedule([&] { concurrency_ = limit; });
}

void EventQueue::adjustConcurrency(int limit) {
  changeAndSchedule([&] { concurrency_ = concurrency_ > 0 ? limit : 0; });
}

int EventQueue::takeMostRunning() {
  const std::lock_guard lock(lock_);
  // A stage that runs one turn at a time is between two of them while its ticket is out.
  const int now = concurrency_ == 1 && ticketOut_ ? 1 : running_;
  return std::max(std::exchange(mostRunning_, running_), now);
}

void EventQueue::setBatchLimit(std::size_t limit) {
  const std::lock_guard lock(lock_);
  batchLimit_ = static_cast<std::uint32_t>(std::min<std::size_t>(limit, UINT32_MAX));
}

void EventQueue::setSorted(bool sorted) {
  changeAndSchedule([&] {
    sorted_ = poked_ = sorted;
    updateQuickLimit();
  });
}

void EventQueue::poke() {
  changeAndSchedule([&] { poked_ = sorted_; });
}

bool EventQueue::endSortedTurn(Outcome outcome, Epoch epoch) {
  {
    const std::lock_guard lock(lock_);
    const std::size_t released = outcome.handled + outcome.failed + outcome.discarded;
    lent_ -= std::min(lent_, released);
    if (running_ == 1) withheld_ = released == 0 ? lent_ : std::min(withheld_, lent_);
  }
  return endTurn(outcome, epoch);
}

bool EventQueue::hasLingeringTurn() {
  const std::lock_guard lock(lock_);
  if (lingering_ > 0) return true;
  ++epoch_;
  lingering_ = running_;
  return false;
}

void EventQueue::meterDepartures() { holdsSample_ = meter_->eventsLeft(counts_.accepted - buffer_.size()); }

void EventQueue::narrowSampleGap(int widest, int gap) {
  const std::lock_guard lock(lock_);
  if (sampleGap() > widest) nextSample_ = static_cast<std::uint16_t>(counts_.accepted + gap);
}

void EventQueue::seal() {
  WaitList::Wakeup wakeup;
  const std::lock_guard lock(lock_);
  phase_ = std::max(phase_, Phase::Sealed);
  inStop_ = true;
  updateQuickLimit();
  senders_.notify(wakeup);
}

void EventQueue::close() {
  {
    WaitList::Wakeup wakeSenders;
    WaitList::Wakeup wakeTakers;
    const std::lock_guard lock(lock_);
    phase_ = std::max(phase_, Phase::Closed);
    updateQuickLimit();
    senders_.notify(wakeSenders);
    takers_.notify(wakeTakers);
  }
  setEnqueuePredicate(nullptr);
}

void EventQueue::discardAll() {
  EventBuffer dropped;
  const std::lock_guard lock(lock_);
  std::swap(dropped, buffer_);
  Receipts::markAll(dropped.waiting(), Receipt::Fate::Discarded);
  size_ -= dropped.size();
  counts_.discarded += dropped.size() + (running_ == 0 ? std::exchange(lent_, 0) : 0);
}

bool EventQueue::finishIfIdle() {
  const std::lock_guard lock(lock_);
  if (phase_ < Phase::Closed || running_ > 0 || ticketOut_) return false;
  phase_ = Phase::Finished;
  concurrency_ = 0;
  return true;
}

EventQueue::Snapshot EventQueue::snapshot() const {
  const std::lock_guard lock(lock_);
  return {.counts = counts_,
          .waiting = buffer_.size(),
          .lent = lent_,
          .withheld = std::min(withheld_, lent_),
          .running = running_,
          .concurrency = concurrency_,
          .idle = running_ == 0 && !ticketOut_};
}

}  // namespace seda::sandstorm::core
