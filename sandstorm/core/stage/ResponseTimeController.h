#pragma once

#include <sandstorm/api/internal/ResponseTimeControllerIF.h>
#include <sandstorm/api/internal/StageStatsIF.h>
#include <sandstorm/core/control/AdmissionControl.h>
#include <sandstorm/core/stage/EventQueue.h>

#include <map>
#include <mutex>

namespace seda::sandstorm::core {

/// Applies AdmissionControl to real events: it remembers when each was admitted, in whatever order a batch
/// sorter releases them. Events that it has not admitted, such as signals, are not measured.
class ResponseTimeController final : public api::ResponseTimeControllerIF {
 public:
  /// What is kept of an event while the handler has it.
  struct Claim {
    bool admitted = false;
    TimePoint admittedAt;
    TimePoint bornAt;
    int requestClass = 0;
  };

  struct State {
    int outstanding = 0;
    std::optional<double> limit;
  };

  ResponseTimeController(AdmissionControl::Settings settings, const EventQueue& queue,
                         api::StageStatsIF& stats);

  bool admit(api::EventBatch events);
  void refund(api::EventBatch events) noexcept;

  /// Call these around the handler, with a claim for each event.
  void begin(api::EventBatch events, std::span<Claim> claims);
  void end(std::span<const Claim> claims, TimePoint now, Nanos service);

  [[nodiscard]] State state() const;

  /// For `multiclass`, these are about the top class.
  void setTarget(double millis) override;
  [[nodiscard]] double getTarget() const override;

  void adjustThreshold(api::EventBatch events, double serviceMillis) override;
  void enable() override { enabled_ = true; }
  void disable() override { enabled_ = false; }

 private:
  struct Waiting {
    std::weak_ptr<api::QueueElementIF> event;
    Claim claim;
  };

  // These need mutex_. The queue's size includes the events that are being offered.
  Claim take(const api::EventPtr& event);
  void forgetVanished(TimePoint now, int offered);
  [[nodiscard]] bool holdsOnlyStaleClaims(int offered) const;

  const EventQueue& queue_;
  api::StageStatsIF& stats_;
  const int classes_;
  std::atomic<bool> enabled_{true};

  mutable std::mutex mutex_;
  AdmissionControl control_;
  std::multimap<const api::QueueElementIF*, Waiting> waiting_;  ///< Oldest first, for one that is sent twice.
  TimePoint nextSweep_;
  bool refusing_ = false;
};

}  // namespace seda::sandstorm::core
