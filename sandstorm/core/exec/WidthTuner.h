#pragma once

#include <sandstorm/core/spi/Time.h>

#include <cstdint>

namespace seda::sandstorm::core {

/// Chooses the width: how many workers may be busy with cheap events. The caller supplies the time.
///
/// No rule can tell. Two chains that share nothing run twice as fast on two cores, and stages that all talk
/// to each other run at a third of the speed. It depends on the machine too, and on what else needs its
/// cores. So the tuner tries a width for a few ticks, and keeps it if more events are handled. A trial that
/// fails is repeated ever more rarely, and the more so the more it has cost.
class WidthTuner {
 public:
  struct Sample {
    TimePoint now;
    std::uint64_t events = 0;  ///< Handled so far, by all workers.
    int cheapWorkers = 0;
    bool crowded = false;  ///< Since the last sample, the width has kept a worker from sharing its work.
  };

  explicit WidthTuner(int cpus) : cpus_(cpus) {}

  /// Returns the width until the next sample.
  int update(const Sample& sample);

  /// Whether the next sample should come as soon as it can.
  [[nodiscard]] bool isMeasuring() const { return phase_ != Phase::Settled; }

 private:
  enum class Phase { Settled, Baseline, Trial };

  /// When a trial in one direction may next begin.
  struct Backoff {
    TimePoint notBefore;
    Nanos wait{};
  };

  void beginPhase(Phase phase, const Sample& sample);
  void considerTrial(const Sample& sample);
  void judgeTrial(const Sample& sample, double rate);

  const int cpus_;
  int width_ = 1;
  int candidate_ = 1;
  Phase phase_ = Phase::Settled;
  int ticks_ = 0;
  Sample start_;
  double baseline_ = 0;  ///< Events a second.
  double gains_ = 0;     ///< Of the candidate's trials so far.
  Backoff wider_;
  Backoff narrower_;
};

}  // namespace seda::sandstorm::core
