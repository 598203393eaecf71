#pragma once

#include <sandstorm/core/SandstormConfig.h>
#include <sandstorm/core/spi/Service.h>

#include <mutex>

namespace seda::sandstorm::core {

/// When a stop must end. That is `shutdownTimeout` after it begins, but a stop that nobody is waiting for
/// gets that much again whenever it makes progress. Any thread may use it.
class StopSchedule {
 public:
  explicit StopSchedule(const SandstormConfig& config);

  [[nodiscard]] Millis timeout() const { return timeout_; }

  void request(StopCause cause, TimePoint now);
  void begin(TimePoint now);
  [[nodiscard]] StopCause cause() const;

  /// It counts in a reload.
  void transferMoved(TimePoint now);

  /// It counts unless the config sets the timeout. Returns whether the deadline is now still to come.
  bool backlogFell(TimePoint now);

  /// From then on, only the runtime's own threads may send.
  [[nodiscard]] TimePoint halfTime() const;
  [[nodiscard]] TimePoint deadline() const;

 private:
  const Millis timeout_;
  const Millis reloadTimeout_;
  const bool timeoutIsSet_;

  mutable std::mutex mutex_;
  StopCause cause_ = StopCause::Application;
  TimePoint limit_ = kNever;
  TimePoint progressAt_;
};

}  // namespace seda::sandstorm::core
