// The one queue implementation, behind every stage and every FiniteQueue.
//
// A hop between stages takes this queue's lock three times: to push, to begin a turn and to end it. The
// stage's scheduling state and counters live under that same lock, so they cost no atomic operation.
//
// Tickets. A ticket is the right to begin one turn. At most one is out, and only while fewer turns run than
// the concurrency limit allows. Whoever changes the state so that a ticket is due takes it, under the lock,
// and must pass it to a thread manager. So whenever events wait, a ticket is out or a turn is running that
// will look again when it ends: no event is stranded.
//
// Locks. admissionMutex_ comes before lock_. No code of the application runs under lock_: predicates run
// under admissionMutex_ alone, and events are destroyed under neither.
#pragma once

#include <sandstorm/api/EnqueuePredicateIF.h>
#include <sandstorm/api/QueueIF.h>
#include <sandstorm/api/internal/StageStatsIF.h>
#include <sandstorm/core/exec/Executor.h>
#include <sandstorm/core/queue/EventBuffer.h>
#include <sandstorm/core/queue/WaitList.h>
#include <sandstorm/core/stage/StageScope.h>

#include <optional>
#include <string>

namespace seda::sandstorm::core {

/// The stage that a queue belongs to. Only callerIsInsider() is called with a lock held.
class QueueConsumer : public Task {
 public:
  using Task::Task;

  /// Whether the calling thread works for the stage's runtime. Asked only once the queue is sealed.
  [[nodiscard]] virtual bool callerIsInsider() const noexcept = 0;

  /// A queue with no threshold has reached EventQueue::kAlarmingSize, for the first time.
  virtual void backlogIsAlarming() noexcept = 0;

  /// Prepared events were committed after the stage had finished, and are counted as discarded.
  virtual void committedTooLate() noexcept = 0;
};

/// The admission control that a stage's config asks for. It has the last word, after the threshold and the
/// application's predicate, and is called under the same lock as that.
class QueueGate {
 public:
  virtual ~QueueGate() = default;

  /// All of them or none.
  virtual bool admit(api::EventBatch events) = 0;

  /// Admitted events did not go in after all.
  virtual void refund(api::EventBatch events) noexcept = 0;
};

/// Measures a queue. It is called under the queue's lock, and for few of its events.
class QueueMeter {
 public:
  static constexpr int kWidestGap = UINT16_MAX - 1;

  virtual ~QueueMeter() = default;

  /// The events after the first `accepted` come from the calling thread's stage, or from none.
  virtual void senderChanged(std::uint64_t accepted) = 0;

  /// The event at `position`, counted from 0, is a sample. Returns how many pass before the next.
  virtual int sampleArrived(std::uint64_t position) = 0;

  /// That many events have left in all. Returns whether a sample still waits.
  virtual bool eventsLeft(std::uint64_t departures) = 0;
};

class alignas(64) EventQueue final : public api::QueueIF {
 public:
  static constexpr std::size_t kAlarmingSize = 1'000'000;

  struct Options {
    std::string description;  ///< For exceptions, such as "stage Echo".
    int threshold = -1;
    QueueConsumer* consumer = nullptr;
  };

  /// Tells the turns that ran at the last hasLingeringTurn() from those begun since.
  using Epoch = std::uint8_t;

  /// What became of a turn's events.
  struct Outcome {
    std::uint32_t handled = 0;
    std::uint32_t failed = 0;
    std::uint32_t discarded = 0;

    void operator+=(const Outcome& more) {
      handled += more.handled;
      failed += more.failed;
      discarded += more.discarded;
    }
  };

  enum class TurnStart {
    Nothing,  ///< There is no turn, and endTurn() must not be called.
    Taken,
    TakenWithTicket,  ///< More work is left, and another thread may take it.
    Sorted,           ///< No events were taken: the stage's batch sorter chooses them.
  };

  struct Snapshot {
    api::EventCounts counts;
    std::size_t waiting = 0;
    std::size_t lent = 0;      ///< Taken by the batch sorter, and not yet handled.
    std::size_t withheld = 0;  ///< Those of them that it has declined to release, and may have dropped.
    int running = 0;
    int concurrency = 0;
    bool idle = false;  ///< No turn runs or is due.
  };

  explicit EventQueue(Options options);

  /// `owner` keeps this queue alive. Enqueue keys hold it. Call it before the queue is shared.
  void setOwner(std::weak_ptr<void> owner) { owner_ = std::move(owner); }

  /// Call these before the queue is shared.
  void setGate(QueueGate& gate);
  void setMeter(QueueMeter& meter);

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
  [[nodiscard]] api::PredicatePtr getEnqueuePredicate() const override;
  [[nodiscard]] int size() const override { return static_cast<int>(size_.get()); }
  [[nodiscard]] bool isClosed() const override;

  api::EventPtr dequeue() override { return blocking_dequeue(0); }
  std::vector<api::EventPtr> dequeue(int most) override { return blocking_dequeue(0, most); }
  std::vector<api::EventPtr> dequeue_all() override { return blocking_dequeue_all(0); }
  api::EventPtr blocking_dequeue(int timeoutMillis) override;
  std::vector<api::EventPtr> blocking_dequeue(int timeoutMillis, int most) override;
  std::vector<api::EventPtr> blocking_dequeue_all(int timeoutMillis) override;

  /// Spends a ticket, and moves up to `most` events into `batch`, which is empty. It leaves a share for
  /// each other turn that may run. The turn's `epoch` is for endTurn().
  TurnStart beginTurn(std::vector<api::EventPtr>& batch, std::size_t most, Epoch& epoch);

  /// Returns whether the caller has a new ticket. If not, the queue may be destroyed at once.
  bool endTurn(Outcome outcome, Epoch epoch);

  /// The same, for a turn that began as TurnStart::Sorted.
  bool endSortedTurn(Outcome outcome, Epoch epoch);

  /// Whether a turn still runs that did when this last returned false.
  bool hasLingeringTurn();

  /// If more than `widest` events are to pass before the meter's next sample, only `gap` will.
  void narrowSampleGap(int widest, int gap);

  /// How many turns may run at once. It starts at 0, which runs none.
  void setConcurrency(int limit);

  /// The same, unless it is 0.
  void adjustConcurrency(int limit);

  /// The most turns that have run at once since the last call.
  int takeMostRunning();

  /// The most events that one turn takes.
  void setBatchLimit(std::size_t limit);

  /// While sorted, a turn is due after each arrival or poke(), not whenever events wait.
  void setSorted(bool sorted);
  void poke();

  /// Refuses senders that do not work for the consumer's runtime.
  void seal();

  /// Refuses every sender, and drops the predicate. What is queued can still be taken.
  void close();

  /// Drops what is queued and, unless a turn runs, what is lent, and counts it as discarded.
  void discardAll();

  /// Succeeds if the queue is closed and idle. It then issues no ticket, and stores no event, ever again.
  bool finishIfIdle();

  [[nodiscard]] Snapshot snapshot() const;

 private:
  enum class Verdict { Admitted, Full, Vetoed, Closed };
  enum class Phase { Open, Sealed, Closed, Finished };
  class Reservation;
  class Notices;

  enum class Push { Done, DoneWithTicket, Refused, Undecided };
  Push pushQuickly(api::EventPtr& event, bool mayRefuse) noexcept;
  void enqueueSlowly(api::EventPtr& event);
  bool enqueueLossySlowly(api::EventPtr& event);
  Verdict offer(api::EventBatch events, bool countRefusal);
  Verdict admit(api::EventBatch events, bool countRefusal);
  Verdict reserve(api::EventBatch events, bool countRefusal);
  Verdict consultPredicate(api::EventBatch events);
  bool fill(api::EventBatch events, bool evenIfClosed);
  void release(api::EventBatch events, bool passedGate) noexcept;
  [[noreturn]] void refuse(Verdict verdict) const;

  // These need lock_.
  [[nodiscard]] bool closedToCaller() const;
  [[nodiscard]] Verdict checkRoom(std::size_t count) const;
  void store(api::EventBatch events, Notices& notices);
  void meterArrivals(std::size_t count);
  [[gnu::cold]] void meterDepartures();
  void wait(WaitList& list, std::unique_lock<SpinLock>& lock, TimePoint deadline,
            TimePoint lookAgain = kNever);
  bool awaitEvents(std::unique_lock<SpinLock>& lock, int timeoutMillis);
  void noteWithdrawn(std::size_t count, WaitList::Wakeup& wakeup);
  void updateQuickLimit();
  [[nodiscard]] std::uint16_t sampleGap() const {
    return static_cast<std::uint16_t>(nextSample_ - counts_.accepted);
  }
  [[nodiscard]] bool hasWork() const { return (!buffer_.empty() && !sorted_) || poked_; }
  bool takeTicket() {
    if (ticketOut_ || running_ >= concurrency_ || !hasWork()) [[likely]]
      return false;
    return ticketOut_ = true;
  }

  template <class Change>
  void changeAndSchedule(Change change);

  // With the vtable pointer, these fill the two cache lines that a hop touches.
  mutable SpinLock lock_;
  bool ticketOut_ = false;
  bool sorted_ = false;
  bool poked_ = false;             ///< Only while sorted.
  std::uint32_t quickLimit_ = 0;   ///< Below this size a push needs no other check.
  Published<std::uint32_t> size_;  ///< Queued and reserved.
  int running_ = 0;
  int concurrency_ = 0;

  std::uint32_t batchLimit_ = UINT32_MAX;
  EventBuffer buffer_;
  QueueConsumer* const consumer_;
  [[no_unique_address]] WaitList takers_;  // so that its padding can hold what follows
  Epoch epoch_ = 0;
  bool metered_ = false;
  bool holdsSample_ = false;
  [[no_unique_address]] WaitList senders_;
  std::uint16_t nextSample_ = 0;  ///< The low bits of its position.
  const Stage* lastSender_ = nullptr;
  api::EventCounts counts_;

  const Options options_;
  Phase phase_ = Phase::Open;
  bool hasPredicate_ = false;  ///< Or a gate.
  int mostRunning_ = 0;        ///< Kept only while several may run.
  QueueGate* gate_ = nullptr;
  QueueMeter* meter_ = nullptr;
  int lingering_ = 0;  ///< Running turns of the previous epoch.
  bool alarmArmed_;
  std::atomic<bool> inStop_{false};
  std::size_t lent_ = 0;
  std::size_t withheld_ = 0;
  std::weak_ptr<void> owner_;

  mutable std::recursive_mutex admissionMutex_;
  api::PredicatePtr predicate_;
};

[[gnu::always_inline]] inline EventQueue::TurnStart EventQueue::beginTurn(std::vector<api::EventPtr>& batch,
                                                                          std::size_t most, Epoch& epoch) {
  WaitList::Wakeup wakeup;
  const std::lock_guard lock(lock_);
  epoch = epoch_;
  ticketOut_ = false;
  if (running_ >= concurrency_ || !hasWork()) [[unlikely]]
    return TurnStart::Nothing;
  if (sorted_) [[unlikely]] {
    mostRunning_ = std::max(mostRunning_, ++running_);
    poked_ = false;
    return TurnStart::Sorted;
  }
  std::size_t count = buffer_.size();
  if (concurrency_ > 1) [[unlikely]] {
    count = (count - 1) / static_cast<std::size_t>(concurrency_) + 1;
    mostRunning_ = std::max(mostRunning_, running_ + 1);
  }
  count = std::min({count, most, std::size_t{batchLimit_}});
  buffer_.take(batch, count);
  ++running_;
  size_ -= count;
  if (holdsSample_) [[unlikely]]
    meterDepartures();
  senders_.notify(wakeup);
  return takeTicket() ? TurnStart::TakenWithTicket : TurnStart::Taken;
}

inline bool EventQueue::endTurn(Outcome outcome, Epoch epoch) {
  const std::lock_guard lock(lock_);
  --running_;
  if (epoch != epoch_) [[unlikely]]
    --lingering_;
  counts_.handled += outcome.handled;
  if (outcome.failed + outcome.discarded != 0) [[unlikely]] {
    counts_.failed += outcome.failed;
    counts_.discarded += outcome.discarded;
  }
  return takeTicket();
}

}  // namespace seda::sandstorm::core
