#include <sandstorm/core/exec/WidthTuner.h>

#include <algorithm>

namespace seda::sandstorm::core {
namespace {

constexpr int kBaselineTicks = 2;
constexpr int kTrialTicks = 3;

/// A greater width must handle this many times as much to be worth its CPUs. A lesser one must keep up.
constexpr double kLeastGain = 1.08;
constexpr double kNoLoss = 0.99;

/// A few ticks are a noisy measure, so a greater width must win until its gains add up to this. No one trial
/// counts for more than half.
constexpr double kConvincingGain = 0.3;

/// A trial that does this badly ends at once.
constexpr double kHopeless = 0.8;

/// Failed trials may cost about one part in this many.
constexpr double kWaitForEachLoss = 100;
constexpr Millis kShortestWait{8};
constexpr Millis kLongestWait{500};

}  // namespace

int WidthTuner::update(const Sample& sample) {
  ++ticks_;
  const double rate =
      static_cast<double>(sample.events - start_.events) / std::max(toSeconds(sample.now - start_.now), 1e-9);
  if (phase_ == Phase::Settled) {
    considerTrial(sample);
  } else if (phase_ == Phase::Trial) {
    judgeTrial(sample, rate);
  } else if (ticks_ == kBaselineTicks) {
    baseline_ = rate;
    beginPhase(rate > 0 ? Phase::Trial : Phase::Settled, sample);
  }
  return phase_ == Phase::Trial ? candidate_ : width_;
}

void WidthTuner::beginPhase(Phase phase, const Sample& sample) {
  phase_ = phase;
  ticks_ = 0;
  start_ = sample;
}

void WidthTuner::considerTrial(const Sample& sample) {
  const bool mayWiden = sample.crowded && width_ < cpus_ && sample.now >= wider_.notBefore;
  const bool mayNarrow = sample.cheapWorkers > 1 && sample.now >= narrower_.notBefore;
  if (!mayWiden && !mayNarrow) return;
  candidate_ =
      mayWiden ? std::min(2 * width_, cpus_) : std::max(std::min(width_, sample.cheapWorkers) / 2, 1);
  gains_ = 0;
  if (candidate_ != width_) beginPhase(Phase::Baseline, sample);
}

void WidthTuner::judgeTrial(const Sample& sample, double rate) {
  const double gain = rate / baseline_;
  if (ticks_ < kTrialTicks && gain >= kHopeless) return;
  const bool widens = candidate_ > width_;
  Backoff& tried = widens ? wider_ : narrower_;
  const bool won = gain >= (widens ? kLeastGain : kNoLoss);
  gains_ += std::min(gain - 1, kConvincingGain / 2);
  if (won && widens && gains_ < kConvincingGain) return beginPhase(Phase::Baseline, sample);
  if (won) {
    width_ = candidate_;
    tried = {};
    Backoff& opposite = widens ? narrower_ : wider_;
    opposite = {sample.now + kShortestWait, kShortestWait};
  } else {
    const auto lost = std::chrono::duration_cast<Nanos>((sample.now - start_.now) * std::max(1 - gain, 0.0));
    const auto repaid = std::chrono::duration_cast<Nanos>(lost * kWaitForEachLoss);
    tried.wait = std::clamp<Nanos>(std::max(2 * tried.wait, repaid), kShortestWait, kLongestWait);
    tried.notBefore = sample.now + tried.wait;
  }
  beginPhase(Phase::Settled, sample);
}

}  // namespace seda::sandstorm::core
