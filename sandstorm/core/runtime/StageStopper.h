#pragma once

#include <sandstorm/core/exec/AlarmClock.h>
#include <sandstorm/core/runtime/ServiceTable.h>
#include <sandstorm/core/runtime/StageTable.h>

namespace seda::sandstorm::core {

/// Takes stages through their end: drain, close, discard what the timeout leaves, destroy.
class StageStopper {
 public:
  StageStopper(StageTable& stages, ServiceTable& services, Millis timeout, Logger log);

  /// Destroys one stage. Without `wait`, whatever cannot be done at once is left to a thread of its own.
  void retire(const ManagedPtr& stage, bool wait);

  /// Runs all stages until neither they nor the services have work, and closes them.
  void drainAll();

  /// Destroys the closed stages, last started first. Returns false if a handler is still running.
  bool finishAll();

  /// Waits for such handlers, however long they take, and destroys their stages.
  void finishStragglers();

  /// Call it when every stage has finished.
  void stopServices();

  /// By this long after a stop began, no handler should be running.
  [[nodiscard]] Millis patience() const;

  /// Logs the stages whose handlers are, and returns whether there are any.
  bool reportStuck();

 private:
  bool tryFinish(ManagedStage& stage);
  void finishLater(const ManagedPtr& stage, TimePoint deadline, Nanos pause);
  [[nodiscard]] bool allAtRest(bool servicesToo) const;

  StageTable& stages_;
  ServiceTable& services_;
  const Millis timeout_;
  TimePoint drainDeadline_;
  AlarmClock reaper_;
};

}  // namespace seda::sandstorm::core
