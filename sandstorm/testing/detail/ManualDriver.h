#pragma once

#include <sandstorm/core/exec/Executor.h>

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <random>
#include <utility>
#include <vector>

namespace seda::sandstorm::testing::detail {

/// Stands in for every thread of a runtime, and for time and chance, on the one thread that makes it. Turns
/// run and alarms ring only when that thread asks. Other threads may schedule.
class ManualDriver final : public core::Executor, public core::VirtualTime {
 public:
  /// Throws std::logic_error if the thread has one.
  ManualDriver();
  ManualDriver(const ManualDriver&) = delete;
  ManualDriver& operator=(const ManualDriver&) = delete;

  /// Gives the thread its real clock back. Stages may keep this object for longer.
  void leave();

  [[nodiscard]] core::TimePoint now() const override { return now_; }
  [[nodiscard]] core::TimePoint start() const override { return start_; }
  std::uint64_t draw() override { return random_(); }
  void adopt(std::weak_ptr<core::AlarmSource> alarms) override;

  /// Runs one turn, or else rings an alarm that is due. False if there is neither.
  bool step();

  /// Moves the clock to the next alarm, or to `limit` if that is earlier. False if it has no later time to go
  /// to.
  bool skipTowards(core::TimePoint limit);

  /// Does one piece of whatever might end the wait. Throws std::logic_error if nothing can.
  void wait(core::TimePoint lookAgain, core::TimePoint deadline, const void* task) override;

  /// Does the same, and takes real time, for the sake of sockets.
  void sleep(core::Nanos span) override;

  /// What the world outside the runtime does meanwhile, in each sleep().
  std::function<void()> whileSleeping;

  /// Waits in real time for another thread to schedule something.
  void awaitWork(core::Nanos span);

  /// The first that a handler has thrown since the last call, or null.
  std::exception_ptr takeException() { return std::exchange(thrown_, nullptr); }

  void schedule(core::Runnable& task) noexcept override;

  void provide(int /*limit*/) override {}
  void setLimit(int /*limit*/) override {}
  void release() override {}
  [[nodiscard]] int threadsFor(int limit) const override { return limit; }
  [[nodiscard]] bool stepsByEvent() const override { return true; }
  void handlerThrew() noexcept override;

 private:
  bool runOne(const void* preferred);
  std::pair<core::TimePoint, std::shared_ptr<core::AlarmSource>> earliest();

  const core::TimePoint start_ = core::RealClock::now();
  std::atomic<core::TimePoint> now_{start_};  ///< Only its own thread changes it.
  std::mt19937_64 random_;
  std::exception_ptr thrown_;
  std::vector<std::weak_ptr<core::AlarmSource>> alarms_;
  int waitsInTurn_ = 0;

  std::mutex mutex_;
  std::condition_variable scheduled_;
  std::deque<core::Runnable*> ready_;
};

}  // namespace seda::sandstorm::testing::detail
