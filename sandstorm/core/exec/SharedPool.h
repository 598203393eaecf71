// TPPTM: one pool of workers for all stages.
//
// A thread per stage pays a context switch at every hop. Here a stage that a handler makes runnable goes
// into the worker's run-next slot and runs when that handler returns: no other thread is woken, and the event
// stays in the cache. Everything else goes through one run queue.
//
// What keeps that fair:
//  - A chain of slot hops yields to the run queue after a time slice.
//  - A turn that is known to be long, or to block, bypasses the slot.
//  - PoolMonitor empties the slot of a worker whose turn is unexpectedly long. If the worker is blocked or
//    computing at length, the monitor sets it aside: it no longer counts towards the pool's CPUs, and
//    another worker takes its place.
//
// For cheap events a second worker costs more than it gives: a wake-up for every few, and a trip between
// caches for each. So one task may wait in the run queue, for up to a time slice, for a worker that is in
// short turns. A worker that keeps being woken for such tasks naps instead: nobody wakes it for a single
// task, and it joins in by itself if that task is not taken soon.
//
// Invariant, under lock_: if the run queue holds a task, then a worker is active, or the monitor has been
// asked for one; and while a worker is active, the monitor ticks. Worker objects live as long as the pool.
#pragma once

#include <sandstorm/core/BlockingScope.h>
#include <sandstorm/core/base/Futex.h>
#include <sandstorm/core/base/LogSystem.h>
#include <sandstorm/core/base/Threads.h>
#include <sandstorm/core/exec/RunQueue.h>
#include <sandstorm/core/spi/PollSource.h>

#include <deque>
#include <mutex>
#include <optional>
#include <thread>

namespace seda::sandstorm::core {

class PoolMonitor;

class SharedPool final : public Executor {
 public:
  /// How long a worker keeps to its own chain of stages while others wait in the run queue.
  static constexpr std::chrono::microseconds kTimeSlice{100};

  /// A BlockingScope for a wait that only another stage can end. Meanwhile the worker does not count towards
  /// `maxThreads`, or enough such waits would leave that stage no thread.
  class WaitForStage {
   public:
    WaitForStage() noexcept;
    WaitForStage(const WaitForStage&) = delete;
    WaitForStage& operator=(const WaitForStage&) = delete;
    ~WaitForStage();

   private:
    std::optional<BlockingScope> blocking_;
  };

  /// `cpus` workers run at once. With those set aside there are at most `maxThreads`.
  SharedPool(int cpus, int maxThreads, Logger log);
  ~SharedPool() override;

  void schedule(Task& task) noexcept override;
  void expectLongTurn() noexcept override;
  void provide(int limit) override;
  void setLimit(int /*limit*/) override {}
  void release() override {}
  [[nodiscard]] int threadsFor(int limit) const override { return limit; }

  /// For a task's turn. Unless other tasks wait, the worker waits in `source` and meanwhile counts as idle:
  /// the pool interrupts it when it has no other worker to spare. Returns whether it waited.
  bool awaitAsIdle(PollSource& source) noexcept;

  /// Call it first. An interrupt may come late, so the pool keeps the source alive.
  void keep(std::shared_ptr<PollSource> source);

  /// Ends every thread. No ticket may be out.
  void stop();

  [[nodiscard]] int threadCount() const;

 private:
  friend class BlockingScope;
  friend class PoolMonitor;

  struct alignas(64) Worker : Turn {
    enum class State { Vacant, Starting, Active, SetAside, Idle, Polling, Ended };

    explicit Worker(SharedPool& owner) : pool(owner) {}

    static Worker* calling() { return static_cast<Worker*>(Turn::current); }

    Task* takeNext() {
      if (next.load(std::memory_order_relaxed) == nullptr) [[unlikely]]
        return nullptr;
      return next.exchange(nullptr, std::memory_order_acquire);
    }

    Published<std::uint64_t> turns;
    Published<State> state{State::Vacant};  ///< Written under lock_.
    int blockingDepth = 0;
    bool wokenEarly = false;  ///< It was woken almost as soon as it last parked.
    SharedPool& pool;
    FutexWord woken{0};
    ThreadProbe probe;   ///< Under lock_.
    std::thread thread;  ///< Belongs to the monitor.
  };

  /// Whom to wake once the lock is released. Declare it before the lock guard.
  class Wakeups;

  void work(Worker& worker) noexcept;
  Task* afterTurn(Worker& worker, Task* again) noexcept;
  void requeue(Task& task) noexcept;
  Task* takeFromQueue(Worker& worker, Task* yielded) noexcept;
  bool park(Worker& worker, std::unique_lock<SpinLock>& lock) noexcept;
  bool nap(Worker& worker, std::unique_lock<SpinLock>& lock) noexcept;
  void setAside(Worker& worker) noexcept;
  void rejoin(Worker& worker) noexcept;

  /// Finds other workers for what waits for this one. Returns whether anything waited.
  bool relieve(Worker& worker) noexcept;

  /// Needs lock_. Brings in one more worker if the queue needs it and the CPUs allow.
  void recruit(Wakeups& wakeups) noexcept;

  /// Needs lock_. The worker counts towards the CPUs again.
  void activate(Worker& worker, Wakeups& wakeups) noexcept;

  /// For the monitor, which alone starts and joins workers. Needs no lock.
  bool addWorker();
  void joinEnded();

  const int cpus_;
  const int maxThreads_;
  Logger log_;

  alignas(64) mutable SpinLock lock_;
  RunQueue queue_;
  Published<int> active_;  ///< Workers that are Starting or Active.
  int threads_ = 0;
  int ended_ = 0;
  std::uint64_t wakeups_ = 0;
  bool monitorAsleep_ = false;
  bool workerWanted_ = false;
  const Worker* napper_ = nullptr;
  PollSource* awaited_ = nullptr;  ///< A worker waits in it, and has not been interrupted.
  std::uint64_t pops_ = 0;
  bool stopping_ = false;
  std::vector<Worker*> idle_;  ///< A stack, so that the same few stay warm and the rest can retire.
  FutexWord monitorBell_{0};

  std::atomic<int> waitingForStages_{0};
  std::mutex lifeMutex_;
  std::vector<std::shared_ptr<PollSource>> sources_;
  std::deque<Worker> workers_;  ///< Only the monitor reads or grows it, once that has started.
  std::unique_ptr<PoolMonitor> monitor_;
};

}  // namespace seda::sandstorm::core
