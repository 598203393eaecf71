#pragma once

#include <sandstorm/api/internal/StageStatsIF.h>
#include <sandstorm/core/stage/EventQueue.h>

namespace seda::sandstorm::core {

/// The counts are the queue's. This adds the averages, which are fed by samples.
class StageStats final : public api::StageStatsIF {
 public:
  explicit StageStats(const EventQueue& queue) : queue_(queue) {}

  void reset() override;
  [[nodiscard]] api::EventCounts getEventCounts() const override { return queue_.snapshot().counts; }
  [[nodiscard]] std::int64_t getTotalEvents() const override;
  void recordServiceRate(int events, double millis) override;
  [[nodiscard]] double getServiceRate() const override;
  void record90thRT(double millis) override;
  [[nodiscard]] double get90thRT() const override;

  /// A timed turn, whose events the queue counts.
  void sampleTurn(std::size_t events, double millis);

 private:
  [[nodiscard]] std::int64_t processed() const;

  const EventQueue& queue_;
  mutable SpinLock lock_;
  std::int64_t totalOffset_ = 0;
  double recentEvents_ = 0;
  double recentMillis_ = 0;
  std::optional<double> responseTime_;
};

}  // namespace seda::sandstorm::core
