#pragma once

#include <sandstorm/api/internal/StageStatsIF.h>
#include <sandstorm/core/control/AdmissionControl.h>
#include <sandstorm/core/stage/EventQueue.h>
#include <sandstorm/core/stage/ResponseTimeGate.h>

#include <mutex>

namespace seda::sandstorm::core {

/// Applies AdmissionControl to the events of one stage. Each that it admits gets a Permit, which follows it
/// in whatever order a batch sorter releases them. Events without one, such as signals, are not measured.
class ResponseTimeController final : public ResponseTimeGate,
                                     public Permit::Issuer,
                                     public std::enable_shared_from_this<ResponseTimeController> {
 public:
  ResponseTimeController(AdmissionControl::Settings settings, const EventQueue& queue,
                         api::StageStatsIF& stats);

  /// How many events may be in the stage with no permit, that some may enter so from now on, and that some
  /// have.
  [[nodiscard]] double unmeasuredAllowed() const;
  void expectUnmeasured(TimePoint now);
  void countUnmeasured(std::size_t events);

  /// The events that are measured may wait behind a thousand that are not, and would tell too late that the
  /// handler has turned slow. So before a turn is timed, ask whether it is all of such events. If so, report
  /// what each took.
  [[nodiscard]] bool areUnmeasured(Envelopes envelopes) const;
  void recordUnmeasured(Nanos service);

  /// Call these around the handler.
  void callBegan();
  void callEnded(Envelopes envelopes, TimePoint now, Nanos service);

  [[nodiscard]] double getTarget() const override;
  void setClassTarget(int requestClass, double seconds) override;
  void adjustThreshold(api::EventBatch events, double serviceMillis) override;

 private:
  bool admitEnabled(Outgoing& outgoing) override;
  [[nodiscard]] State stateEnabled() const override;

  /// It may be called when the stage has gone, so it touches neither the queue nor the statistics.
  void dropped(const Permit& permit) noexcept override;

  const EventQueue& queue_;
  api::StageStatsIF& stats_;

  mutable std::mutex mutex_;
  AdmissionControl control_;
  std::uint32_t series_ = 0;  ///< Permits of an earlier one have been written off.
  bool refusing_ = false;

  /// From expectUnmeasured(), until an event that was admitted later is done. Otherwise kNever.
  Published<TimePoint> unmeasuredSince_{kNever};
};

}  // namespace seda::sandstorm::core
