// How senders wait for room in a queue.
#include <sandstorm/core/stage/BackPressure.h>
#include <sandstorm/core/stage/EventQueue.h>
#include <sandstorm/core/stage/ParkedThread.h>

namespace seda::sandstorm::core {

namespace {

/// A predicate may change its mind by the clock. One that goes on refusing an `init` for this long is taken
/// to be waiting for its stage to start.
constexpr std::chrono::seconds kLongestVetoInInit{5};

}  // namespace

/// A thread in blocking_enqueue. It leaves the line however the call ends.
class EventQueue::BlockedSender {
 public:
  BlockedSender(EventQueue& queue, Outgoing& outgoing, bool heedsCapacity)
      : queue_(queue), outgoing_(outgoing), owner_(queue.owner_.lock()) {
    waiter_->sender = StageScope::currentStage();
    waiter_->heedsCapacity = heedsCapacity;
  }
  BlockedSender(const BlockedSender&) = delete;
  BlockedSender& operator=(const BlockedSender&) = delete;
  ~BlockedSender() {
    if (waiter_->state() != Waiter::State::Served) queue_.leave(*waiter_);
  }

  enum class Result { Served, TryAgain, Deadlocked };

  Result wait(Verdict verdict, TimePoint deadline) {
    const TimePoint lookAgain = join();
    const bool asks = waiter_->kind == Waiter::Kind::Asker;
    std::optional<BackPressure::Blocking> blocking;
    if (BackPressure* receiver = queue_.options_.backPressure)
      blocking.emplace(*receiver, waiter_, deadline == kNever && verdict == Verdict::Full);
    const bool deadlocked = blocking && blocking->isDeadlocked();

    const TimePoint until = std::min(lookAgain, deadline);
    while (!deadlocked && waiter_->state() == Waiter::State::Waiting && Clock::now() < until)
      waiter_->thread.park(until, deadline, queue_.consumer_);
    if (!asks && waiter_->state() != Waiter::State::Served) queue_.leave(*waiter_);
    if (waiter_->state() == Waiter::State::Served) return Result::Served;
    return deadlocked ? Result::Deadlocked : Result::TryAgain;
  }

  [[nodiscard]] bool heedsCapacity() const { return waiter_->heedsCapacity; }

 private:
  struct ThreadWaiter final : Waiter {
    ThreadWaiter() : Waiter(Kind::Thread) {}
    void wake() noexcept override { thread.unpark(); }
    ParkedThread thread;
  };

  TimePoint join() {
    Change change(queue_);
    if (queue_.closedToCaller()) return {};
    queue_.giveKeys(outgoing_);
    waiter_->envelope = outgoing_.envelopes();
    const TimePoint lookAgain = queue_.line_.join(
        waiter_, queue_.asks_ ? Waiter::Kind::Asker : Waiter::Kind::Thread, queue_.mailbox_, change.woken);
    if (waiter_->envelope.hasRequests())
      queue_.line_.noteRequest(*waiter_, waiter_->envelope.contexts.front().request.get(), queue_.mailbox_,
                               change.woken);
    return lookAgain;
  }

  EventQueue& queue_;
  Outgoing& outgoing_;
  const std::shared_ptr<void> owner_;  ///< Whoever receives the event may destroy a FiniteQueue.
  const std::shared_ptr<ThreadWaiter> waiter_ = std::make_shared<ThreadWaiter>();
};

[[gnu::noinline]] bool EventQueue::waitToEnqueue(api::EventPtr& event, int timeoutMillis) {
  Outgoing outgoing = prepare({&event, 1});
  const TimePoint start = timeoutMillis > 0 ? Clock::now() : TimePoint();
  const TimePoint deadline = timeoutMillis < 0 ? kNever : start + Millis(timeoutMillis);
  BackPressure* const receiver = options_.backPressure;

  // A stage is paused rather than made to wait. But one that goes on sending in the same call waits for its
  // pause.
  const bool fromStage = StageScope::currentStage() != nullptr;
  if (fromStage && receiver != nullptr && timeoutMillis != 0 && !outgoing.areAwaited)
    receiver->awaitCallersPause(deadline);

  std::optional<BlockedSender> blocked;
  TimePoint vetoedSince = kNever;
  for (bool last = timeoutMillis == 0;; last = Clock::now() >= deadline) {
    const bool heedsCapacity =
        blocked ? blocked->heedsCapacity() : StageScope::mayWaitForCapacity() && hasCapacity();
    const bool queues = !last && (heedsCapacity || threshold() >= 0);
    const Verdict verdict = offer(
        outgoing,
        {.countsRefusal = false, .letsWaitersGoFirst = queues, .heedsCapacity = heedsCapacity && !last});
    if (verdict == Verdict::Admitted) return true;
    if (verdict == Verdict::Closed || last) {
      noteRefusal(outgoing, verdict);
      return false;
    }
    if (verdict == Verdict::Vetoed && timeoutMillis < 0 && receiver != nullptr &&
        receiver->startsAfterCaller()) {
      vetoedSince = std::min(vetoedSince, Clock::now());
      if (Clock::now() - vetoedSince > kLongestVetoInInit) {
        throw api::SinkFullException(options_.description +
                                     " refuses the event, and cannot start until this init has "
                                     "returned; send on StagesInitializedSignal instead");
      }
    }

    if (!blocked) blocked.emplace(*this, outgoing, heedsCapacity);
    const BlockedSender::Result result = blocked->wait(verdict, deadline);
    if (result == BlockedSender::Result::TryAgain ||
        (result == BlockedSender::Result::Deadlocked && !force(outgoing)))
      continue;
    if (receiver != nullptr) pauseSenderIfOver();
    return true;
  }
}

void EventQueue::pauseSenderIfOver() {
  const Stage* sender = StageScope::currentStage();
  if (sender == nullptr || sender == stage_ || !overCapacity_.get()) return;
  std::unique_lock lock(lock_);
  if (mailbox_.forgetOldPauses()) updateQuickPath();
  if (!mailbox_.isOverCapacity()) return;
  const bool farOver = mailbox_.isFarOverCapacity();
  lock.unlock();
  options_.backPressure->pauseCaller(farOver);
  StageScope::notePauseCheck(this);
}

bool EventQueue::hasRoomForSources(std::size_t limit) const {
  if (!congested_.get() && mailbox_.size() < std::min<std::size_t>(limit, pauseLimit_.get())) return true;
  const std::lock_guard lock(lock_);
  if (closedToCaller() || mailbox_.roomBelowThreshold() == 0) return true;  // it should hear the refusal
  return line_.hasSources() ? mailbox_.roomToResume(limit) > 0 : mailbox_.hasRoomForSources(limit);
}

TimePoint EventQueue::awaitRoom(const WaiterPtr& source, std::size_t limit, bool refused) {
  Change change(*this);
  if (closedToCaller()) return Clock::now();
  const bool asks = refused && asks_ && mailbox_.roomBelowThreshold() > 0;
  source->limit = limit;
  const TimePoint lookAgain =
      line_.join(source, asks ? Waiter::Kind::Asker : Waiter::Kind::Source, mailbox_, change.woken);
  line_.noteRequest(*source, running.request, mailbox_, change.woken);
  return lookAgain;
}

TimePoint EventQueue::join(const WaiterPtr& waiter, Waiter::Kind kind) {
  Change change(*this);
  return line_.join(waiter, kind, mailbox_, change.woken);
}

void EventQueue::leave(Waiter& waiter) {
  Change change(*this);
  line_.leave(waiter, change.woken);
}

void EventQueue::setStretch(std::size_t stretch) {
  Change change(*this);
  mailbox_.setStretch(stretch);
  if (phase_ < Phase::Closed) line_.serveStalled(mailbox_, change.woken);
}

bool EventQueue::hasStretchedRoom() const {
  const std::lock_guard lock(lock_);
  return mailbox_.hasStretchedRoom();
}

std::vector<WaiterPtr> EventQueue::stalledWaiters() const {
  const std::lock_guard lock(lock_);
  return line_.stalled();
}

}  // namespace seda::sandstorm::core
