// What response-time control knows of a stage. Spans of time are in seconds.
#pragma once

#include <sandstorm/core/base/Clock.h>
#include <sandstorm/core/control/SlowdownDetector.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

namespace seda::sandstorm::core {

/// An admitted event that the handler has finished with.
struct Completion {
  TimePoint admittedAt;
  double priorAge = 0;                ///< How old it was when it was admitted.
  double response = 0;                ///< That, and its time in the stage.
  std::optional<double> service = 0;  ///< Its share of the handler's time, if that is known.
  int requestClass = 0;
  bool hasExpired = false;  ///< On a path: it is late, however soon it was given up.
};

struct Load {
  /// The share of a target to steer for, so that noise stays below the target too.
  static constexpr double kAim = 0.85;

  /// The machine itself may stand still for this long.
  static constexpr double kPause = 0.1;

  /// By request class, lowest first.
  std::vector<double> targets;
  std::vector<TimePoint> lastOffered;

  /// Admitted and not finished.
  int outstanding = 0;

  /// The most turns that have lately run at once. A thread manager may supply fewer than a stage's limit.
  int threads = 1;

  std::uint64_t completed = 0;
  double meanService = 0;
  double meanPriorAge = 0;
  double leastResponse = 0;   ///< On a path: the part of a response that is no wait in a queue.
  double serviceSamples = 0;  ///< Since service last became slower.
  SlowdownDetector slowdown;

  /// The time between completions while every thread is busy.
  [[nodiscard]] double gap() const { return std::max(meanService, 1e-8) / threads; }

  /// How many events the stage can finish in `span`. By Little's law, that many may be outstanding if each is
  /// to take `span`.
  [[nodiscard]] double eventsIn(double span) const { return span / gap(); }

  [[nodiscard]] double aim(int requestClass) const { return kAim * targets[requestClass]; }

  /// What is left of the aim for this stage, after the time that events spend before it.
  [[nodiscard]] double budget(int requestClass) const {
    return std::max(aim(requestClass) - meanPriorAge, aim(requestClass) / 10);
  }

  /// The means remember a backlog or a quarter of a second, so one pause of the machine barely moves them.
  [[nodiscard]] double memory() const { return std::max(64.0, eventsIn(std::max(0.25, targets[0]))); }

  void record(const Completion& done) {
    meanPriorAge += (done.priorAge - meanPriorAge) / std::min(static_cast<double>(++completed), memory());
    if (done.service) recordService(*done.service);
  }

  void recordService(double service) {
    const double alarming = std::max(kPause, targets[0]);
    const auto slower = serviceSamples > 0 ? slowdown.add(service, meanService, alarming) : std::nullopt;
    serviceSamples = slower ? slower->samples : serviceSamples + 1;
    meanService =
        slower ? slower->mean : meanService + (service - meanService) / std::min(serviceSamples, memory());
  }
};

/// It reorders the samples, of which there must be at least one.
inline double ninetiethPercentile(std::vector<double>& samples) {
  const auto nth = samples.begin() + static_cast<std::ptrdiff_t>(samples.size() * 9 / 10);
  std::nth_element(samples.begin(), nth, samples.end());
  return *nth;
}

}  // namespace seda::sandstorm::core
