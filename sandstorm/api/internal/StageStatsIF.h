#pragma once

#include <cstdint>

namespace seda::sandstorm::api {

/// What became of the events offered to a stage. Once it is idle, accepted = finished().
struct EventCounts {
  std::uint64_t accepted = 0;
  std::uint64_t refused = 0;    ///< The queue was full or closed, and the sender was told.
  std::uint64_t handled = 0;    ///< The handler returned.
  std::uint64_t failed = 0;     ///< The handler threw.
  std::uint64_t discarded = 0;  ///< The stage was destroyed first, and the log says so.
  std::uint64_t expired = 0;    ///< It went to handleExpired().

  [[nodiscard]] std::uint64_t finished() const { return handled + failed + discarded + expired; }
};

/// A stage's statistics. Any thread may use them.
class StageStatsIF {
 public:
  virtual ~StageStatsIF() = default;

  /// Restarts getTotalEvents() and the averages. getEventCounts() never restarts.
  virtual void reset() = 0;

  [[nodiscard]] virtual EventCounts getEventCounts() const = 0;

  /// Events given to the handler, whether it returned or threw.
  [[nodiscard]] virtual std::int64_t getTotalEvents() const = 0;

  /// Adds `events`, handled in `millis`, to the total and to the service rate.
  virtual void recordServiceRate(int events, double millis) = 0;

  /// Events a second of one thread's time in the handler: a moving average of samples, 0 before the first.
  [[nodiscard]] virtual double getServiceRate() const = 0;

  virtual void record90thRT(double millis) = 0;

  /// A moving average of what record90thRT() was given, in milliseconds; 0 before the first sample.
  [[nodiscard]] virtual double get90thRT() const = 0;
};

}  // namespace seda::sandstorm::api
