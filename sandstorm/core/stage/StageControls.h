#pragma once

#include <sandstorm/core/Predicates.h>
#include <sandstorm/core/spi/Report.h>
#include <sandstorm/core/stage/EventQueue.h>
#include <sandstorm/core/stage/ResponseTimeController.h>
#include <sandstorm/core/stage/StageSettings.h>

namespace seda::sandstorm::core {

/// Connects a stage's controllers to its queue and its turns. A stage with none has no such object.
class StageControls final : public AdmissionGate {
 public:
  /// A number that a controller publishes, under its name in the profile file.
  struct Gauge {
    std::string name;
    std::function<double()> read;
  };

  /// `owner` keeps this object alive, and `clock` lasts until the stage has finished.
  StageControls(const StageSettings& settings, EventQueue& queue, Executor& executor,
                api::StageStatsIF& stats, AlarmClock& clock, std::weak_ptr<void> owner);

  bool admit(Outgoing& outgoing) override;
  void refund(api::EventBatch events) noexcept override;

  void turnBegan();
  void turnEnded(TimePoint now, std::size_t events, Nanos elapsed);

  /// Null if it is off.
  ResponseTimeController* responseTime() { return responseTime_.get(); }

  /// How many turns may run at once now.
  [[nodiscard]] int concurrency() const;

  /// They may be read while this object lives.
  std::vector<Gauge> gauges(const std::string& stageName);

  /// The controllers' state, for the admin server.
  [[nodiscard]] std::vector<Figure> figures() const;

 private:
  void resizePoolLater();
  void resizePool();

  const StageSettings& settings_;
  EventQueue& queue_;
  Executor& executor_;
  api::StageStatsIF& stats_;
  AlarmClock& clock_;
  const std::weak_ptr<void> owner_;

  std::optional<MulticlassRateLimitingPredicate> rateLimit_;
  std::shared_ptr<ResponseTimeController> responseTime_;  ///< Its permits share it.

  mutable std::mutex mutex_;
  std::optional<PoolSizer> poolSizer_;
  std::optional<BatchSizer> batchSizer_;
  std::atomic<bool> resizeAlarmSet_{false};  ///< An idle stage at its least size sets no alarm.
};

}  // namespace seda::sandstorm::core
