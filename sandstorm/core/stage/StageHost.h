#pragma once

#include <sandstorm/core/spi/Host.h>
#include <sandstorm/core/stage/StageScope.h>

namespace seda::sandstorm::core {

class AlarmClock;
class ExclusionGroups;
class ManagedStage;
class StageTimers;
class Tracer;

/// What a stage needs from its runtime.
class StageHost : public Host, public std::enable_shared_from_this<StageHost> {
 public:
  [[nodiscard]] virtual const std::shared_ptr<StageTimers>& timers() const = 0;

  /// Null unless requests are traced.
  [[nodiscard]] virtual const std::shared_ptr<Tracer>& tracer() const = 0;

  virtual ExclusionGroups& exclusionGroups() = 0;

  /// For the runtime's own brief, timed work. It outlasts the stages.
  virtual AlarmClock& housekeeping() = 0;

  /// Destroys the stage, as destroyStage() does.
  virtual void retire(const std::shared_ptr<ManagedStage>& stage) = 0;

  // The steps of a stage's life, for whatever observes it or holds something of its handler's.
  virtual void beforeInit(Stage& stage) = 0;
  virtual void beforeDestroy(Stage& stage) = 0;
  virtual void afterDestroy(Stage& stage) = 0;
};

}  // namespace seda::sandstorm::core
