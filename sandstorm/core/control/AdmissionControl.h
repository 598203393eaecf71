#pragma once

#include <sandstorm/core/control/SheddingPolicy.h>

#include <optional>
#include <string>

namespace seda::sandstorm::core {

/// The decisions of a response-time controller. The caller supplies the time and any locking.
///
/// A limit that is tight enough for the target would also refuse the chance bursts of a stage that is not
/// overloaded. So a stage starts calm, and admits up to a generous backlog. It sheds load, by its type's
/// policy, from when that backlog is reached or responses stay late, until the load offered fits again.
/// A stage with nothing outstanding always admits, so measuring never stops.
class AdmissionControl {
 public:
  struct Settings {
    std::string type;
    std::vector<double> targets;  ///< In seconds, by request class. Only `multiclass` has several.
  };

  /// What may be admitted on trust, before the first event has been timed, and for each of the first few.
  static constexpr double kColdBacklog = 128;

  explicit AdmissionControl(Settings settings);
  AdmissionControl(const AdmissionControl&) = delete;
  AdmissionControl& operator=(const AdmissionControl&) = delete;

  /// All `count` events or none.
  bool admit(TimePoint now, int requestClass, int count) {
    return admit(now, requestClass, count, backlogCap(now));
  }

  /// For a caller that knows better how many a calm stage may hold.
  bool admit(TimePoint now, int requestClass, int count, double cap);

  /// For how long a calm stage lets an event wait, if it finishes one in each `gap`.
  [[nodiscard]] double calmWait(double gap) const;

  /// How many events may be outstanding without its hearing of each: none, unless they are so cheap that it
  /// would be a large part of their cost and they are no threat to the target.
  [[nodiscard]] double unmeasuredAllowed() const;
  void countUnmeasured(std::size_t events) { window_.offered += static_cast<double>(events); }

  /// What such an event has taken of the handler's time.
  void recordUnmeasured(double service) { load_.recordService(service); }

  /// Admitted events will not be completed after all.
  void forget(int count) { load_.outstanding -= count; }

  /// Events are outstanding that admit() has not counted.
  void remember(int count) { load_.outstanding += count; }

  /// The handler begins and ends some events. Between the two, report each with completed().
  void workBegan();
  void workEnded() { --running_; }

  /// Now and then it returns the 90th percentile of the latest response times.
  std::optional<double> completed(TimePoint now, const Completion& done);

  void setTarget(int requestClass, double target) { load_.targets.at(requestClass) = target; }
  void setLeastResponse(double least) { load_.leastResponse = least; }
  [[nodiscard]] const Load& load() const { return load_; }
  [[nodiscard]] bool isShedding() const { return policy_ != nullptr; }

  /// The policy's limit, or nullopt while calm.
  [[nodiscard]] std::optional<double> limit() const;

  /// The limit that an event would meet now. A stage that is offered nothing has no occasion to turn calm.
  [[nodiscard]] std::optional<double> limitAt(TimePoint now) const;

 private:
  /// What has happened since the mode was last reviewed.
  struct Window {
    TimePoint began;
    double offered = 0;
    double refused = 0;
    double completed = 0;
    double late = 0;
    int mostRunning = 0;
  };

  void review(TimePoint now);
  void beginShedding(TimePoint now);
  [[nodiscard]] bool overloadIsOver(TimePoint now) const;
  [[nodiscard]] bool hangs(TimePoint now) const;
  [[nodiscard]] double backlogCap(TimePoint now) const;

  const std::string type_;
  Load load_;
  int running_ = 0;
  Window window_;
  TimePoint firstAdmission_;
  int sinceProgress_ = 0;  ///< Events admitted since the last was completed.
  TimePoint suspectSince_;
  TimePoint lastRefusal_;
  TimePoint sheddingSince_;
  std::unique_ptr<SheddingPolicy> policy_;
  std::vector<double> responses_;
  TimePoint responsesSince_;
};

}  // namespace seda::sandstorm::core
