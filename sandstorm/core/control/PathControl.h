#pragma once

#include <sandstorm/core/control/AdmissionControl.h>

#include <cmath>
#include <deque>
#include <map>

namespace seda::sandstorm::core {

/// The decisions of a response-time controller whose scope is a path. The caller supplies the time and any
/// locking.
///
/// It knows nothing of the stages behind the door, which may change at any time. A request that has had to
/// queue somewhere ends one service time of the bottleneck after the request before it. So those gaps make
/// the path look like one stage, and AdmissionControl does the rest. Each class is a path of its own, since
/// it may take another route.
class PathControl {
 public:
  /// What is remembered of an admitted request.
  struct Entry {
    TimePoint admittedAt;
    int requestClass = 0;
    int backlog = 0;  ///< Of its class, with itself.
  };

  /// There must be a target for each class.
  PathControl(const AdmissionControl::Settings& settings, TimePoint now);

  /// All `count` requests or none.
  std::optional<Entry> admit(TimePoint now, int requestClass, int count);

  /// One of those will not enter after all.
  void withdraw(const Entry& entry);

  /// A request that has been dropped, at its deadline or since its client has gone, leaves a queue without
  /// being served. So it says nothing of the bottleneck's rate.
  enum class End { Done, Expired, Cancelled };

  /// Returns as AdmissionControl::completed() does.
  std::optional<double> finished(TimePoint now, const Entry& entry, TimePoint bornAt, End end = End::Done);

  /// Without priorities it is for every class.
  void setTarget(int requestClass, double target);
  [[nodiscard]] double target(int requestClass) const { return routes_.at(requestClass).target; }
  [[nodiscard]] int outstanding() const;

  /// The sum over the classes that are being shed, or nullopt if none is.
  [[nodiscard]] std::optional<double> limitAt(TimePoint now) const;

 private:
  struct Route {
    explicit Route(double given) : target(given), control({"path", {given}}) {}

    double target;
    AdmissionControl control;
    std::map<std::int64_t, int> byEpoch;  ///< The outstanding requests, by when they were admitted.
    TimePoint lastAdmission;
    TimePoint lastEnd;
    TimePoint queuedAt = TimePoint::min();  ///< When a request last spent much of its time in queues.
    double meanTime = 0;
    double leastTime = INFINITY;

    // The most that the path has lately been seen to bear.
    double provenBacklog = 0;
    double provenRate = 0;
  };

  [[nodiscard]] double aimedTarget(TimePoint now, int requestClass) const;
  [[nodiscard]] static double calmCap(const Route& route);
  static std::optional<double> serviceSample(Route& route, TimePoint now, const Entry& entry);
  [[nodiscard]] std::int64_t epochOf(TimePoint time) const { return (time - start_) / epoch_; }
  bool release(Route& route, const Entry& entry) const;

  const bool hasPriorities_;
  const Nanos epoch_;
  const TimePoint start_;
  std::deque<Route> routes_;
};

}  // namespace seda::sandstorm::core
