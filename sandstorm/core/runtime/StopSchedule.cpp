#include <sandstorm/core/runtime/StopSchedule.h>

namespace seda::sandstorm::core {

StopSchedule::StopSchedule(const SandstormConfig& config)
    : timeout_(config.getInt("global.shutdownTimeout")),
      reloadTimeout_(std::max(timeout_, Millis(config.getInt("global.workers.reloadTimeout")))),
      timeoutIsSet_(config.isSet("global.shutdownTimeout")) {}

void StopSchedule::request(StopCause cause, TimePoint now) {
  const std::lock_guard lock(mutex_);
  if (cause_ == StopCause::Signal || cause == StopCause::Application) return;
  cause_ = cause;
  limit_ = std::min(limit_, now + (cause == StopCause::Signal ? timeout_ : reloadTimeout_));
}

void StopSchedule::begin(TimePoint now) {
  const std::lock_guard lock(mutex_);
  progressAt_ = now;
}

StopCause StopSchedule::cause() const {
  const std::lock_guard lock(mutex_);
  return cause_;
}

void StopSchedule::transferMoved(TimePoint now) {
  const std::lock_guard lock(mutex_);
  if (cause_ == StopCause::Reload) progressAt_ = now;
}

bool StopSchedule::backlogFell(TimePoint now) {
  const std::lock_guard lock(mutex_);
  if (timeoutIsSet_ || now >= limit_) return false;
  progressAt_ = now;
  return true;
}

TimePoint StopSchedule::halfTime() const { return deadline() - timeout_ / 2; }

TimePoint StopSchedule::deadline() const {
  const std::lock_guard lock(mutex_);
  return std::min(limit_, progressAt_ + timeout_);
}

}  // namespace seda::sandstorm::core
