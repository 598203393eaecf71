#pragma once

#include <sandstorm/core/exec/AlarmClock.h>
#include <sandstorm/core/runtime/ServiceTable.h>
#include <sandstorm/core/runtime/StageTable.h>
#include <sandstorm/core/runtime/StopSchedule.h>

namespace seda::sandstorm::core {

/// Destroys stages: one at any time, or all of them after the Drain.
class StageStopper {
 public:
  StageStopper(StageTable& stages, ServiceTable& services, const StopSchedule& schedule, Logger log);

  /// Destroys one stage. Without `wait`, whatever cannot be done at once is left to a thread of its own.
  void retire(const ManagedPtr& stage, bool wait);

  /// Destroys the closed stages, last started first. Returns false if a handler is still running.
  bool finishAll();

  /// Waits for such handlers, however long they take, and destroys their stages.
  void finishStragglers();

  /// Call it when every stage has finished.
  void stopServices();

  /// By then no handler should be running. It may move while a stop makes progress.
  [[nodiscard]] TimePoint patienceEnds() const;

  /// Logs the stages whose handlers are, and returns whether there are any.
  bool reportStuck();

 private:
  bool tryFinish(ManagedStage& stage);
  void finishLater(const ManagedPtr& stage, TimePoint deadline, Nanos pause);

  StageTable& stages_;
  ServiceTable& services_;
  const StopSchedule& schedule_;
  AlarmClock reaper_;
};

}  // namespace seda::sandstorm::core
