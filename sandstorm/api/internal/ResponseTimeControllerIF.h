#pragma once

#include <sandstorm/api/Types.h>

namespace seda::sandstorm::api {

/// Limits what a stage admits so that its 90th-percentile response time meets a target. Any thread may
/// call it.
class ResponseTimeControllerIF {
 public:
  virtual ~ResponseTimeControllerIF() = default;

  virtual void setTarget(double millis) = 0;
  [[nodiscard]] virtual double getTarget() const = 0;

  /// Reports that `events` have been handled, in `serviceMillis` altogether. The built-in thread managers
  /// report by themselves; this is for code that takes events from a stage's source.
  virtual void adjustThreshold(EventBatch events, double serviceMillis) = 0;

  /// A disabled controller admits everything.
  virtual void enable() = 0;
  virtual void disable() = 0;
};

}  // namespace seda::sandstorm::api
