#pragma once

#include <sandstorm/api/internal/StageStatsIF.h>
#include <sandstorm/core/control/PathControl.h>
#include <sandstorm/core/stage/ResponseTimeGate.h>

#include <mutex>

namespace seda::sandstorm::core {

/// Applies PathControl at the stage where requests enter a path. Each that it admits gets a node, which
/// reports the response time when all that followed from the event has finished.
class PathController final : public ResponseTimeGate, public std::enable_shared_from_this<PathController> {
 public:
  PathController(const AdmissionControl::Settings& settings, std::weak_ptr<api::StageStatsIF> stats);

  [[nodiscard]] double getTarget() const override;
  void setClassTarget(int requestClass, double seconds) override;

  /// It does nothing, since a handler's return says nothing of the rest of the path.
  void adjustThreshold(api::EventBatch /*events*/, double /*serviceMillis*/) override {}

 private:
  class PathPermit;

  bool admitEnabled(Outgoing& outgoing) override;
  [[nodiscard]] State stateEnabled() const override;
  void finished(const PathControl::Entry& entry, TimePoint bornAt, PathControl::End end) noexcept;

  const std::weak_ptr<api::StageStatsIF> stats_;

  mutable std::mutex mutex_;
  PathControl control_;
};

}  // namespace seda::sandstorm::core
