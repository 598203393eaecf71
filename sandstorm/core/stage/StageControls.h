#pragma once

#include <sandstorm/core/control/RateLimit.h>
#include <sandstorm/core/spi/Report.h>
#include <sandstorm/core/stage/EventQueue.h>
#include <sandstorm/core/stage/ResponseTimeController.h>
#include <sandstorm/core/stage/StageSettings.h>

namespace seda::sandstorm::core {

/// Connects a stage's controllers to its queue and its turns. A stage with none has no such object.
///
/// Asking them takes several times as long as a hop. So while cheap events come thick and fast and no limit
/// is near, the queue is given passes for about 10 ms' worth. Those events are charged to the rate
/// limit afterwards, and the response times are sampled.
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

  /// Follows what has changed of the rates, the targets and the pool's size.
  void revise(const StageSettings& before, const StageSettings& after);

  bool admit(Outgoing& outgoing) override;
  void refund(api::EventBatch events) noexcept override;

  /// The handler may have turned slow, so the next event is measured.
  void withdrawPasses() { queue_.withholdPasses(); }

  void turnBegan();
  void turnEnded(TimePoint now, std::size_t events, Nanos elapsed);

  /// Each is null if it is off, and the second also if the scope is a path.
  ResponseTimeGate* responseTime() { return responseTime_.get(); }
  ResponseTimeController* stageTime() { return stageTime_; }

  /// How many turns may run at once now, if that is for a controller to say.
  [[nodiscard]] std::optional<int> concurrency() const;

  /// They may be read while this object lives.
  std::vector<Gauge> gauges(const std::string& stageName);

  /// The controllers' state, for the admin server.
  [[nodiscard]] std::vector<Figure> figures() const;

 private:
  bool admitEach(Outgoing& outgoing);
  void setRates(const std::vector<StageSettings::RateLimit>& limits);
  void settlePasses();
  void grantPasses(std::size_t admitted);
  void resizePoolLater();
  void resizePool();

  const StageSettings& settings_;  ///< As they were at the start.
  EventQueue& queue_;
  Executor& executor_;
  api::StageStatsIF& stats_;
  AlarmClock& clock_;
  const std::weak_ptr<void> owner_;

  /// It has no classes if there is no limit. They change only under both mutexes.
  RateLimit rateLimit_;
  std::shared_ptr<ResponseTimeGate> responseTime_;  ///< Its permits share it.
  ResponseTimeController* stageTime_ = nullptr;

  // Under the mutex of the queue's Admission.
  std::uint32_t passes_ = 0;  ///< As last granted.
  std::uint32_t passesUsed_ = 0;
  TimePoint grantedAt_;

  mutable std::mutex mutex_;
  std::optional<PoolSizer> poolSizer_;
  std::optional<BatchSizer> batchSizer_;
  std::atomic<bool> resizeAlarmSet_{false};  ///< An idle stage at its least size sets no alarm.
};

}  // namespace seda::sandstorm::core
