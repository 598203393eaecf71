#pragma once

#include <sandstorm/core/base/Clock.h>
#include <sandstorm/core/base/LogSystem.h>

#include <functional>
#include <memory>
#include <optional>

namespace seda::sandstorm::core {

/// Runs actions at their deadlines, one at a time, on a thread that it starts when first needed. Actions
/// with equal deadlines run in the order set. Any thread may call it, actions too.
class AlarmClock {
 public:
  /// Its argument is false if the clock was stopped before the deadline. What it throws is logged.
  using Action = std::function<void(bool due)>;
  using Alarm = std::pair<TimePoint, std::uint64_t>;

  AlarmClock(std::string threadName, Logger log);
  AlarmClock(const AlarmClock&) = delete;
  AlarmClock& operator=(const AlarmClock&) = delete;
  ~AlarmClock();

  /// Starts the thread now, for an owner that must not fail to get one later.
  void start();

  /// Returns nullopt, and drops the action, once the clock is stopped.
  std::optional<Alarm> set(TimePoint deadline, Action action);

  /// Drops the action if it has not begun.
  void cancel(const Alarm& alarm);

  /// Waits for an action that is running, unless called from it, and calls the others with false.
  void stop();

  [[nodiscard]] const Logger& log() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace seda::sandstorm::core
