#pragma once

#include <sandstorm/core/exec/Executor.h>

#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace seda::sandstorm::core {

class StageHost;

/// Stands in for every thread of a runtime, and for time, on the one thread that makes it. Turns run and
/// alarms ring only when that thread asks. Other threads may schedule.
class ManualDriver final : public Executor {
 public:
  /// An AlarmClock with no thread.
  class Alarms {
   public:
    virtual ~Alarms() = default;
    [[nodiscard]] virtual TimePoint next() = 0;
    virtual void ringNext() = 0;
  };

  /// Throws std::logic_error if the thread has one.
  ManualDriver();
  ManualDriver(const ManualDriver&) = delete;
  ManualDriver& operator=(const ManualDriver&) = delete;

  /// Gives the thread its real clock back. Stages may keep this object for longer.
  void leave();

  /// The calling thread's, or null.
  static ManualDriver* current();

  void adopt(std::weak_ptr<Alarms> alarms);

  /// Runs one turn, or else rings an alarm that is due. False if there is
  /// neither.
  bool step();

  /// Moves the clock to the next alarm, or to `limit` if that is earlier. False if it has no later time to go
  /// to.
  bool skipTowards(TimePoint limit);

  /// What the thread does where it would block on the queue of `consumer`: one piece of whatever might end
  /// the wait. Throws std::logic_error if nothing can.
  void standInForWait(TimePoint lookAgain, TimePoint deadline, const Task* consumer);

  /// The same where it would sleep. That takes real time, for the sake of sockets.
  void standInForSleep(Nanos span);

  /// Waits in real time for another thread to schedule something.
  void awaitWork(Nanos span);

  /// The first that a handler has thrown since the last call, or null.
  std::exception_ptr takeException() { return std::exchange(thrown_, nullptr); }

  void schedule(Task& task) noexcept override;
  void expectLongTurn() noexcept override {}
  void provide(int /*limit*/) override {}
  void setLimit(int /*limit*/) override {}
  void release() override {}
  [[nodiscard]] int threadsFor(int limit) const override { return limit; }
  [[nodiscard]] bool stepsByEvent() const override { return true; }
  void handlerThrew() noexcept override;

  StageHost* host = nullptr;  ///< The runtime that it drives.

 private:
  bool runOne(const Task* preferred);
  std::pair<TimePoint, std::shared_ptr<Alarms>> earliest();

  TimePoint now_ = RealClock::now();
  std::exception_ptr thrown_;
  std::vector<std::weak_ptr<Alarms>> alarms_;
  int waitsInTurn_ = 0;

  std::mutex mutex_;
  std::condition_variable scheduled_;
  std::deque<Task*> ready_;
};

}  // namespace seda::sandstorm::core
