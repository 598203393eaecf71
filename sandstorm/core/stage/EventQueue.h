// The one queue, behind every stage and every FiniteQueue. It joins these parts under one lock:
//
//   Mailbox      the envelopes, their limits and their counts
//   WaitingLine  those who wait for room
//   Dispatcher   which turns may begin
//   FiberTable   the suspended calls, if the handler is a coroutine
//   Admission    the predicate and the controllers, which are asked outside the lock
//   Entrance     the request that each event belongs to, which is also settled outside it
//
// A hop between stages takes the lock three times: to push, to begin a turn and to end it. No code of the
// application runs under it, but for getKey() when order by key begins, and no event or context is destroyed
// under it.
#pragma once

#include <sandstorm/api/QueueIF.h>
#include <sandstorm/core/exec/AlarmClock.h>
#include <sandstorm/core/exec/Executor.h>
#include <sandstorm/core/queue/WaitList.h>
#include <sandstorm/core/queue/WaitingLine.h>
#include <sandstorm/core/stage/Admission.h>
#include <sandstorm/core/stage/Dispatcher.h>
#include <sandstorm/core/stage/Entrance.h>
#include <sandstorm/core/stage/FiberTable.h>
#include <sandstorm/core/stage/Outcome.h>
#include <sandstorm/core/stage/StageScope.h>

#include <optional>
#include <string>

namespace seda::sandstorm::core {

class BackPressure;

/// The stage that a queue belongs to. Only callerIsInsider() is called with a lock held.
class QueueConsumer : public Runnable {
 public:
  using Runnable::Runnable;

  /// Whether the calling thread works for the stage's runtime. Asked only once the queue is sealed.
  [[nodiscard]] virtual bool callerIsInsider() const noexcept = 0;

  /// A queue with no threshold has reached EventQueue::kAlarmingSize, for the first time.
  virtual void backlogIsAlarming() noexcept = 0;

  /// As many calls are suspended as may be, and none has ended for some time, so more events are let through.
  virtual void suspendedCallsStall() noexcept = 0;

  /// Prepared events were committed after the stage had finished, and are counted as discarded.
  virtual void committedTooLate() noexcept = 0;

  /// While it is set, running turns begin no further event.
  std::atomic<bool> interrupted{false};
  std::atomic<bool> repliesInterrupted{false};  ///< The same for turns of that kind.
};

class alignas(64) EventQueue final : public api::QueueIF, private KeyHold::Owner {
 public:
  static constexpr std::size_t kAlarmingSize = 1'000'000;

  /// A FiniteQueue's has only a description. The limits are those that it starts with.
  struct Options {
    std::string description;  ///< For exceptions, such as "stage Echo".
    int threshold = -1;
    Capacity capacity{};
    Entrance::Settings entrance{};
    bool ordersByKey = false;  ///< A stage that finishes each event before the next has no need to.
    Stage* stage = nullptr;
    QueueConsumer* consumer = nullptr;
    BackPressure* backPressure = nullptr;
    AlarmClock* clock = nullptr;  ///< It lasts until the queue is closed.

    // Only for a coroutine handler.
    std::optional<std::size_t> mostSuspended{};
    std::shared_ptr<AlarmClock> waitClock{};
  };

  struct TurnStart {
    Dispatcher::TurnKind kind;
    Dispatcher::Epoch epoch;
    bool ticket;                ///< More work is left, and another thread may take it.
    std::uint32_t resumptions;  ///< How many a turn of that kind makes.
  };

  struct Snapshot {
    api::EventCounts counts;
    std::uint64_t departures = 0;
    std::size_t capacity = 0;
    std::size_t capacitiesFilled = 0;
    std::size_t waiting = 0;
    std::size_t unready = 0;  ///< They wait for a place or a key, and are not among those.
    int inFlight = 0;
    std::size_t suspended = 0;
    std::uint64_t steps = 0;       ///< See FiberTable.
    std::size_t heldBySorter = 0;  ///< Taken by the batch sorter, and not yet handled.
    std::size_t declined = 0;      ///< Those of them that it has declined to release, and may have dropped.
    std::uint64_t keptOutByStop = 0;  ///< Events that handlers sent when the stop had closed the queue.
    int running = 0;
    int concurrency = 0;
    bool idle = false;
    bool paused = false;
    bool full = false;  ///< Of suspended calls.
    bool held = false;

    /// Whether calls are suspended that a turn will resume.
    [[nodiscard]] bool awaitsResumption() const { return suspended > 0 && concurrency > 0; }
  };

  explicit EventQueue(Options options);

  /// Null unless `sink` is a stage's.
  static EventQueue* of(api::SinkIF& sink);

  // Call these before the queue is shared. `owner` keeps the queue alive, and enqueue keys hold it.
  void setOwner(std::weak_ptr<void> owner) { owner_ = std::move(owner); }
  [[nodiscard]] const std::weak_ptr<void>& owner() const { return owner_; }
  void setMeter(MailboxMeter& meter) { mailbox_.setMeter(meter); }

  /// It is asked from now on. While the lock of the second lasts, it is not.
  void setGate(AdmissionGate& gate);
  [[nodiscard]] auto lockGate() const { return admission_.lock(); }

  // Sending: EventQueueSending.cpp

  using SinkIF::blocking_enqueue;
  using SinkIF::enqueue;
  using SinkIF::enqueue_lossy;
  void enqueue(api::EventPtr&& event) override;
  bool enqueue_lossy(api::EventPtr&& event) override;
  bool blocking_enqueue(api::EventPtr&& event, int timeoutMillis) override;
  void enqueue_many(api::EventBatch events) override;
  api::EnqueueKey enqueue_prepare(api::EventBatch events) override;
  void enqueue_commit(api::EnqueueKey&& key) override;
  void enqueue_abort(api::EnqueueKey&& key) override;
  bool enqueue_signal(api::EventPtr&& event) override;
  void setEnqueuePredicate(api::PredicatePtr predicate) override;
  [[nodiscard]] api::PredicatePtr getEnqueuePredicate() const override { return admission_.predicate(); }
  [[nodiscard]] int size() const override { return static_cast<int>(mailbox_.size()); }
  [[nodiscard]] bool isClosed() const override;

  /// As enqueue(), for a timer. It gives its chain if it is the stage's own. Either may be null: see
  /// EventNotes.
  void enqueueFromTimer(api::EventPtr& event, std::shared_ptr<const TimerChain> ownChain,
                        std::shared_ptr<void> untilBegun);

  // Waiting for room: EventQueueWaiting.cpp

  /// Whether a source should bring in more. Sources that wait come first.
  [[nodiscard]] bool hasRoomForSources(std::size_t limit) const;

  /// For a source that has found no room, or has been refused. The first two return as WaitingLine::join()
  /// does.
  TimePoint awaitRoom(const WaiterPtr& source, std::size_t limit, bool refused);
  TimePoint join(const WaiterPtr& waiter, Waiter::Kind kind);
  void leave(Waiter& waiter);

  /// For StallValve.
  void setStretch(std::size_t stretch);
  [[nodiscard]] bool hasStretchedRoom() const;
  [[nodiscard]] std::vector<WaiterPtr> stalledWaiters() const;

  // Places under `maxInFlight`, and the replies that give them back: EventQueuePlaces.cpp

  [[nodiscard]] bool limitsInFlight() const { return entrance_.limitsInFlight(); }

  /// Whether its backlog waits for places, so that a reply gets in however long that is. They are its own, or
  /// one that the running request holds.
  [[nodiscard]] bool awaitsReplies() const;

  /// A request that had a place has finished.
  void givePlaceBack();

  /// For the wait graph. The first wakes nobody, so call the second once no lock of the graph's is held.
  void setAwaited(const AwaitedQueues& queues);
  void serveReplies();
  [[nodiscard]] bool hasRoomForReplies() const;

  /// Fills the batch of a turn for replies. It may stay empty.
  void takeReplies(Batch& batch, std::size_t most);

  // The waits of a coroutine handler: EventQueueFibers.cpp. They do as FiberTable's methods.

  bool beginWait(Suspension& wait) noexcept;
  void endWait(Suspension& wait) noexcept;
  Suspension* takeEndedWaits() noexcept;
  void endStep(Fiber& fiber) noexcept;
  void removeFiber(std::uint32_t weight) noexcept;

  /// Returns whether all have ended.
  bool stopWaits() noexcept;
  void countAfterTurns(Outcome outcome);

  // Changes while the stage runs: EventQueueChanges.cpp

  void setLimits(int threshold, Capacity capacity);
  void setDeadline(std::optional<Nanos> deadline);
  void redrawTraces() { entrance_.redraw(); }

  /// For a stage that has had a limit from the start.
  void setMaxInFlight(int places, std::optional<std::size_t> mostSuspended);

  /// For a held stage that has no `maxInFlight`. It also applies to the events that are waiting.
  void beginOrderByKey();

  [[nodiscard]] int threshold() const { return threshold_.get(); }
  [[nodiscard]] bool hasCapacity() const { return hasCapacity_.get(); }
  [[nodiscard]] std::optional<Nanos> deadline() const { return entrance_.deadline(); }
  [[nodiscard]] bool ordersByKey() const { return heeded_.get() != kAllButKey; }

  /// Whether the stage has set it itself.
  [[nodiscard]] bool isPredicateOwn() const { return predicateIsOwn_.get(); }

  enum class Hindrance { None, Sorter, SuspendedCalls, Turn };

  /// From the first call until endHold(), the stage takes no new event. Call it until nothing hinders it:
  /// from then on no turn runs either.
  Hindrance tryToHold();
  void endHold();

  /// As Mailbox::takeIf(). Give their outcome to countAfterTurns().
  Batch takeIf(const EnvelopeBuffer::Choice& isChosen);

  // Taking, turns and the life cycle: EventQueue.cpp

  api::EventPtr dequeue() override { return blocking_dequeue(0); }
  std::vector<api::EventPtr> dequeue(int most) override { return blocking_dequeue(0, most); }
  std::vector<api::EventPtr> dequeue_all() override { return blocking_dequeue_all(0); }
  api::EventPtr blocking_dequeue(int timeoutMillis) override;
  std::vector<api::EventPtr> blocking_dequeue(int timeoutMillis, int most) override {
    return dequeueAtLeast(1, most, timeoutMillis);
  }
  std::vector<api::EventPtr> dequeueAtLeast(int least, int most, int timeoutMillis);
  std::vector<api::EventPtr> blocking_dequeue_all(int timeoutMillis) override;

  /// Spends a ticket. For a turn in order, it moves up to `most` envelopes into `batch`, which is empty.
  /// SIZE_MAX stands for a handler that takes batches.
  TurnStart beginTurn(Batch& batch, std::size_t most);

  /// The same for the commonest turn, which has one plain event and no other consequence. If this is not such
  /// a turn it returns null, and the ticket is not spent.
  api::EventPtr beginLoneTurn(Dispatcher::Epoch& epoch) noexcept;

  /// The same for an event whose context is just a request, if `isQuick` says so of that, under the lock.
  template <class Test>
  api::EventPtr beginLoneTurn(Dispatcher::Epoch& epoch, RequestRef& request, Test isQuick) noexcept;

  /// Returns whether the caller has a new ticket. If not, the queue may be destroyed at once.
  bool endTurn(Outcome outcome, Dispatcher::Epoch epoch);

  /// For a holder of the ticket who has no hold on the stage, which may finish before its executor has
  /// returned.
  void passTicketOn() noexcept;

  // Before endTurn(), if they apply.
  void putBack(Envelopes unbegun);
  void sorterReleased(std::size_t count);

  /// If so many events wait for that key, `token` is let go of when the last of them begins, and it returns
  /// true.
  bool followKey(std::uint64_t key, std::size_t waiting, const std::function<std::shared_ptr<void>()>& token);

  /// Calls `action` with the dispatcher, under the lock, and then schedules a turn if one is due.
  template <class Action>
  auto withDispatcher(Action action) {
    const Change change(*this);
    return action(dispatcher_);
  }

  /// Returns whether the caller now has a ticket. It wakes nobody, so the caller may hold a lock.
  bool setPaused(bool paused);

  /// In all, if the runtime traces requests.
  [[nodiscard]] Nanos timePaused() const;

  /// Whether a signal is among the events that are yet to be begun.
  [[nodiscard]] bool holdsSignal() const;

  void narrowSampleGap(int widest, int gap);

  /// For the gate: so many plain events may enter without asking it, while the size is below `below`. Returns
  /// how many of the last passes are left.
  std::uint32_t exchangePasses(std::uint32_t passes, std::uint32_t below);
  void withholdPasses();

  /// Refuses senders that do not work for the consumer's runtime.
  void seal();

  /// Refuses every sender, and drops the predicate. What is queued can still be taken.
  void close();

  /// No event is begun ever again.
  void halt();

  /// Drops what is queued and, unless a turn runs, what the sorter holds, and counts it as discarded.
  void discardAll();

  /// Succeeds if the queue is closed and idle, and will resume no call. It then issues no ticket, and stores
  /// no event, ever again.
  bool finishIfIdle();

  [[nodiscard]] Snapshot snapshot() const;
  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const std::atomic<bool>& halted() const { return halted_; }
  [[nodiscard]] bool isHalted() const { return halted_.load(std::memory_order_relaxed); }

 private:
  enum class Phase { Open, Sealed, Closed, Finished };
  enum class Push { Done, DoneWithTicket, Refused, Undecided };
  enum class Call { Throwing, Lossy, Blocking };
  class Reservation;
  class BlockedSender;

  /// Holds the lock. At its end it draws every consequence of what was done meanwhile: it serves those who
  /// wait for room or for events, and schedules a turn. So no path has to remember to.
  class Change {
   public:
    explicit Change(EventQueue& queue) : queue_(queue) { queue.lock_.lock(); }
    Change(EventQueue& queue, std::adopt_lock_t /*held*/) : queue_(queue) {}
    Change(const Change&) = delete;
    Change& operator=(const Change&) = delete;
    ~Change();

    WaitingLine::Woken woken;

   private:
    EventQueue& queue_;
  };

  /// How an offer is judged, beyond the threshold.
  struct Manners {
    bool countsRefusal = true;
    bool letsWaitersGoFirst = false;
    bool heedsCapacity = false;
  };

  template <bool kInRequest>
  Push pushQuickly(api::EventPtr& event, Call call) noexcept;
  [[nodiscard]] bool inheritsPlainly(const api::QueueElementIF& event, const Stage* sender,
                                     std::uint8_t heeded) const noexcept;
  bool pushWithoutNotes(api::EventPtr& event, Call call);
  Outgoing prepare(api::EventBatch events, Entrance::Sender sender = Entrance::Sender::Any);
  bool pushManyQuickly(api::EventBatch events);
  bool enqueueOtherwise(api::EventPtr& event, Call call);
  bool blockingEnqueueOtherwise(api::EventPtr& event, int timeoutMillis);
  bool enqueueSlowly(api::EventPtr& event, Call call);
  bool waitToEnqueue(api::EventPtr& event, int timeoutMillis);
  void noteSender(api::EventBatch events, const Stage* sender) const noexcept;
  Verdict offer(Outgoing& outgoing, Manners manners);
  Verdict reserve(Outgoing& outgoing, Manners manners, Admission::Charge& charge);
  bool fill(Outgoing& outgoing, bool evenIfClosed);
  bool force(Outgoing& outgoing);
  void release(api::EventBatch events, const Admission::Charge& charge, std::size_t places) noexcept;
  void noteRefusal(Outgoing& outgoing, Verdict verdict);
  void pauseSenderIfOver();
  [[noreturn]] void refuse(Verdict verdict) const;
  [[gnu::cold]] void serveAndUnlock();

  // These need lock_.
  [[nodiscard]] bool closedToCaller() const;
  [[nodiscard]] Verdict checkRoom(std::size_t count, Manners manners) const;
  void store(Outgoing& outgoing);
  [[nodiscard]] bool hasPasses(api::EventBatch events) const;
  void setHeldBySorter(std::size_t held, std::size_t declined);
  void updateQuickPath();
  [[nodiscard]] bool letsRepliesPass() const;
  [[nodiscard]] bool passesLimits(Outgoing& outgoing) const;
  void updateReplies();
  void watchExpiry();
  void liftMaxInFlight();
  void updateInterrupted();
  void updateFibers();
  void watchWaits();
  void watchForStall();
  void count(Outcome outcome);

  void giveKey(const api::QueueElementIF& event, EventNotes& notes);
  void giveKeys(Outgoing& outgoing);
  void releaseKey(const KeyHold& hold) noexcept override;

  // A hop reads the vtable pointer first, so nothing that changes shares its cache line.
  QueueConsumer* const consumer_;
  Stage* const stage_;
  const std::unique_ptr<FiberTable> fibers_;
  const bool traces_;
  Published<std::uint8_t> heeded_;  ///< Of the bits of EventHints::carries.

  // The two cache lines that a hop writes end inside mailbox_.
  alignas(64) mutable BiasedLock lock_;
  std::uint32_t quickLimit_ = 0;  ///< From this size on, a push needs more checks.
  Published<std::uint32_t>
      pauseLimit_;  ///< And from this, a push by another stage or a thread that would wait.
  bool hasWaiters_ = false;
  bool honoursPasses_ = false;  ///< Only the gate keeps pushes from being quick.
  Dispatcher dispatcher_;
  Mailbox mailbox_;

  std::uint32_t inRequestLimit_ = 0;  ///< As quickLimit_, for an event that has a request.
  Entrance entrance_;
  std::uint32_t passes_ = 0;
  std::uint32_t passLimit_ = 0;
  const Options options_;
  Phase phase_ = Phase::Open;
  bool asks_ = false;  ///< There is a predicate or a gate.
  bool hasPredicate_ = false;
  bool alarmArmed_;
  bool inStop_ = false;
  bool watchesForStall_ = false;
  std::atomic<bool> halted_{false};
  Published<bool> congested_;  ///< If not, the size alone tells whether a source has room.
  Published<bool> overCapacity_;
  Published<bool> sorted_;
  Published<bool> hasCapacity_;
  Published<bool> predicateIsOwn_;
  bool starvesSorter_ = false;  ///< For a hold, which needs it to have released all that it has taken.
  Published<int> threshold_;    ///< -1 for none.
  WaitList takers_;
  WaitingLine line_;
  std::size_t heldBySorter_ = 0;
  std::size_t declined_ = 0;
  std::shared_ptr<void> urgency_;  ///< See EventNotes::untilBegun.
  Nanos timePaused_{};             ///< Before pausedSince_.
  TimePoint pausedSince_ = kNever;
  TimePoint expiryAlarm_ = kNever;
  AlarmClock::Alarm waitAlarm_{kNever, 0};
  std::uint64_t keptOutByStop_ = 0;
  std::weak_ptr<void> owner_;
  Admission admission_;
};

[[gnu::always_inline]] inline EventQueue::TurnStart EventQueue::beginTurn(Batch& batch, std::size_t most) {
  lock_.lock();
  TurnStart start{};
  start.kind = dispatcher_.begin(mailbox_, start.epoch);
  if (start.kind == Dispatcher::TurnKind::InOrder) [[likely]] {
    // An event must not wait behind a slow one of another key while a thread is free.
    if (dispatcher_.concurrency() > 1 && most != SIZE_MAX && mailbox_.hasKeys()) [[unlikely]]
      most = 1;
    if (fibers_) [[unlikely]]
      most = std::clamp<std::size_t>(fibers_->room(), 1, most);
    mailbox_.take(batch, dispatcher_.share(mailbox_.waiting(), most));
    start.ticket = !mailbox_.empty() && dispatcher_.takeTicket(mailbox_);
    if (hasWaiters_) [[unlikely]] {
      serveAndUnlock();
      return start;
    }
  } else if (start.kind == Dispatcher::TurnKind::Resumptions) {
    start.resumptions = static_cast<std::uint32_t>(dispatcher_.share(fibers_->ready(), most));
    start.ticket =
        (fibers_->ready() > start.resumptions || !mailbox_.empty()) && dispatcher_.takeTicket(mailbox_);
  }
  lock_.unlock();
  return start;
}

[[gnu::always_inline]] inline api::EventPtr EventQueue::beginLoneTurn(Dispatcher::Epoch& epoch) noexcept {
  if (mailbox_.size() != 1 || !lock_.try_lock()) return nullptr;
  const std::lock_guard lock(lock_, std::adopt_lock);
  if (!mailbox_.hasLoneEvent() || hasWaiters_ || !dispatcher_.beginAlone(epoch)) [[unlikely]]
    return nullptr;
  return mailbox_.takeLoneEvent();
}

template <class Test>
[[gnu::always_inline]] inline api::EventPtr EventQueue::beginLoneTurn(Dispatcher::Epoch& epoch,
                                                                      RequestRef& request,
                                                                      Test isQuick) noexcept {
  if (mailbox_.size() != 1 || !lock_.try_lock()) return nullptr;
  const std::lock_guard lock(lock_, std::adopt_lock);
  const Request* lone = mailbox_.loneRequest();
  if (lone == nullptr || hasWaiters_ || !isQuick(*lone) || !dispatcher_.beginAlone(epoch)) return nullptr;
  request = mailbox_.takeLoneRequest();
  return mailbox_.takeLoneEvent();
}

[[gnu::always_inline]] inline void EventQueue::count(Outcome outcome) {
  mailbox_.countHandled(outcome.handled);
  if (outcome.failed + outcome.discarded + outcome.expired != 0) [[unlikely]] {
    mailbox_.countFailed(outcome.failed);
    mailbox_.countDiscarded(outcome.discarded);
    mailbox_.countExpired(outcome.expired);
  }
}

[[gnu::always_inline]] inline bool EventQueue::endTurn(Outcome outcome, Dispatcher::Epoch epoch) {
  const std::lock_guard lock(lock_);
  dispatcher_.end(epoch);
  count(outcome);
  return dispatcher_.takeTicket(mailbox_);
}

}  // namespace seda::sandstorm::core
