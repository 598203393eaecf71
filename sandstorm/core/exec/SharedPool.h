// TPPTM: one pool of workers for all stages. Scheduler.h has its decisions, and this has its threads.
//
// A thread per stage pays a context switch at every hop. Here a stage that a handler makes runnable runs on
// the same worker when that handler returns: no other thread is woken, and the event stays in the cache.
// PoolMonitor sees to turns that prove long or block.
#pragma once

#include <sandstorm/core/BlockingScope.h>
#include <sandstorm/core/base/Futex.h>
#include <sandstorm/core/base/LogSystem.h>
#include <sandstorm/core/base/Threads.h>
#include <sandstorm/core/exec/Scheduler.h>
#include <sandstorm/core/spi/PollSource.h>
#include <sandstorm/core/spi/Report.h>

#include <deque>
#include <mutex>
#include <optional>
#include <thread>

namespace seda::sandstorm::core {

class PoolMonitor;

class SharedPool final : public Executor, private Scheduler::Driver {
 public:
  struct Options {
    int cpus = 1;        ///< Workers that run at once.
    int maxThreads = 1;  ///< With those that are set aside.
    Nanos spin{};        ///< How long a worker looks for work before it sleeps, even if none seems likely.
  };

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

  SharedPool(Options options, Logger log);
  ~SharedPool() override;

  void schedule(Runnable& task) noexcept override;
  void expectLongTurn(LongTurn kind) noexcept override;
  void offerNext() noexcept override;
  void provide(int limit) override;
  void setLimit(int /*limit*/) override {}
  void release() override {}
  [[nodiscard]] int threadsFor(int limit) const override { return limit; }

  /// For a turn: returns as source.gather(`most`) does. If that has nothing, and the worker has and finds no
  /// other task, it first waits there. Meanwhile it counts as idle, and the pool interrupts it when it has no
  /// other worker to spare.
  int gatherInput(PollSource& source, int most) noexcept;

  /// Call it first. An interrupt may come late, so the pool keeps the source alive.
  void keep(std::shared_ptr<PollSource> source);

  /// Ends every thread. No ticket may be out.
  void stop();

  [[nodiscard]] int cpus() const { return scheduler_.cpus(); }
  void describe(Report& report) const;

 private:
  friend class BlockingScope;
  friend class PoolMonitor;

  struct Worker final : Scheduler::Worker {
    explicit Worker(SharedPool& owner) : pool(owner) {}

    static Worker* calling() { return static_cast<Worker*>(Turn::current); }

    alignas(64) SharedPool& pool;
    int blockingDepth = 0;
    FutexWord woken{0};
    std::atomic<PollSource*> source{nullptr};  ///< In which it last waited.
    std::atomic<ThreadProbe> probe;
    std::thread thread;  ///< Belongs to the monitor.
  };

  void wake(Scheduler::Worker& worker, Worker::State from) noexcept override;
  void callMonitor() noexcept override;

  enum class Found { Nothing, AtOnce, AfterNap };

  void work(Worker& worker) noexcept;
  int awaitInput(Worker& worker, PollSource& source, int most) noexcept;
  Runnable* awaitTask(Worker& worker) noexcept;
  template <class Look>
  Found keepSearching(Worker& worker, TimePoint since, Look look) noexcept;
  bool sleep(Worker& worker) noexcept;

  /// For the monitor, which alone starts and joins workers. Null if there may be no more.
  Worker* addWorker(bool seated);
  void joinEnded();

  const Options options_;
  Logger log_;
  Scheduler scheduler_;

  FutexWord monitorBell_{0};
  std::atomic<bool> stopping_{false};
  std::atomic<bool> started_{false};
  std::atomic<int> threads_{0};
  std::atomic<int> waitingForStages_{0};

  std::mutex lifeMutex_;
  std::vector<std::shared_ptr<PollSource>> sources_;
  std::deque<Worker> workers_;  ///< Only the monitor reads or grows it, once that has started.
  std::vector<Worker*> vacant_;
  std::unique_ptr<PoolMonitor> monitor_;

  std::mutex endedMutex_;
  std::vector<Worker*> ended_;  ///< Their threads are yet to be joined.
};

}  // namespace seda::sandstorm::core
