// The queue's sending side. An event gets in by one of three routes: pushQuickly(), for one event when only
// the threshold applies; offer(), under one hold of the lock, when there is no predicate; and otherwise
// reserve() then fill(), which is also what prepare and commit are.
#include <sandstorm/core/queue/Receipts.h>
#include <sandstorm/core/stage/EventQueue.h>

#include <climits>

namespace seda::sandstorm::core {
namespace {

/// A predicate may change its mind with no dequeue to tell of it, as a token bucket does.
constexpr std::chrono::microseconds kPredicateRetry{500};

void requireEvents(api::EventBatch events) {
  if (std::find(events.begin(), events.end(), nullptr) != events.end()) {
    throw api::BadQueueElementException("a null event cannot be enqueued; was it moved from?");
  }
}

}  // namespace

/// What has to be told after storing events. Declare it before the lock guard: it tells on destruction.
class EventQueue::Notices {
 public:
  explicit Notices(QueueConsumer* consumer) : consumer_(consumer) {}
  Notices(const Notices&) = delete;
  Notices& operator=(const Notices&) = delete;
  ~Notices() {
    if (tooLate) consumer_->committedTooLate();
    if (alarm) consumer_->backlogIsAlarming();
    if (ticket) consumer_->turnDue();
  }

  WaitList::Wakeup wakeup;

  bool tooLate = false;
  bool alarm = false;
  bool ticket = false;

 private:
  QueueConsumer* consumer_;
};

class EventQueue::Reservation final : public api::EnqueueKey::Reservation {
 public:
  explicit Reservation(EventQueue& queue) : owner_(queue.owner_.lock()), queue_(queue) {}
  ~Reservation() override {
    if (!events.empty()) queue_.release(events, true);
  }

  std::vector<api::EventPtr> events;

 private:
  std::shared_ptr<void> owner_;
  EventQueue& queue_;
};

bool EventQueue::closedToCaller() const {
  return phase_ >= Phase::Closed || (phase_ == Phase::Sealed && !consumer_->callerIsInsider());
}

EventQueue::Verdict EventQueue::checkRoom(std::size_t count) const {
  if (closedToCaller()) return Verdict::Closed;
  const auto limit = static_cast<std::size_t>(options_.threshold < 0 ? INT_MAX : options_.threshold);
  const bool fits = count == 0 || size_.get() + count <= limit;
  return fits ? Verdict::Admitted : Verdict::Full;
}

void EventQueue::meterArrivals(std::size_t count) {
  if (const Stage* sender = StageScope::currentStage(); sender != lastSender_) {
    meter_->senderChanged(counts_.accepted);
    lastSender_ = sender;
  }
  std::uint64_t position = counts_.accepted + sampleGap();
  for (; position < counts_.accepted + count; holdsSample_ = true)
    position += 1 + meter_->sampleArrived(position);
  nextSample_ = static_cast<std::uint16_t>(position);
}

/// The caller adds the events to size_ afterwards, unless they were reserved.
void EventQueue::store(api::EventBatch events, Notices& notices) {
  if (events.empty()) return;
  buffer_.append(events);
  if (metered_) meterArrivals(events.size());
  counts_.accepted += events.size();
  poked_ = sorted_;
  if (alarmArmed_ && buffer_.size() >= kAlarmingSize) {
    alarmArmed_ = false;
    notices.alarm = true;
    updateQuickLimit();
  }

  notices.ticket = takeTicket();
  takers_.notify(notices.wakeup);
}

/// It calls nothing, so its callers need no stack frame.
[[gnu::always_inline]] inline EventQueue::Push EventQueue::pushQuickly(api::EventPtr& event,
                                                                       bool mayRefuse) noexcept {
  if (!event || !lock_.try_lock()) [[unlikely]]
    return Push::Undecided;
  const std::lock_guard lock(lock_, std::adopt_lock);
  const std::uint32_t size = size_.get();
  if (size >= quickLimit_ || takers_.occupied() || !buffer_.hasCapacity() ||
      (metered_ && (lastSender_ != StageScope::currentStage() || sampleGap() == 0))) [[unlikely]] {
    if (!mayRefuse || size < static_cast<std::uint32_t>(options_.threshold)) return Push::Undecided;
    ++counts_.refused;
    return Push::Refused;
  }
  buffer_.pushWithinCapacity(std::move(event));
  ++counts_.accepted;
  size_.set(size + 1);
  if (ticketOut_ || running_ >= concurrency_) return Push::Done;
  ticketOut_ = true;
  return Push::DoneWithTicket;
}

EventQueue::Verdict EventQueue::offer(api::EventBatch events, bool countRefusal) {
  const Verdict verdict = admit(events, countRefusal);
  if (verdict == Verdict::Closed && inStop_) Receipts::markAll(events, Receipt::Fate::Discarded);
  return verdict;
}

inline EventQueue::Verdict EventQueue::admit(api::EventBatch events, bool countRefusal) {
  requireEvents(events);
  {
    Notices notices(consumer_);
    const std::lock_guard lock(lock_);
    if (!hasPredicate_) {
      const Verdict verdict = checkRoom(events.size());
      if (verdict == Verdict::Admitted) {
        store(events, notices);
        size_ += events.size();
      } else if (countRefusal) {
        counts_.refused += events.size();
      }
      return verdict;
    }
  }
  const Verdict verdict = reserve(events, countRefusal);
  return verdict != Verdict::Admitted || fill(events, false) ? verdict : Verdict::Closed;
}

EventQueue::Verdict EventQueue::reserve(api::EventBatch events, bool countRefusal) {
  std::unique_lock lock(lock_);
  Verdict verdict = checkRoom(events.size());
  if (verdict == Verdict::Admitted) {
    if (hasPredicate_) {
      lock.unlock();
      verdict = consultPredicate(events);
      if (verdict == Verdict::Admitted) return verdict;
      lock.lock();
    } else {
      size_ += events.size();
    }
  }
  if (verdict != Verdict::Admitted && countRefusal) counts_.refused += events.size();
  return verdict;
}

/// Reserves room one event at a time, so that a predicate which reads size() sees the batch grow.
EventQueue::Verdict EventQueue::consultPredicate(api::EventBatch events) {
  const std::lock_guard admission(admissionMutex_);
  const api::PredicatePtr predicate = predicate_;
  std::size_t reserved = 0;
  Verdict verdict = Verdict::Admitted;
  try {
    while (reserved < events.size() && verdict == Verdict::Admitted) {
      if (predicate && !predicate->accept(*events[reserved])) {
        verdict = Verdict::Vetoed;
        break;
      }
      const std::lock_guard lock(lock_);
      verdict = checkRoom(1);
      size_ += 1;
      ++reserved;
    }
    if (verdict == Verdict::Admitted && gate_ != nullptr && !gate_->admit(events)) verdict = Verdict::Vetoed;
  } catch (...) {
    release(events.first(reserved), false);
    throw;
  }
  if (verdict != Verdict::Admitted) release(events.first(reserved), false);
  return verdict;
}

/// Puts events into the room reserved for them. If it returns false, it has released that room.
bool EventQueue::fill(api::EventBatch events, bool evenIfClosed) {
  Notices notices(consumer_);
  const std::lock_guard lock(lock_);
  if (phase_ < Phase::Closed || (evenIfClosed && phase_ != Phase::Finished)) {
    store(events, notices);
    return true;
  }
  size_ -= events.size();
  if (evenIfClosed) {
    counts_.accepted += events.size();
    counts_.discarded += events.size();
    Receipts::markAll(events, Receipt::Fate::Discarded);
    notices.tooLate = true;
  } else {
    counts_.refused += events.size();
  }
  return false;
}

void EventQueue::release(api::EventBatch events, bool passedGate) noexcept {
  if (events.empty()) return;
  const std::lock_guard admission(admissionMutex_);
  if (passedGate && gate_ != nullptr) gate_->refund(events);
  for (const api::EventPtr& event : events) {
    if (predicate_) predicate_->refund(*event);
  }
  WaitList::Wakeup wakeup;
  const std::lock_guard lock(lock_);
  // Senders that a predicate has refused wait for the clock. If they woke each other, they would spin.
  if (checkRoom(1) == Verdict::Full) senders_.notify(wakeup);
  size_ -= events.size();
}

void EventQueue::refuse(Verdict verdict) const {
  if (verdict == Verdict::Closed) throw api::SinkClosedException(options_.description + " is closed");
  throw api::SinkFullException(options_.description +
                               (verdict == Verdict::Full
                                    ? " is full: its queueThreshold is " + std::to_string(options_.threshold)
                                    : " is full: its admission control refused the event"));
}

void EventQueue::enqueue(api::EventPtr&& event) {
  const Push push = pushQuickly(event, false);
  if (push == Push::Undecided) return enqueueSlowly(event);
  if (push == Push::DoneWithTicket) consumer_->turnDue();
}

[[gnu::noinline]] void EventQueue::enqueueSlowly(api::EventPtr& event) { enqueue_many({&event, 1}); }

bool EventQueue::enqueue_lossy(api::EventPtr&& event) {
  const Push push = pushQuickly(event, true);
  if (push == Push::Undecided) return enqueueLossySlowly(event);
  if (push == Push::DoneWithTicket) consumer_->turnDue();
  return push != Push::Refused;
}

[[gnu::noinline]] bool EventQueue::enqueueLossySlowly(api::EventPtr& event) {
  return offer({&event, 1}, true) == Verdict::Admitted;
}

bool EventQueue::blocking_enqueue(api::EventPtr&& event, int timeoutMillis) {
  if (const Push push = pushQuickly(event, false); push != Push::Undecided) {
    if (push == Push::DoneWithTicket) consumer_->turnDue();
    return true;
  }
  std::optional<TimePoint> deadline;
  while (true) {
    const Verdict verdict = offer({&event, 1}, false);
    if (verdict == Verdict::Admitted) return true;
    if (!deadline) deadline = deadlineAfter(timeoutMillis);
    const TimePoint now = Clock::now();
    std::unique_lock lock(lock_);
    if (verdict == Verdict::Closed || now >= *deadline) {
      ++counts_.refused;
      return false;
    }
    if (verdict == Verdict::Vetoed) {
      wait(senders_, lock, *deadline, now + kPredicateRetry);
    } else if (checkRoom(1) == Verdict::Full) {
      wait(senders_, lock, *deadline);
    }
  }
}

void EventQueue::enqueue_many(api::EventBatch events) {
  if (const Verdict verdict = offer(events, true); verdict != Verdict::Admitted) refuse(verdict);
}

api::EnqueueKey EventQueue::enqueue_prepare(api::EventBatch events) {
  requireEvents(events);
  auto reservation = std::make_unique<Reservation>(*this);
  reservation->events.reserve(events.size());
  if (const Verdict verdict = reserve(events, true); verdict != Verdict::Admitted) refuse(verdict);
  std::move(events.begin(), events.end(), std::back_inserter(reservation->events));
  return {this, std::move(reservation)};
}

void EventQueue::enqueue_commit(api::EnqueueKey&& key) {
  const auto reservation = key.redeem<Reservation>(this);
  fill(reservation->events, true);
  reservation->events.clear();
}

void EventQueue::enqueue_abort(api::EnqueueKey&& key) { key.redeem<Reservation>(this); }

bool EventQueue::enqueue_signal(api::EventPtr&& event) {
  requireEvents({&event, 1});
  Notices notices(consumer_);
  const std::lock_guard lock(lock_);
  if (phase_ >= Phase::Closed) return false;
  store({&event, 1}, notices);
  size_ += 1;
  return true;
}

void EventQueue::setEnqueuePredicate(api::PredicatePtr predicate) {
  api::PredicatePtr replaced;
  const std::lock_guard admission(admissionMutex_);
  const std::lock_guard lock(lock_);
  // A closed queue keeps no predicate, which might own the handler, which might own this sink.
  replaced = std::exchange(predicate_, phase_ < Phase::Closed ? std::move(predicate) : nullptr);
  hasPredicate_ = predicate_ != nullptr || gate_ != nullptr;
  updateQuickLimit();
}

void EventQueue::setGate(QueueGate& gate) {
  gate_ = &gate;
  setEnqueuePredicate(nullptr);
}

void EventQueue::setMeter(QueueMeter& meter) {
  meter_ = &meter;
  metered_ = true;
}

api::PredicatePtr EventQueue::getEnqueuePredicate() const {
  const std::lock_guard admission(admissionMutex_);
  return predicate_;
}

bool EventQueue::isClosed() const {
  const std::lock_guard lock(lock_);
  return closedToCaller();
}

}  // namespace seda::sandstorm::core
