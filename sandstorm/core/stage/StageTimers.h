#pragma once

#include <sandstorm/core/stage/TimerTable.h>

#include <set>

namespace seda::sandstorm::core {

class StageHost;

/// The timers that a runtime's stages have set: their clock, and their part in the stop. They go on through
/// the drain, except that heartbeats are held back. Any thread may call it.
class StageTimers {
 public:
  StageTimers(StageHost& host, Logger log);

  [[nodiscard]] StageHost& host() const { return host_; }

  [[nodiscard]] const std::shared_ptr<AlarmClock>& clock() const { return clock_; }
  void enrol(std::weak_ptr<TimerTable> table);

  /// In a stop, heartbeats would keep the stages from coming to rest. But a request may be waiting for one.
  void setHeartbeats(bool on);
  [[nodiscard]] bool holdsBack(const TimerTable::Entry& entry) const;

  /// Whether one with that role is due by then.
  [[nodiscard]] bool hasDue(TimerRole role, TimePoint by) const;

  /// Drops every timer, and any that is set later.
  void stop();

  /// Logs, by stage and count, those that were or may have been work.
  void drop(std::vector<TimerTable::Entry> entries);

 private:
  [[nodiscard]] std::vector<std::shared_ptr<TimerTable>> tables() const;

  StageHost& host_;
  const Logger log_;
  const std::shared_ptr<AlarmClock> clock_;
  std::atomic<bool> heartbeats_{true};
  LogThrottle singleLosses_;

  mutable std::mutex mutex_;  ///< It comes after a table's.
  std::set<std::weak_ptr<TimerTable>, std::owner_less<>> tables_;
  std::size_t sweepAt_ = 0;
};

}  // namespace seda::sandstorm::core
