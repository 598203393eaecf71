#pragma once

#include <sandstorm/core/exec/AlarmClock.h>
#include <sandstorm/core/exec/DelayedAllocation.h>
#include <sandstorm/core/exec/Executor.h>

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

namespace seda::sandstorm::core {

/// When a stage with threads of its own starts one: `threadPool.allocation`.
enum class Allocation {
  Preallocated,  ///< At the start, and again if one that has ended for being idle is needed.
  OnDemand,      ///< For each turn, after which it ends.
  Delayed,       ///< When a turn has run for longer than a delay.
};

/// TPSTM: the threads of one stage. A thread that has been idle for long enough ends, down to a minimum.
///
/// Invariant, under mutex_: while ticket_ is set, a thread will look at it before it waits or ends, or an
/// alarm will try again to start one.
class DedicatedPool final : public Executor, public std::enable_shared_from_this<DedicatedPool> {
 public:
  struct Options {
    Allocation allocation = Allocation::Preallocated;
    int minThreads = 1;
    int initialThreads = 1;
    Millis idleTime{1000};
    Nanos allocationDelay{};
  };

  /// `clock` must last until release().
  DedicatedPool(Options options, AlarmClock& clock, Logger log);
  ~DedicatedPool() override;

  void schedule(Runnable& task) noexcept override;

  void provide(int limit) override;
  void setLimit(int limit) override;
  void release() override;

  /// Only the counts of threads may differ.
  void setOptions(Options options);

  [[nodiscard]] int threadsFor(int limit) const override;

 private:
  struct Member {
    std::condition_variable wakeup;
    bool woken = false;
    std::thread thread;
  };
  using Members = std::list<Member>;

  void work(Members::iterator self) noexcept;
  void enter(std::unique_lock<std::mutex>& lock);

  // These need mutex_.
  bool awaitTicket(Member& self, std::unique_lock<std::mutex>& lock);
  bool spendTicket(Turn& turn, std::unique_lock<std::mutex>& lock);
  void dispatch() noexcept;
  bool mayAddThread();
  bool tryAddThread() noexcept;
  void dispatchAgainAt(TimePoint time);
  [[nodiscard]] bool isUnattended() const { return ticket_ != nullptr && coming_ == 0; }
  [[nodiscard]] int size() const { return static_cast<int>(members_.size()); }

  Options options_;  ///< Its counts of threads are guarded by mutex_.
  AlarmClock& clock_;
  Logger log_;
  LogThrottle failures_;

  mutable std::mutex mutex_;
  std::atomic<int> entering_{0};  ///< Threads that wait in enter().
  std::condition_variable allEnded_;
  Members members_;
  std::vector<Member*> idle_;  ///< A stack, so that surplus threads stay idle and end.
  /// A thread that ends first joins those that have ended, and only then is one of them. So none waits for a
  /// chain of others.
  Members leaving_;
  Members ended_;
  Runnable* ticket_ = nullptr;
  int coming_ = 0;  ///< Threads that have been started or woken, and have yet to look for a ticket.
  int limit_ = 0;
  DelayedAllocation delayed_;
  bool alarmSet_ = false;
  bool released_ = false;
};

}  // namespace seda::sandstorm::core
