// The real Scheduler and WidthTuner on simulated cores, with no threads and no clock.
//
// Events wander through a graph of stages. Each worker is a little state machine that makes the calls that
// SharedPool's threads would, and is charged for them: for a cache line that another core has written, for
// waiting for a lock, and for waking a thread. Memory bandwidth, NUMA and the kernel's scheduler are not
// modelled.
#pragma once

#include <sandstorm/core/exec/Scheduler.h>
#include <sandstorm/core/exec/WidthTuner.h>

#include <deque>
#include <queue>

#include "Graph.h"

namespace test {

using namespace seda::sandstorm::core;

class Simulation final : private Executor, private Scheduler::Driver {
 public:
  struct Costs {
    Nanos hop{20};       ///< With everything in the core's own cache.
    Nanos transfer{60};  ///< Of one cache line from another core.
    Nanos wakeCall{7'000};
    Nanos wakeDelay{28'000};
  };

  struct Load {
    Graph graph;
    Nanos work{};
    double blockingShare = 0;  ///< Of the steps. Such a step sleeps for up to 300 µs.
    unsigned seed = 1;
  };

  struct Totals {
    std::uint64_t steps = 0;
    std::uint64_t finishedEvents = 0;
    std::uint64_t poolLocks = 0;
    std::uint64_t wakeUps = 0;
  };

  Simulation(int cpus, Costs costs, Load load);
  Simulation(const Simulation&) = delete;
  Simulation& operator=(const Simulation&) = delete;
  ~Simulation() override;

  /// An outside thread sends an event that is to make that many steps.
  void send(int stage, std::uint64_t steps);

  /// Throws std::logic_error if the scheduler breaks a rule.
  void runFor(Nanos span);

  [[nodiscard]] Totals totals() const;
  [[nodiscard]] bool isAsleep() const { return agenda_.empty() && monitorAsleep_; }
  [[nodiscard]] int width() const { return width_; }
  [[nodiscard]] int mostAtOnce() const { return mostAtOnce_; }

 private:
  struct Stage;
  struct Worker;

  struct Appointment {
    Nanos time;
    std::uint64_t order;
    Worker* worker;
    bool operator<(const Appointment& other) const {
      return std::tie(time, order) > std::tie(other.time, other.order);
    }
  };

  // Executor
  void schedule(Runnable& task) noexcept override;
  void provide(int /*limit*/) override {}
  void setLimit(int /*limit*/) override {}
  void release() override {}
  [[nodiscard]] int threadsFor(int limit) const override { return limit; }

  // Driver
  void wake(Scheduler::Worker& worker, Scheduler::Worker::State from) noexcept override;
  void callMonitor() noexcept override;

  void monitor();
  void addWorker();
  void resumeAt(Worker& worker, Nanos time);

  /// Each of these is one phase of a worker, and says which comes next.
  void advance(Worker& worker);
  void search(Worker& worker);
  void beginTurn(Worker& worker, Runnable& task);
  void beginCall(Worker& worker);
  void endCall(Worker& worker);

  void enqueue(Stage& stage, std::uint64_t stepsLeft);
  void lock(Stage& stage, int linesUsed);

  /// Makes a call of the scheduler's, and charges for the pool's lock if that has taken it.
  template <class Call>
  auto charged(Call call);

  const Costs costs_;
  const Load load_;
  std::mt19937 random_;
  Scheduler scheduler_;
  WidthTuner tuner_;
  std::vector<std::unique_ptr<Stage>> stages_;
  std::vector<std::unique_ptr<Worker>> workers_;

  std::priority_queue<Appointment> agenda_;
  std::uint64_t appointments_ = 0;
  Nanos now_{};
  Nanos clock_{};  ///< Of the thread that is acting: now_, and what it has been charged since.
  Worker* acting_ = nullptr;
  Nanos poolLockFreeAt_{};

  Nanos nextTick_{};
  bool monitorCalled_ = false;
  bool monitorAsleep_ = false;
  Scheduler::Status lastStatus_;
  int width_ = 1;

  Totals totals_;
  int inCalls_ = 0;
  int mostAtOnce_ = 0;
};

}  // namespace test
