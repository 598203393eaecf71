#pragma once

#include <sandstorm/api/internal/ResponseTimeControllerIF.h>
#include <sandstorm/core/TimeStampedEvent.h>
#include <sandstorm/core/control/AdmissionControl.h>
#include <sandstorm/core/queue/Envelopes.h>

#include <cmath>
#include <optional>
#include <stdexcept>

namespace seda::sandstorm::core {

/// A response-time controller of either scope, as a stage's controls see it.
class ResponseTimeGate : public api::ResponseTimeControllerIF {
 public:
  struct State {
    int outstanding = 0;
    std::optional<double> limit;
  };

  /// All of them or none.
  bool admit(Outgoing& outgoing) { return !enabled_ || admitEnabled(outgoing); }

  [[nodiscard]] State state() const {
    const State known = stateEnabled();
    return {known.outstanding, enabled_ ? known.limit : std::nullopt};
  }

  /// For `multiclass`, the target is that of the top class.
  void setTarget(double millis) final {
    if (!std::isfinite(millis) || millis <= 0) throw std::invalid_argument("a target must be more than 0");
    setClassTarget(classes_ - 1, millis / 1000);
  }

  virtual void setClassTarget(int requestClass, double seconds) = 0;

  void enable() final { enabled_ = true; }
  void disable() final { enabled_ = false; }

 protected:
  explicit ResponseTimeGate(const AdmissionControl::Settings& settings)
      : classes_(static_cast<int>(settings.targets.size())) {}

  /// When the event's response time began, if it is admitted `now`.
  static TimePoint birthOf(const api::EventPtr& event, TimePoint now) {
    const auto* stamped = api::event_cast<TimeStampedEvent>(event);
    return stamped != nullptr ? std::min(stamped->timestamp, now) : now;
  }

  const int classes_;

 private:
  virtual bool admitEnabled(Outgoing& outgoing) = 0;
  [[nodiscard]] virtual State stateEnabled() const = 0;

  std::atomic<bool> enabled_{true};
};

}  // namespace seda::sandstorm::core
