#include <sandstorm/core/stage/StageStats.h>

namespace seda::sandstorm::core {
namespace {

/// The weight that a moving average keeps for its past at each sample.
constexpr double kServiceMemory = 0.9;
constexpr double kResponseMemory = 0.7;

}  // namespace

std::int64_t StageStats::processed() const {
  const api::EventCounts counts = getEventCounts();
  return static_cast<std::int64_t>(counts.handled + counts.failed);
}

void StageStats::reset() {
  const std::int64_t total = processed();
  const std::lock_guard lock(lock_);
  totalOffset_ = -total;
  recentEvents_ = recentMillis_ = 0;
  responseTime_.reset();
}

std::int64_t StageStats::getTotalEvents() const {
  const std::lock_guard lock(lock_);
  return processed() + totalOffset_;
}

void StageStats::sampleTurn(std::size_t events, double millis) {
  const std::lock_guard lock(lock_);
  recentEvents_ = kServiceMemory * recentEvents_ + static_cast<double>(events);
  recentMillis_ = kServiceMemory * recentMillis_ + millis;
}

void StageStats::recordServiceRate(int events, double millis) {
  if (events <= 0) return;
  sampleTurn(static_cast<std::size_t>(events), millis);
  const std::lock_guard lock(lock_);
  totalOffset_ += events;
}

double StageStats::getServiceRate() const {
  const std::lock_guard lock(lock_);
  return recentMillis_ > 0 ? 1000 * recentEvents_ / recentMillis_ : 0;
}

void StageStats::record90thRT(double millis) {
  const std::lock_guard lock(lock_);
  responseTime_ = kResponseMemory * responseTime_.value_or(millis) + (1 - kResponseMemory) * millis;
}

double StageStats::get90thRT() const {
  const std::lock_guard lock(lock_);
  return responseTime_.value_or(0);
}

}  // namespace seda::sandstorm::core
