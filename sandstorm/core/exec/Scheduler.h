// The decisions of the shared pool: which worker runs which task, and when one is woken, steals, is set aside
// or rests. It starts no thread, waits for nothing and reads no clock, so tests and the simulation drive the
// same code as SharedPool does.
//
// A task that a handler makes runnable goes into its worker's run-next slot, or else into that worker's own
// queue, so a hop touches nothing that other cores write. Tasks from anywhere else go into the shared queue.
//
// There is a seat for each CPU, and a worker needs one to take tasks. One that blocks is set aside: it gives
// up its seat and its tasks. A worker is woken for a free seat
//  - at once, for a task in the shared queue that no searching worker is about to take;
//  - for a task in a worker's own queue, when that worker has been busy for a time slice, or is about to be.
// It then steals half of a queue. Workers that are kept busy by cheap events are also limited to the width:
// see WidthTuner.h.
//
// Invariants, which tests/models/pool.pml checks:
//  - Under lock_: if the shared queue holds a task, then a worker has a seat or the monitor has been called.
//  - A worker rests only when its own queue and slot are empty. So no wake-up is needed to get those run, and
//    the hints that decide on one are read with no lock.
// lock_ and a worker's lock are never held together, and Worker objects live as long as the scheduler.
#pragma once

#include <sandstorm/core/base/BiasedLock.h>
#include <sandstorm/core/exec/Pace.h>
#include <sandstorm/core/exec/RunQueue.h>

#include <mutex>
#include <vector>

namespace seda::sandstorm::core {

class Scheduler {
 public:
  /// How long a worker keeps to its own chain of stages while other tasks wait.
  static constexpr std::chrono::microseconds kTimeSlice{100};

  /// Its methods are for its own thread, unless they say otherwise.
  class alignas(64) Worker : public Turn {
   public:
    enum class State {
      Absent,    ///< It has no thread.
      Idle,      ///< Its thread sleeps until it is woken.
      Polling,   ///< Likewise, but input ends the sleep too.
      Woken,     ///< It has a seat, and its thread has yet to notice.
      Active,    ///< It has a seat.
      SetAside,  ///< It has none, and may only finish its turn.
    };

    /// Any thread may read these.
    [[nodiscard]] State state() const { return state_.get(); }
    [[nodiscard]] bool holdsTasks() const {
      return next.load(std::memory_order_relaxed) != nullptr || !queue_.empty();
    }
    [[nodiscard]] bool isInExtraTurn() const {
      return state() == State::SetAside && turns.get() == extraTurn_.get();
    }
    Published<std::uint64_t> turns;  ///< It also moves whenever the worker looks for one.

    Published<std::uint64_t> rounds;  ///< How often it has looked beyond its own chain of stages.

    Pace pace;

   private:
    friend class Scheduler;

    Published<State> state_{State::Absent};  ///< Under the scheduler's lock, except from Woken to Active.
    bool searching_ = false;
    bool keepsLast_ = false;  ///< Its slot is closed, but only so that the first send can be timed.
    bool helps_ = false;      ///< It was woken for another worker's tasks.
    bool isExtra_ = false;    ///< It was woken with no seat, for one task.
    int seat_ = -1;
    std::uint64_t turnsAtSlice_ = 0;
    std::uint64_t eventsAtSlice_ = 0;
    std::size_t nextVictim_ = 0;

    Published<std::uint64_t> extraTurn_;

    /// For the queue, and for emptying the slot.
    BiasedLock lock_;

    // Thieves watch this cache line.
    alignas(64) RunQueue queue_;
    Published<bool> cheap_;  ///< It counts against the width. Under the scheduler's lock.
  };

  /// What the scheduler needs done. It is called with no lock held.
  class Driver {
   public:
    virtual ~Driver() = default;
    virtual void wake(Worker& worker, Worker::State from) noexcept = 0;
    virtual void callMonitor() noexcept = 0;
  };

  struct Counts {
    std::uint64_t sharedLocks = 0;
    std::uint64_t wakeUps = 0;
  };

  /// What the monitor decides by.
  struct Status {
    int seated = 0;
    int resting = 0;  ///< Idle or polling.
    int cheap = 0;
    int waiting = 0;       ///< Tasks in the shared queue.
    bool crowded = false;  ///< See WidthTuner::Sample.
    std::uint64_t seatings = 0;
  };

  /// For `spin`, one worker looks for work before it rests even if none seems likely.
  Scheduler(Executor& executor, Driver& driver, int cpus, Nanos spin);

  /// From a thread that is not a worker.
  void submit(Runnable& task) noexcept;

  // For a worker in a turn.

  void submit(Worker& worker, Runnable& task) noexcept;
  void offerNext(Worker& worker) noexcept;
  void expectLongTurn(Worker& worker, LongTurn kind) noexcept;

  /// Any thread may call it. It does nothing to a worker that has no seat, but take its tasks.
  void setAside(Worker& worker) noexcept;

  /// Takes a seat again, if one is free.
  void rejoin(Worker& worker) noexcept;

  /// Unless other tasks wait, the worker gives up its seat until endPolling(). Returns whether it has.
  bool beginPolling(Worker& worker) noexcept;
  void endPolling(Worker& worker, Nanos span) noexcept;

  /// For a search that something other than a task has ended.
  void endSearch(Worker& worker) noexcept;

  // For a worker between turns.

  /// The next task, or null. `again` is the one that has just run, if it has more to do.
  Runnable* afterTurn(Worker& worker, Runnable* again) noexcept;

  /// One look at the shared queue and at the other workers'. Null if there is nothing for this one.
  Runnable* search(Worker& worker) noexcept;

  /// After searching in vain for `span`: what to do before the next search, if one is worth making.
  enum class Wait { Spin, Nap, Rest };
  Wait chooseWait(Worker& worker, Nanos span) noexcept;

  /// Tasks that wait for this worker or for any. Any thread may ask.
  [[nodiscard]] int tasksFor(const Worker& worker) const { return worker.queue_.size() + shared_.size(); }

  /// Returns false if the worker should search again instead. Otherwise it is Idle until Driver::wake().
  bool rest(Worker& worker) noexcept;

  /// Call it when the worker has been woken, or is new, after it has been idle for `span`.
  void resume(Worker& worker, Nanos span) noexcept;

  /// Makes an Idle worker Absent. Returns false if it is being woken.
  bool dismiss(Worker& worker) noexcept;

  // For the monitor.

  /// Gives a seat, if one is free, to an Absent worker whose thread is about to start. Without one, it takes
  /// just one task.
  void admit(Worker& worker, bool seated);

  /// Undoes admit().
  void expel(Worker& worker) noexcept;

  /// Wakes an idle worker to take one task with no seat. Null if none is idle.
  Worker* wakeExtra() noexcept;

  /// Finds other workers for what waits for this one, whose turn has proved long. Returns whether anything
  /// waited.
  bool relieve(Worker& worker) noexcept;

  /// Whether a task waits, and a seat is free, for a worker that does not exist.
  bool lacksWorker() noexcept;

  /// Whether more tasks wait in the shared queue than the workers that are on their way could take.
  [[nodiscard]] bool isBackedUp() const { return shared_.size() > searching_ + extrasComing_; }

  void setWidth(int width) noexcept;
  Status takeStatus() noexcept;

  /// Unless a worker has been seated since `status`, or any is, the next that is calls the monitor. Returns
  /// whether it will.
  bool letMonitorSleep(const Status& status) noexcept;

  [[nodiscard]] int cpus() const { return static_cast<int>(seats_.size()); }
  [[nodiscard]] Counts counts() const { return {sharedLocks_.get(), wakeUps_.get()}; }

 private:
  class Locked;

  static void push(Worker& worker, Runnable& task) noexcept {
    const std::lock_guard lock(worker.lock_);
    worker.queue_.push(task);
  }
  static void takeAll(Worker& worker, RunQueue& into) noexcept;
  static Runnable* keepAllButFirst(Worker& worker, RunQueue& tasks) noexcept;

  Runnable* endSlice(Worker& worker, Runnable* again) noexcept;
  Runnable* takeShared(Worker& worker) noexcept;
  Runnable* steal(Worker& worker) noexcept;

  /// Returns false if a seat is free, and there is no worker for it.
  bool askForHelp(Worker& worker) noexcept;
  void openSlot(Worker& worker) noexcept;
  void setSearching(Worker& worker, bool searching) noexcept;
  [[nodiscard]] bool isTooWide(const Worker& worker) const {
    return worker.cheap_.get() && cheap_.get() > width_.get();
  }

  // These need lock_.
  [[nodiscard]] bool sharedQueueNeedsWorker() noexcept;
  void recruit(Locked& locked) noexcept;
  bool wakeOne(Locked& locked, bool helps, bool cheap) noexcept;
  void seat(Locked& locked, Worker& worker, Worker::State state) noexcept;
  void unseat(Worker& worker, Worker::State state) noexcept;
  void setCheap(Worker& worker, bool cheap) noexcept;
  void makeExtra(Worker& worker) noexcept;

  Executor& executor_;
  Driver& driver_;
  const Nanos spin_;
  std::vector<std::atomic<Worker*>> seats_;

  // These change seldom while the pool is busy.
  alignas(64) Published<int> seated_;
  Published<int> resting_;
  Published<int> cheap_;
  Published<int> width_{1};
  std::atomic<bool> crowded_{false};

  /// Seated workers that have no task, and will look at the shared queue before they take one or rest.
  alignas(64) std::atomic<int> searching_{0};
  std::atomic<int> extrasComing_{0};

  alignas(64) SpinLock lock_;
  RunQueue shared_;
  Published<std::uint64_t> sharedLocks_;
  Published<std::uint64_t> wakeUps_;
  std::uint64_t seatings_ = 0;
  bool monitorAsleep_ = false;
  bool workerWanted_ = false;  ///< For the shared queue.
  bool helperWanted_ = false;  ///< For a worker's own.
  std::size_t present_ = 0;
  std::vector<int> freeSeats_;
  std::vector<Worker*> idle_;  ///< A stack, so that the same few stay warm and the rest can end.
  std::vector<Worker*> polling_;
};

inline Runnable* Scheduler::afterTurn(Worker& worker, Runnable* again) noexcept {
  if (worker.spent >= kTimeSlice || worker.slotOpenTo.load(std::memory_order_relaxed) == nullptr) [[unlikely]]
    return endSlice(worker, again);
  if (!worker.holdsTasks()) return again;
  const std::lock_guard lock(worker.lock_);
  if (again != nullptr) worker.queue_.push(*again);
  Runnable* const next = worker.next.load(std::memory_order_relaxed);
  if (next == nullptr) return worker.queue_.pop();
  worker.next.store(nullptr, std::memory_order_relaxed);
  return next;
}

}  // namespace seda::sandstorm::core
