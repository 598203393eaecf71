// Sending. An event gets in by one of three routes: pushQuickly(), for plain events when only the size
// matters; offer(), under one hold of the lock, when there is nobody to ask; and otherwise reserve() and then
// fill(), which is also what prepare and commit are.
#include <sandstorm/api/SignalIF.h>
#include <sandstorm/core/stage/BackPressure.h>
#include <sandstorm/core/stage/EventQueue.h>

namespace seda::sandstorm::core {

class EventQueue::Reservation final : public api::EnqueueKey::Reservation {
 public:
  Reservation(EventQueue& queue, api::EventBatch given)
      : outgoing(queue.prepare(given)), owner_(queue.owner_.lock()), queue_(queue) {
    events.reserve(given.size());
  }
  ~Reservation() override {
    if (!events.empty()) queue_.release(events, charge, events.size());
  }

  std::vector<api::EventPtr> events;  ///< Empty unless it holds room.
  Outgoing outgoing;
  Admission::Charge charge;

 private:
  std::shared_ptr<void> owner_;
  EventQueue& queue_;
};

bool EventQueue::closedToCaller() const {
  return phase_ >= Phase::Closed || (phase_ == Phase::Sealed && !consumer_->callerIsInsider());
}

bool EventQueue::isClosed() const {
  const std::lock_guard lock(lock_);
  return closedToCaller();
}

Verdict EventQueue::checkRoom(std::size_t count, Manners manners) const {
  if (closedToCaller()) return Verdict::Closed;
  const std::size_t promised = manners.letsWaitersGoFirst ? line_.promised(mailbox_) : 0;
  const bool full = count + promised > mailbox_.roomBelowThreshold() ||
                    (manners.letsWaitersGoFirst && line_.hasThreads()) ||
                    (manners.heedsCapacity && !mailbox_.isBelowCapacity());
  return full ? Verdict::Full : Verdict::Admitted;
}

[[gnu::always_inline]] inline void EventQueue::noteSender(api::EventBatch events,
                                                          const Stage* sender) const noexcept {
  for (const api::EventPtr& event : events) {
    std::atomic<bool>& sent = hintsOf(*event).sentToAnother;
    if (sent.load(std::memory_order_relaxed)) [[likely]]
      continue;
    if (sender != stage_ && stage_ != nullptr) sent.store(true, std::memory_order_relaxed);
  }
}

[[gnu::always_inline]] inline bool EventQueue::hasPasses(api::EventBatch events) const {
  return honoursPasses_ && passes_ >= events.size() && mailbox_.size() + events.size() <= passLimit_ &&
         !hasNotice(events);
}

/// Whether the event's context would be just the running request.
[[gnu::always_inline]] inline bool EventQueue::inheritsPlainly(const api::QueueElementIF& event,
                                                               const Stage* sender,
                                                               std::uint8_t heeded) const noexcept {
  using Hints = api::detail::EventHints;
  const Hints& hints = hintsOf(event);
  const std::uint8_t carries = hints.carries.load(std::memory_order_relaxed) & heeded;
  const bool carriesMore = (hints.traits & Hints::kAnswerable) != 0
                               ? &event != running.event || (carries & ~Hints::kRequest) != 0
                               : carries != 0;
  return !carriesMore && hints.heldBytes < kLeastCountedBytes && !running.watchesSends && sender != stage_ &&
         stage_ != nullptr && entrance_.addsNothingTo(*running.request);
}

/// It calls nothing, so its callers need no stack frame.
template <bool kInRequest>
[[gnu::always_inline]] inline EventQueue::Push EventQueue::pushQuickly(api::EventPtr& event,
                                                                       Call call) noexcept {
  // If the stage last ran on another core, its cache lines then come together, not one after another.
  __builtin_prefetch(&lock_, 1);
  __builtin_prefetch(&mailbox_, 1);
  if (!event) [[unlikely]]
    return Push::Undecided;
  const Stage* sender = StageScope::currentStage();
  noteSender({&event, 1}, sender);
  const std::uint8_t heeded = heeded_.get();
  if (kInRequest ? !inheritsPlainly(*event, sender, heeded)
                 : needsContext(*event, heeded) || running.request != nullptr ||
                       (sender == nullptr && traces_)) [[unlikely]]
    return Push::Undecided;
  if (!lock_.try_lock()) [[unlikely]]
    return Push::Undecided;
  const std::lock_guard lock(lock_, std::adopt_lock);
  if (heeded != heeded_.get()) [[unlikely]]
    return Push::Undecided;
  const std::uint32_t size = mailbox_.size();
  const bool needsPass = size >= (kInRequest ? inRequestLimit_ : quickLimit_);
  if (kInRequest && !mailbox_.hasRoomForRequest()) return Push::Undecided;
  if ((needsPass && !hasPasses({&event, 1})) || !mailbox_.allowsQuickPush(sender)) [[unlikely]] {
    if (call != Call::Lossy || size < mailbox_.threshold() || phase_ != Phase::Open ||
        entrance_.limitsInFlight())
      return Push::Undecided;
    mailbox_.countRefused(1);
    StageScope::noteRefusal();
    return Push::Refused;
  }
  if (size >= pauseLimit_.get()) [[unlikely]] {
    const bool mayWait = call == Call::Blocking;
    if (sender != nullptr ? sender != stage_ && (mayWait || !StageScope::skipsPauseCheck(this)) : mayWait)
      return Push::Undecided;
  }
  if (needsPass) [[unlikely]]
    --passes_;
  if constexpr (kInRequest) {
    mailbox_.pushQuickly(std::move(event), running.request->share());
  } else {
    mailbox_.pushQuickly(std::move(event));
  }
  return dispatcher_.takeTicketAfterPush() ? Push::DoneWithTicket : Push::Done;
}

[[gnu::flatten]] void EventQueue::enqueue(api::EventPtr&& event) {
  const Push push = pushQuickly<false>(event, Call::Throwing);
  if (push == Push::Undecided) [[unlikely]]
    return static_cast<void>(enqueueOtherwise(event, Call::Throwing));
  if (push == Push::DoneWithTicket) consumer_->turnDue();
}

[[gnu::flatten]] bool EventQueue::enqueue_lossy(api::EventPtr&& event) {
  const Push push = pushQuickly<false>(event, Call::Lossy);
  if (push == Push::Undecided) return enqueueOtherwise(event, Call::Lossy);
  if (push == Push::DoneWithTicket) consumer_->turnDue();
  return push != Push::Refused;
}

[[gnu::flatten]] bool EventQueue::blocking_enqueue(api::EventPtr&& event, int timeoutMillis) {
  const Push push = pushQuickly<false>(event, Call::Blocking);
  if (push == Push::Undecided) return blockingEnqueueOtherwise(event, timeoutMillis);
  if (push == Push::DoneWithTicket) consumer_->turnDue();
  return true;
}

/// The second try, which may wait for the lock or take a request along. Returns whether the event went in.
[[gnu::always_inline]] inline bool EventQueue::pushWithoutNotes(api::EventPtr& event, Call call) {
  if (running.request == nullptr) return pushManyQuickly({&event, 1});
  const Push push = pushQuickly<true>(event, call == Call::Blocking ? call : Call::Throwing);
  if (push == Push::DoneWithTicket) consumer_->turnDue();
  return push != Push::Undecided;
}

[[gnu::noinline, gnu::flatten]] bool EventQueue::enqueueOtherwise(api::EventPtr& event, Call call) {
  return pushWithoutNotes(event, call) || enqueueSlowly(event, call);
}

[[gnu::noinline, gnu::flatten]] bool EventQueue::blockingEnqueueOtherwise(api::EventPtr& event,
                                                                          int timeoutMillis) {
  return pushWithoutNotes(event, Call::Blocking) || waitToEnqueue(event, timeoutMillis);
}

Outgoing EventQueue::prepare(api::EventBatch events, Entrance::Sender sender) {
  Outgoing outgoing(events);
  entrance_.prepare(*this, outgoing, sender);
  giveKeys(outgoing);
  return outgoing;
}

[[gnu::noinline]] bool EventQueue::enqueueSlowly(api::EventPtr& event, Call call) {
  Outgoing outgoing = prepare({&event, 1});
  const Verdict verdict = offer(outgoing, {});
  if (verdict != Verdict::Admitted && call == Call::Throwing) refuse(verdict);
  return verdict == Verdict::Admitted;
}

/// Unlike pushQuickly(), it waits for the lock and may grow the buffer. Returns whether the events went in.
[[gnu::noinline]] bool EventQueue::pushManyQuickly(api::EventBatch events) {
  // One pass with one branch an event, since it is most of the cost of a batch.
  std::uint32_t bytes = 0;
  unsigned carried = 0;
  unsigned allSent = 1;
  for (const api::EventPtr& event : events) {
    if (!event) return false;
    const api::detail::EventHints& hints = hintsOf(*event);
    bytes |= hints.heldBytes;
    carried |= hints.carries.load(std::memory_order_relaxed);
    allSent &= static_cast<unsigned>(hints.sentToAnother.load(std::memory_order_relaxed));
  }
  if (allSent == 0) noteSender(events, StageScope::currentStage());
  if (events.empty() || bytes >= kLeastCountedBytes || (carried & heeded_.get()) != 0 ||
      running.request != nullptr)
    return false;
  const bool maySample = traces_ && StageScope::currentStage() == nullptr;
  if (maySample && !entrance_.samplesNoneOf(events.size())) return false;
  std::unique_lock lock(lock_);
  const std::size_t size = mailbox_.size() + events.size();
  if ((carried & heeded_.get()) != 0 || size > pauseLimit_.get() ||
      (size > quickLimit_ && !hasPasses(events)))
    return false;
  mailbox_.pushQuickly(events, StageScope::currentStage());
  if (maySample) entrance_.countUnsampled(events.size());
  if (size > quickLimit_) passes_ -= events.size();
  if (!dispatcher_.takeTicketAfterPush()) return true;
  lock.unlock();
  consumer_->turnDue();
  return true;
}

void EventQueue::enqueue_many(api::EventBatch events) {
  if (events.size() == 1) return enqueue(std::move(events.front()));
  if (pushManyQuickly(events)) return;
  Outgoing outgoing = prepare(events);
  if (const Verdict verdict = offer(outgoing, {}); verdict != Verdict::Admitted) refuse(verdict);
}

void EventQueue::enqueueFromTimer(api::EventPtr& event, std::shared_ptr<const TimerChain> ownChain,
                                  std::shared_ptr<void> untilBegun) {
  noteSender({&event, 1}, ownChain ? stage_ : nullptr);
  Outgoing outgoing = prepare({&event, 1}, ownChain ? Entrance::Sender::OwnTimer : Entrance::Sender::Any);
  outgoing.notes(0).timerChain = std::move(ownChain);
  outgoing.notes(0).untilBegun = std::move(untilBegun);
  if (const Verdict verdict = offer(outgoing, {}); verdict != Verdict::Admitted) refuse(verdict);
}

Verdict EventQueue::offer(Outgoing& outgoing, Manners manners) {
  std::optional<Verdict> verdict;
  bool mayPause = options_.backPressure != nullptr;
  {
    const Change change(*this);
    if (passesLimits(outgoing)) {  // the backlog waits for them, so it must not keep them out
      verdict = Verdict::Admitted;
      mayPause = false;
    } else if (!asks_) {
      verdict = checkRoom(outgoing.size(), manners);
    }
    if (verdict == Verdict::Admitted) {
      mailbox_.reserve(outgoing.size());
      store(outgoing);
    }
  }
  if (!verdict) {
    Admission::Charge charge;
    verdict = reserve(outgoing, manners, charge);
    if (verdict == Verdict::Admitted && !fill(outgoing, false)) verdict = Verdict::Closed;
  }
  if (verdict != Verdict::Admitted) {
    if (manners.countsRefusal) noteRefusal(outgoing, *verdict);
  } else if (mayPause) {
    pauseSenderIfOver();
  }
  return *verdict;
}

Verdict EventQueue::reserve(Outgoing& outgoing, Manners manners, Admission::Charge& charge) {
  {
    const std::lock_guard lock(lock_);
    const bool passes = passesLimits(outgoing);
    const Verdict verdict = passes ? Verdict::Admitted : checkRoom(outgoing.size(), manners);
    if (verdict != Verdict::Admitted) return verdict;
    if (passes || !asks_) {
      mailbox_.reserve(outgoing.size());
      return verdict;
    }
  }
  const auto asking = admission_.lock();
  Verdict verdict = Verdict::Vetoed;
  try {
    verdict = admission_.ask(outgoing, charge, [this] {
      const std::lock_guard lock(lock_);
      const Verdict room = checkRoom(1, {});
      mailbox_.reserve(1);
      return room;
    });
  } catch (...) {
    release(outgoing.events(), charge, charge.events);
    throw;
  }
  if (verdict != Verdict::Admitted) release(outgoing.events(), charge, charge.events);
  return verdict;
}

void EventQueue::store(Outgoing& outgoing) {
  giveKeys(outgoing);
  mailbox_.fill(outgoing.envelopes(), StageScope::currentStage());
  dispatcher_.askSorter();
}

/// Puts events into the room reserved for them. If it returns false, it has given that room back.
bool EventQueue::fill(Outgoing& outgoing, bool evenIfClosed) {
  const Change change(*this);
  if (phase_ < Phase::Closed || (evenIfClosed && phase_ != Phase::Finished)) {
    store(outgoing);
    return true;
  }
  mailbox_.unreserve(outgoing.size());
  if (evenIfClosed) mailbox_.countTooLate(outgoing.size());
  return false;
}

/// Admits past every limit, unless the queue is closed.
bool EventQueue::force(Outgoing& outgoing) {
  const Change change(*this);
  if (phase_ >= Phase::Closed) return false;
  mailbox_.reserve(outgoing.size());
  store(outgoing);
  return true;
}

void EventQueue::release(api::EventBatch events, const Admission::Charge& charge,
                         std::size_t places) noexcept {
  if (places == 0) return;
  admission_.refund(events, charge);
  const Change change(*this);
  mailbox_.unreserve(places);
}

void EventQueue::noteRefusal(Outgoing& outgoing, Verdict verdict) {
  if (verdict != Verdict::Closed) StageScope::noteRefusal();
  const std::lock_guard lock(lock_);
  mailbox_.countRefused(outgoing.size());
  if (verdict != Verdict::Closed || !inStop_) return;
  outgoing.envelopes().markReceipts(Receipt::Fate::Discarded);
  if (StageScope::isInTurn() && consumer_->callerIsInsider()) keptOutByStop_ += outgoing.size();
}

void EventQueue::refuse(Verdict verdict) const {
  if (verdict == Verdict::Closed) throw api::SinkClosedException(options_.description + " is closed");
  throw api::SinkFullException(options_.description +
                               (verdict == Verdict::Full
                                    ? " is full: its queueThreshold is " + std::to_string(threshold())
                                    : " is full: its admission control refused the event"));
}

api::EnqueueKey EventQueue::enqueue_prepare(api::EventBatch events) {
  auto reservation = std::make_unique<Reservation>(*this, events);
  noteSender(events, StageScope::currentStage());
  if (const Verdict verdict = reserve(reservation->outgoing, {}, reservation->charge);
      verdict != Verdict::Admitted) {
    noteRefusal(reservation->outgoing, verdict);
    refuse(verdict);
  }
  reservation->outgoing.keepIn(reservation->events);
  return {this, std::move(reservation)};
}

void EventQueue::enqueue_commit(api::EnqueueKey&& key) {
  const auto reservation = key.redeem<Reservation>(this);
  if (!fill(reservation->outgoing, true)) {
    reservation->outgoing.envelopes().markReceipts(Receipt::Fate::Discarded);
    consumer_->committedTooLate();
  } else if (options_.backPressure != nullptr && !(reservation->outgoing.areAwaited && awaitsReplies())) {
    pauseSenderIfOver();
  }
  reservation->events.clear();
}

void EventQueue::enqueue_abort(api::EnqueueKey&& key) { key.redeem<Reservation>(this); }

bool EventQueue::enqueue_signal(api::EventPtr&& event) {
  Outgoing outgoing = prepare({&event, 1}, Entrance::Sender::Signal);
  const Stage* sender = StageScope::currentStage();
  if (stage_ == nullptr) return force(outgoing);
  noteSender(outgoing.events(), sender);
  const bool isSignal = api::event_cast<api::SignalIF>(event) != nullptr;
  // A stage that feeds itself this way, to get past its own threshold, must still be held back.
  if (sender == stage_ && !isSignal) return force(outgoing);

  EventNotes& notes = outgoing.notes(0);
  notes.isSignal = isSignal;
  bool paused = false;
  {
    const Change change(*this);
    if (phase_ >= Phase::Closed) return false;
    if (!urgency_) urgency_ = std::make_shared<bool>();
    notes.untilBegun = urgency_;
    mailbox_.reserve(1);
    store(outgoing);
    paused = dispatcher_.isPaused();
  }
  if (paused) options_.backPressure->resumeForSignal();
  return true;
}

void EventQueue::setEnqueuePredicate(api::PredicatePtr predicate) {
  const bool isSet = predicate != nullptr;
  admission_.setPredicate(std::move(predicate), [this, isSet](bool asks) {
    Change change(*this);
    asks_ = asks;
    hasPredicate_ = isSet;
    predicateIsOwn_.set(StageScope::currentStage() == stage_);
    line_.dismissAll(change.woken);
    return phase_ < Phase::Closed;  // a predicate might own the handler, which might own this sink
  });
}

void EventQueue::setGate(AdmissionGate& gate) {
  const auto asking = admission_.lock();
  admission_.setGate(gate);
  Change change(*this);
  asks_ = true;
  line_.dismissAll(change.woken);
}

}  // namespace seda::sandstorm::core
