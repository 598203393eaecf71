#pragma once

#include <sandstorm/core/stage/TimerTable.h>

#include <set>

namespace seda::sandstorm::core {

class StageHost;

/// The timers that a runtime's stages have set: their clocks, and their part in the stop. They go on through
/// the drain, except that heartbeats are held back. Any thread may call it.
class StageTimers {
 public:
  /// Each of the `clocks` has its own lock and alarms, and a thread once it is used.
  StageTimers(StageHost& host, int clocks, Logger log);

  [[nodiscard]] StageHost& host() const { return host_; }

  /// The same one for the same `choice`.
  [[nodiscard]] const std::shared_ptr<AlarmClock>& clock(std::size_t choice) const {
    return clocks_[choice % clocks_.size()];
  }
  [[nodiscard]] const std::shared_ptr<AlarmClock>& clockFor(const std::string& stage) const {
    return clock(choiceOf(stage));
  }
  static std::size_t choiceOf(const std::string& stage) { return std::hash<std::string>()(stage); }

  void enrol(std::weak_ptr<TimerTable> table);

  /// In a stop, heartbeats would keep the stages from coming to rest. But a request may be waiting for one.
  void setHeartbeats(bool on);
  [[nodiscard]] bool holdsBack(const TimerTable::Entry& entry) const;

  /// Whether one with that role is due by then.
  [[nodiscard]] bool hasDue(TimerRole role, TimePoint by) const;

  /// Whether that handler has set one that delays a swap.
  [[nodiscard]] bool delaySwap(Tenure tenure) const;

  /// See TimerTable::endTenure().
  void endTenure(Tenure tenure);

  /// Drops every timer, and any that is set later.
  void stop();

  /// Logs, by stage and count, those that were or may have been work.
  void drop(std::vector<TimerTable::Entry> entries);

 private:
  [[nodiscard]] std::vector<std::shared_ptr<TimerTable>> tables() const;

  StageHost& host_;
  const Logger log_;
  std::vector<std::shared_ptr<AlarmClock>> clocks_;
  std::atomic<bool> heartbeats_{true};
  LogThrottle singleLosses_;

  mutable std::mutex mutex_;  ///< It comes after a table's.
  std::set<std::weak_ptr<TimerTable>, std::owner_less<>> tables_;
  std::size_t sweepAt_ = 0;
};

}  // namespace seda::sandstorm::core
