// Taking events, and the life cycle of the queue.
#include <sandstorm/core/stage/EventQueue.h>

#include <climits>

namespace seda::sandstorm::core {

EventQueue::EventQueue(Options options)
    : consumer_(options.consumer),
      stage_(options.stage),
      fibers_(options.mostSuspended ? std::make_unique<FiberTable>(*options.mostSuspended) : nullptr),
      traces_(options.entrance.tracer != nullptr),
      heeded_(options.ordersByKey ? UINT8_MAX : kAllButKey),
      mailbox_(options.threshold, options.capacity),
      entrance_(options.entrance),
      options_(std::move(options)),
      alarmArmed_(consumer_ != nullptr && options_.threshold < 0) {
  mailbox_.setPreconditions(options_.entrance.maxInFlight, options_.ordersByKey);
  threshold_.set(options_.threshold);
  hasCapacity_.set(options_.capacity.isSet());
  updateQuickPath();
}

EventQueue* EventQueue::of(api::SinkIF& sink) {
  return typeid(sink) == typeid(EventQueue) ? static_cast<EventQueue*>(dynamic_cast<void*>(&sink)) : nullptr;
}

EventQueue::Change::~Change() {
  EventQueue& queue = queue_;
  if (!queue.line_.empty()) {
    const std::uint64_t accepted = queue.mailbox_.accepted();
    queue.phase_ < Phase::Closed ? queue.line_.serve(queue.mailbox_, woken) : queue.line_.dismissAll(woken);
    if (queue.mailbox_.accepted() != accepted) queue.dispatcher_.askSorter();
  }
  queue.updateReplies();
  WaitList::Wakeup takers;
  if (!queue.mailbox_.empty() || queue.phase_ >= Phase::Closed) queue.takers_.notify(takers);
  const bool alarm = queue.mailbox_.size() >= kAlarmingSize && std::exchange(queue.alarmArmed_, false);
  const bool ticket = queue.phase_ != Phase::Finished && queue.dispatcher_.takeTicket(queue.mailbox_);
  queue.updateQuickPath();
  if (queue.mailbox_.nextExpiry() < queue.expiryAlarm_) queue.watchExpiry();

  // Whoever receives an event may destroy a FiniteQueue, so the queue is not touched after this.
  QueueConsumer* const consumer = queue.consumer_;
  queue.lock_.unlock();
  if (alarm) consumer->backlogIsAlarming();
  if (ticket) consumer->turnDue();
  for (const WaiterPtr& waiter : woken) waiter->wake();
}

void EventQueue::serveAndUnlock() { const Change change(*this, std::adopt_lock); }

void EventQueue::updateQuickPath() {
  pauseLimit_.set(static_cast<std::uint32_t>(std::min<std::size_t>(mailbox_.capacity().events, UINT32_MAX)));
  hasWaiters_ = !line_.empty();
  sorted_.set(dispatcher_.isSorted());
  overCapacity_.set(mailbox_.isOverCapacity());
  congested_.set(line_.hasSources() || !mailbox_.hasRoomForSources(kNoLimit));
  const bool plain = phase_ == Phase::Open && !hasPredicate_ && !dispatcher_.isSorted() &&
                     !line_.hasThreads() && !line_.hasPromised() && !takers_.occupied() &&
                     !mailbox_.awaitsReplies();
  honoursPasses_ = plain && asks_ && line_.empty() && !entrance_.beginsRequests();
  inRequestLimit_ = !plain || asks_ || entrance_.limitsInFlight() ? 0
                    : alarmArmed_                                 ? kAlarmingSize - 1
                                                                  : mailbox_.threshold();
  quickLimit_ = entrance_.beginsRequests() ? 0 : inRequestLimit_;
}

std::vector<api::EventPtr> EventQueue::dequeueAtLeast(int least, int most, int timeoutMillis) {
  Batch batch;
  std::optional<TimePoint> deadline;
  while (most > 0) {
    {
      const Change change(*this);
      if (starvesSorter_ && dispatcher_.isSorted()) break;
      if (const std::size_t count = std::min(mailbox_.waiting(), static_cast<std::size_t>(most));
          std::cmp_greater_equal(count, least)) {
        mailbox_.take(batch, count);
        if (dispatcher_.isSorted()) {
          setHeldBySorter(heldBySorter_ + count, declined_);
        } else {
          mailbox_.countHandled(count);
        }
        break;
      }
      if (timeoutMillis == 0 || phase_ >= Phase::Closed) break;
    }
    if (!deadline) deadline = deadlineAfter(timeoutMillis);
    if (Clock::now() >= *deadline) break;
    if (VirtualTime* time = VirtualTime::current) {
      time->wait(*deadline, *deadline, consumer_);
      continue;
    }
    // A Change wakes every taker, so two that each want more than there is must not make one.
    std::unique_lock lock(lock_);
    while (std::cmp_less(mailbox_.waiting(), least) && phase_ < Phase::Closed && Clock::now() < *deadline) {
      quickLimit_ = inRequestLimit_ = 0;
      honoursPasses_ = false;
      takers_.wait(lock, *deadline);
    }
  }
  return batch.pack();
}

api::EventPtr EventQueue::blocking_dequeue(int timeoutMillis) {
  if (const std::lock_guard lock(lock_); consumer_ == nullptr && !hasWaiters_ && !congested_.get()) {
    if (api::EventPtr event = mailbox_.takeFirstIfPlain()) {
      mailbox_.countHandled(1);
      return event;
    }
  }
  std::vector<api::EventPtr> events = blocking_dequeue(timeoutMillis, 1);
  return events.empty() ? nullptr : std::move(events.front());
}

std::vector<api::EventPtr> EventQueue::blocking_dequeue_all(int timeoutMillis) {
  return blocking_dequeue(timeoutMillis, INT_MAX);
}

void EventQueue::passTicketOn() noexcept {
  if (consumer_->tryToRunNext()) return;
  const auto alive = owner_.lock();
  consumer_->turnDue();
}

void EventQueue::putBack(Envelopes unbegun) {
  const Change change(*this);
  mailbox_.putBack(unbegun);
  // Senders have used the room that these events had left, and each such turn could add to the excess.
  const std::size_t limit = std::min<std::size_t>(mailbox_.threshold(), mailbox_.unshrunkEvents());
  if (mailbox_.size() > limit) dispatcher_.lowerBatchLimit(std::max<std::size_t>(limit, 1));
  dispatcher_.askSorter();
}

void EventQueue::setHeldBySorter(std::size_t held, std::size_t declined) {
  heldBySorter_ = held;
  declined_ = std::min(declined, held);
  mailbox_.setHeldOutside(held - declined_);  // a sorter that declines may be waiting for more
}

void EventQueue::sorterReleased(std::size_t count) {
  const Change change(*this);
  const std::size_t held = heldBySorter_ - std::min(heldBySorter_, count);
  setHeldBySorter(held, count == 0 && dispatcher_.running() == 1 ? held : declined_);
}

bool EventQueue::setPaused(bool paused) {
  const std::lock_guard lock(lock_);
  if (traces_ && paused != dispatcher_.isPaused()) {
    const TimePoint now = Clock::now();
    if (!paused) timePaused_ += now - pausedSince_;
    pausedSince_ = paused ? now : kNever;
  }
  dispatcher_.setPaused(paused);
  updateReplies();
  if (fibers_) {
    fibers_->setPaused(paused);
    updateFibers();
  }
  updateInterrupted();
  return phase_ != Phase::Finished && dispatcher_.takeTicket(mailbox_);
}

void EventQueue::updateInterrupted() {
  consumer_->interrupted.store(dispatcher_.interruptsTurns() || isHalted(), std::memory_order_relaxed);
}

Nanos EventQueue::timePaused() const {
  const TimePoint now = Clock::now();
  const std::lock_guard lock(lock_);
  return timePaused_ + (now - std::min(now, pausedSince_));
}

bool EventQueue::holdsSignal() const {
  const std::lock_guard lock(lock_);
  return urgency_.use_count() > 1;
}

void EventQueue::narrowSampleGap(int widest, int gap) {
  const std::lock_guard lock(lock_);
  mailbox_.narrowSampleGap(widest, gap);
}

std::uint32_t EventQueue::exchangePasses(std::uint32_t passes, std::uint32_t below) {
  const std::lock_guard lock(lock_);
  passLimit_ = std::min({below, mailbox_.threshold(), std::uint32_t{kAlarmingSize - 1}});
  return std::exchange(passes_, passes);
}

void EventQueue::withholdPasses() {
  const std::lock_guard lock(lock_);
  passLimit_ = 0;
}

void EventQueue::seal() {
  Change change(*this);
  phase_ = std::max(phase_, Phase::Sealed);
  inStop_ = true;
  liftMaxInFlight();
  line_.dismissAll(change.woken);
}

void EventQueue::close() {
  {
    const Change change(*this);
    phase_ = std::max(phase_, Phase::Closed);
    liftMaxInFlight();
  }
  setEnqueuePredicate(nullptr);
}

void EventQueue::halt() {
  const Change change(*this);
  halted_ = consumer_->interrupted = true;
  dispatcher_.setConcurrency(0);
}

void EventQueue::discardAll() {
  Batch dropped;
  Batch replies;
  {
    const Change change(*this);
    mailbox_.makeAllReady();
    mailbox_.take(dropped, mailbox_.waiting());
    mailbox_.takeReplies(replies, mailbox_.replies());
    mailbox_.countDiscarded(dropped.events.size() + replies.events.size());
    if (dispatcher_.running() == 0) {
      mailbox_.countDiscarded(heldBySorter_);
      setHeldBySorter(0, 0);
    }
  }
  for (Batch* batch : {&dropped, &replies}) batch->envelopes().markReceipts(Receipt::Fate::Discarded);
}

bool EventQueue::finishIfIdle() {
  const std::lock_guard lock(lock_);
  if (phase_ < Phase::Closed || !dispatcher_.isIdle(mailbox_)) return false;
  if (fibers_ && fibers_->size() > 0 && dispatcher_.concurrency() > 0) return false;
  phase_ = Phase::Finished;
  dispatcher_.setConcurrency(0);
  return true;
}

EventQueue::Snapshot EventQueue::snapshot() const {
  const std::lock_guard lock(lock_);
  return {.counts = mailbox_.counts(),
          .departures = mailbox_.departures(),
          .capacity = mailbox_.capacity().events,
          .capacitiesFilled = mailbox_.capacitiesFilled(),
          .waiting = mailbox_.waiting() + mailbox_.replies(),
          .unready = mailbox_.unready(),
          .inFlight = mailbox_.inFlight(),
          .suspended = fibers_ ? fibers_->size() : 0,
          .steps = fibers_ ? fibers_->steps() : 0,
          .heldBySorter = heldBySorter_,
          .declined = declined_,
          .keptOutByStop = keptOutByStop_,
          .running = dispatcher_.running(),
          .concurrency = dispatcher_.concurrency(),
          .idle = dispatcher_.isIdle(mailbox_),
          .paused = dispatcher_.isPaused(),
          .full = dispatcher_.isFull(),
          .held = dispatcher_.isHeld()};
}

}  // namespace seda::sandstorm::core
