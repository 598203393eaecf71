// The types that set the rate of a token bucket: `mm1` and `pid`.
#include <sandstorm/core/base/TokenBucket.h>
#include <sandstorm/core/control/SheddingPolicy.h>

#include <numbers>

namespace seda::sandstorm::core {
namespace {

class RatePolicy : public SheddingPolicy {
 public:
  RatePolicy(const Load& load, TimePoint now) : load_(load), bucket_(0, 0, now) {}

  bool admit(TimePoint now, int /*requestClass*/, int count, double backlogCap) final {
    bucket_.setDepth(std::max(2.0, load_.eventsIn(load_.aim(0)) / 4));
    bucket_.setRate(std::max(0.0, rate()), now);
    return load_.outstanding + count <= backlogCap && bucket_.take(now, count);
  }

  [[nodiscard]] double limit() const final { return bucket_.rate(); }

 protected:
  [[nodiscard]] virtual double rate() const = 0;

  const Load& load_;

 private:
  TokenBucket bucket_;
};

/// In an M/M/1 queue with service rate mu and arrival rate lambda, the 90th percentile of the response time
/// is ln 10 / (mu - lambda). That is solved for lambda.
class Mm1Policy final : public RatePolicy {
 public:
  using RatePolicy::RatePolicy;

  void completed(TimePoint /*now*/, const Completion& /*done*/) override {}

 private:
  [[nodiscard]] double rate() const override {
    const double budget = load_.budget(0);
    // The model has no backlog to start with and knows mu exactly. What exceeds its mean backlog is worked
    // off.
    const double excess = std::max(0.0, load_.outstanding - load_.eventsIn(budget) / std::numbers::ln10);
    return load_.eventsIn(1) - (std::numbers::ln10 + 2 * excess) / budget;
  }
};

/// The error is the 90th percentile's distance from the aim, in aims. The output is the rate, as a multiple
/// of the measured capacity. In those units the queue is an integrator with a dead time of 1, whatever the
/// stage, so one set of gains serves.
class PidPolicy final : public RatePolicy {
 public:
  PidPolicy(const Load& load, TimePoint now) : RatePolicy(load, now), periodBegan_(now) {}

  void completed(TimePoint now, const Completion& done) override {
    responses_.push_back(done.response);
    const double aim = load_.aim(0);
    const double period = toSeconds(now - periodBegan_) / aim;
    if (period < kShortestPeriod || responses_.size() < kFewestSamples) return;

    const double error = std::max(-2.0, 1 - ninetiethPercentile(responses_) / aim);
    const double slope = (error - error_) / period;
    integral_ = std::clamp(integral_ + kIntegral * error * std::min(period, 1.0), -0.9, 0.2);
    output_ = std::clamp(1 + kProportional * error + integral_ + kDerivative * slope, 0.05, 1.5);
    error_ = error;
    periodBegan_ = now;
    responses_.clear();
  }

 private:
  static constexpr double kProportional = 0.35;
  static constexpr double kIntegral = 0.02;
  static constexpr double kDerivative = 0.1;
  static constexpr double kShortestPeriod = 0.25;
  static constexpr std::size_t kFewestSamples = 5;

  /// The loop sees a backlog only when that has been served, so one that is late for certain stops it at
  /// once.
  [[nodiscard]] double rate() const override {
    return load_.outstanding < load_.eventsIn(load_.targets[0]) ? output_ * load_.eventsIn(1) : 0;
  }

  TimePoint periodBegan_;
  std::vector<double> responses_;
  double error_ = 0;
  double integral_ = 0;
  double output_ = 1;
};

}  // namespace

std::unique_ptr<SheddingPolicy> makeMm1Policy(const Load& load, TimePoint now) {
  return std::make_unique<Mm1Policy>(load, now);
}

std::unique_ptr<SheddingPolicy> makePidPolicy(const Load& load, TimePoint now) {
  return std::make_unique<PidPolicy>(load, now);
}

}  // namespace seda::sandstorm::core
