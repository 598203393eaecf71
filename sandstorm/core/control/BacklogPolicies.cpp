// The types that limit how many events are outstanding: `direct`, `multiclass`, and that of a path.
//
// A limit on the backlog is self-clocking, as TCP's window is: an event enters when one leaves, so the stage
// runs at exactly its capacity without knowing it. Feedback is left with the small job of setting the wait.
#include <sandstorm/core/control/SheddingPolicy.h>

#include <cmath>
#include <span>
#include <utility>

namespace seda::sandstorm::core {
namespace {

/// The steps are as 9 to 1, so the limit rests where one response in ten is late. If a whole backlog is late
/// it falls by about a quarter.
constexpr double kStepDown = 0.27;
constexpr double kStepUp = 0.03;

/// For a response far inside the target.
constexpr double kStride = 0.25;

/// A backlog whose wait, with a standard deviation to spare, is within the class's budget.
double modelledLimit(const Load& load, int requestClass) {
  const double events = load.eventsIn(load.budget(requestClass));
  return std::max(1.0, events - std::sqrt(events));
}

/// Lateness that has another cause must not starve the handler, so a short queue is always allowed.
double leastLimit(const Load& load, int requestClass) {
  return std::clamp(load.eventsIn(load.targets[requestClass]) / 4, 1.0, 4.0 * load.threads);
}

/// Beyond this, events would be late for certain.
double greatestLimit(const Load& load, int requestClass) {
  return load.threads + 1.25 * load.eventsIn(load.targets[requestClass]);
}

bool isLate(const Load& load, const Completion& done) { return done.response > load.aim(done.requestClass); }

double stepUp(const Load& load, const Completion& done) {
  return done.response < load.aim(done.requestClass) / 3 ? kStride : kStepUp;
}

/// Feedback corrects the modelled limit, so a change in the service time acts before any response is late.
class DirectPolicy final : public SheddingPolicy {
 public:
  explicit DirectPolicy(const Load& load) : load_(load) {}

  bool admit(TimePoint /*now*/, int /*requestClass*/, int count, double /*backlogCap*/) override {
    return load_.outstanding + count <= limit();
  }

  void completed(TimePoint /*now*/, const Completion& done) override {
    const double step = isLate(load_, done) ? -kStepDown : stepUp(load_, done);
    correction_ = (limit() + step) / modelledLimit(load_, 0);
  }

  [[nodiscard]] double limit() const override {
    return std::clamp(correction_ * modelledLimit(load_, 0), leastLimit(load_, 0), greatestLimit(load_, 0));
  }

 private:
  const Load& load_;
  double correction_ = 1;
};

/// A path that is not kept full seems slower than it is, so a limit that followed the model could shrink
/// without end. Here the model gives only the start and the bounds. Feedback steers the mean response to
/// where nearly all are in time: the wider they spread, the further below the target.
class PathPolicy final : public SheddingPolicy {
 public:
  explicit PathPolicy(const Load& load) : load_(load), limit_(modelledLimit(load, 0)) {}

  bool admit(TimePoint /*now*/, int /*requestClass*/, int count, double backlogCap) override {
    return load_.outstanding + count <= std::min(limit(), backlogCap);
  }

  void completed(TimePoint /*now*/, const Completion& done) override {
    const double target = load_.targets[0];
    const double response = done.hasExpired ? 2 * target : std::min(done.response, 2 * target);
    const double memory = std::min(++responses_, std::max(kLeastMemory, 4 * limit()));
    mean_ += (response - mean_) / memory;
    variance_ += ((response - mean_) * (response - mean_) - variance_) / memory;

    round_.quickest = std::min(round_.quickest, response);
    if (++round_.responses >= std::max(kLeastMemory / 2, 2 * limit()))
      quickest_ = std::exchange(round_, {}).quickest;

    // A spread that comes from a change in the path, not from chance, must not aim below what it can do.
    const double unqueued = load_.leastResponse + load_.meanPriorAge;
    const double lowest =
        std::max({target / 2, unqueued + (target - unqueued) / 3, kAboveQuickest * quickest_});
    const double aim = std::min(load_.aim(0), std::max(lowest, target - kDeviations * std::sqrt(variance_)));
    limit_ = limit() + kGain * (aim - response) / aim;
  }

  [[nodiscard]] double limit() const override {
    const double least = leastLimit(load_, 0);
    return std::clamp(limit_, least, std::max(least, load_.eventsIn(load_.targets[0])));
  }

 private:
  static constexpr double kGain = 0.5;
  static constexpr double kDeviations = 3;
  static constexpr double kAboveQuickest = 1.1;
  static constexpr double kLeastMemory = 128;

  /// The responses of a few backlogs.
  struct Round {
    double responses = 0;
    double quickest = INFINITY;
  };

  const Load& load_;
  double limit_;
  double responses_ = 0;
  double mean_ = 0;
  double variance_ = 0;
  Round round_;
  double quickest_ = 0;  ///< Of the last round.
};

/// All classes share one queue, and each may enter while the whole backlog is below its own limit. So the
/// room between a lower class's limit and a higher one's is reserved for the higher.
class MulticlassPolicy final : public SheddingPolicy {
 public:
  MulticlassPolicy(const Load& load, TimePoint now)
      : load_(load), classes_(load.targets.size()), fadedAt_(now) {}

  bool admit(TimePoint now, int requestClass, int count, double backlogCap) override {
    Class& own = classes_[requestClass];

    fadeDemand(now);
    own.demand += count / demandMemory();
    own.ceiling = ceiling(now, requestClass, backlogCap);
    own.limit = std::min(own.limit, own.ceiling);
    if (load_.outstanding + count <= own.limit) return true;
    squeezeLowerClasses(now, requestClass);
    return false;
  }

  void completed(TimePoint now, const Completion& done) override {
    Class& own = classes_[done.requestClass];
    if (!isLate(load_, done)) {
      // A lower class gets in when the queue is short, so that its own responses are quick says little.
      const double step = isHighestActive(now, done.requestClass) ? stepUp(load_, done) : kStepUp;
      own.limit = std::min(own.ceiling, own.limit + step);
    } else if (!squeezeLowerClasses(now, done.requestClass) && !fits(done.requestClass)) {
      // With nothing left to take from below, this class is itself too much, and is held as `direct` would.
      const double limit = std::min(own.limit, greatestLimit(load_, done.requestClass)) - kStepDown;
      own.limit = std::max(limit, leastLimit(load_, done.requestClass));
    }
  }

  /// Of the lowest class that has been seen.
  [[nodiscard]] double limit() const override {
    const auto lowest = std::find_if(classes_.begin(), classes_.end(),
                                     [](const Class& each) { return std::isfinite(each.limit); });
    return lowest != classes_.end() ? lowest->limit : 0;
  }

 private:
  /// In the time that the stage takes for this many events, demand fades by a factor of e.
  [[nodiscard]] double demandMemory() const { return std::max(100.0, load_.eventsIn(0.1)); }

  struct Class {
    double demand = 0;  ///< As a share of capacity.
    double limit = INFINITY;
    double ceiling = INFINITY;
  };

  void fadeDemand(TimePoint now) {
    const double kept =
        std::exp(-load_.eventsIn(toSeconds(now - std::exchange(fadedAt_, now))) / demandMemory());
    for (Class& each : classes_) each.demand *= kept;
  }

  /// A class that fits is late only for a backlog that is not its own, and which it need not pay for.
  [[nodiscard]] bool fits(int requestClass) const {
    double demand = 0;
    for (const Class& each : std::span(classes_).subspan(requestClass)) demand += each.demand;
    return demand < 0.87;
  }

  [[nodiscard]] bool isActive(TimePoint now, int requestClass) const {
    const TimePoint seenAt = load_.lastOffered[requestClass];
    return seenAt != TimePoint::min() && toSeconds(now - seenAt) < std::max(2.0, 200 * load_.gap());
  }

  [[nodiscard]] bool isHighestActive(TimePoint now, int requestClass) const {
    for (int higher = requestClass + 1; higher < std::ssize(classes_); ++higher) {
      if (isActive(now, higher)) return false;
    }
    return true;
  }

  /// The highest class in use may ride out a burst, as a calm stage does. The others get rising shares of the
  /// tightest backlog that any class above them can bear.
  [[nodiscard]] double ceiling(TimePoint now, int requestClass, double backlogCap) const {
    int rank = 0;
    int active = 0;
    double bearable = INFINITY;
    for (int other = 0; other < static_cast<int>(classes_.size()); ++other) {
      if (!isActive(now, other)) continue;
      ++active;
      if (other <= requestClass) {
        ++rank;
      } else {
        bearable = std::min({bearable, modelledLimit(load_, other), classes_[other].limit});
      }
    }
    if (active == 1) return load_.threads + load_.eventsIn(load_.targets[requestClass]);
    if (rank == active) return 1.25 * backlogCap;
    return std::clamp(bearable * rank / active, 1.0, greatestLimit(load_, requestClass));
  }

  /// Returns whether any had something to give.
  bool squeezeLowerClasses(TimePoint now, int requestClass) {
    bool squeezed = false;
    for (int lower = 0; lower < requestClass; ++lower) {
      double& limit = classes_[lower].limit;
      if (!isActive(now, lower) || limit < 2) continue;
      limit -= kStepDown;
      squeezed = true;
    }
    return squeezed;
  }

  const Load& load_;
  std::vector<Class> classes_;
  TimePoint fadedAt_;
};

}  // namespace

std::unique_ptr<SheddingPolicy> makeDirectPolicy(const Load& load) {
  return std::make_unique<DirectPolicy>(load);
}

std::unique_ptr<SheddingPolicy> makePathPolicy(const Load& load) {
  return std::make_unique<PathPolicy>(load);
}

std::unique_ptr<SheddingPolicy> makeMulticlassPolicy(const Load& load, TimePoint now) {
  return std::make_unique<MulticlassPolicy>(load, now);
}

}  // namespace seda::sandstorm::core
