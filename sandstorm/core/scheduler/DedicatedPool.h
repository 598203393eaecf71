#pragma once

#include <sandstorm/core/log/LogSystem.h>
#include <sandstorm/core/scheduler/Executor.h>

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

namespace seda::sandstorm::core {

/// TPSTM: the threads of one stage. A thread that has been idle for long enough ends, down to a minimum,
/// and one is started again when a ticket finds none free, up to the stage's limit.
class DedicatedPool final : public Executor {
 public:
  struct Options {
    int minThreads = 1;
    Millis idleTime{1000};
  };

  DedicatedPool(Options options, Logger log);
  ~DedicatedPool() override;

  void schedule(Task& task) noexcept override;
  void expectLongTurn() noexcept override {}
  void provide(int limit) override;
  void release() override;
  [[nodiscard]] int threadsFor(int limit) const override;

 private:
  struct Member {
    std::condition_variable wakeup;
    bool roused = false;
    std::thread thread;
  };
  using Members = std::list<Member>;

  void work(Members::iterator self) noexcept;

  // These need mutex_.
  bool awaitTicket(Member& self, std::unique_lock<std::mutex>& lock);
  void addThread();
  bool tryAddThread() noexcept;
  [[nodiscard]] int size() const { return static_cast<int>(members_.size()); }

  const Options options_;
  Logger log_;
  LogThrottle failures_;

  mutable std::mutex mutex_;
  std::condition_variable allEnded_;
  Members members_;
  std::vector<Member*> idle_;  ///< A stack, so that surplus threads stay idle and end.
  std::thread lastEnded_;      ///< Each thread that ends joins the one before it.
  Task* ticket_ = nullptr;
  int limit_ = 0;
  bool released_ = false;
};

}  // namespace seda::sandstorm::core
