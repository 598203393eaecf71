#include <sandstorm/core/control/AdmissionControl.h>

namespace seda::sandstorm::core {
namespace {

/// A calm stage holds this many events, which random arrivals at 70% of capacity exceed less than once in a
/// million times, if that is no more than twice the target's worth. It also rides out a pause of the machine.
constexpr double kChanceBurst = 40;

/// One call that is stuck says nothing of the stage's other threads. This many events with no progress do.
constexpr int kSuspects = 16;

/// It is well above what asking a controller costs with cold caches. A handler that sends to a controlled
/// stage pays that too, so a chain of them would otherwise never seem cheap.
constexpr double kCheapService = 10e-6;

constexpr double kUnmeasuredShare = 0.01;  ///< Of the target.

constexpr double kShortestWindow = 0.5;
constexpr double kWindowEvents = 100;

/// Above this share of capacity, a queue that misses its target is overloaded, not unlucky.
constexpr double kBusy = 0.85;

/// With no refusal for this long, an overload is over.
constexpr std::chrono::seconds kQuiet{1};

constexpr std::size_t kPercentileSamples = 100;
constexpr std::chrono::seconds kPercentilePeriod{1};

}  // namespace

AdmissionControl::AdmissionControl(Settings settings) : type_(std::move(settings.type)) {
  load_.targets = std::move(settings.targets);
  load_.lastOffered.assign(load_.targets.size(), TimePoint::min());
}

bool AdmissionControl::admit(TimePoint now, int requestClass, int count, double cap) {
  const bool idle = load_.outstanding == 0;
  if (idle && load_.completed == 0) firstAdmission_ = window_.began = now;
  if (idle) sinceProgress_ = 0;
  review(now);
  window_.offered += count;
  load_.lastOffered[requestClass] = now;

  bool admitted = load_.outstanding + count <= cap;
  if (!admitted && !idle && !policy_ && load_.serviceSamples > 0) beginShedding(now);
  if (hangs(now)) {
    admitted = false;
  } else if (policy_) {
    admitted = policy_->admit(now, requestClass, count, cap);
  }

  if (!admitted && !idle) {
    window_.refused += count;
    lastRefusal_ = now;
    return false;
  }
  load_.outstanding += count;
  if (sinceProgress_ < kSuspects) suspectSince_ = now;
  sinceProgress_ = std::min(sinceProgress_ + count, kSuspects);
  return true;
}

/// The service time is learnt only from calls that end, so one that does not would leave every limit as it
/// was.
bool AdmissionControl::hangs(TimePoint now) const {
  const double patience = *std::max_element(load_.targets.begin(), load_.targets.end()) + Load::kPause;
  return sinceProgress_ == kSuspects && toSeconds(now - suspectSince_) > patience;
}

double AdmissionControl::unmeasuredAllowed() const {
  if (policy_ || static_cast<double>(load_.completed) < kColdBacklog || load_.meanService > kCheapService)
    return 0;
  return load_.eventsIn(kUnmeasuredShare * *std::min_element(load_.targets.begin(), load_.targets.end()));
}

double AdmissionControl::calmWait(double gap) const {
  const double target = *std::min_element(load_.targets.begin(), load_.targets.end());
  return std::max(Load::kAim * target + Load::kPause, std::min(kChanceBurst * gap, 2 * target));
}

double AdmissionControl::backlogCap(TimePoint now) const {
  // Until an event is done, the time that the first has taken so far is all that is known.
  const double gap =
      load_.completed > 0 ? load_.gap() : std::max(toSeconds(now - firstAdmission_), 1e-8) / load_.threads;
  const double trusted = kColdBacklog * static_cast<double>(load_.completed + 1);
  return load_.threads + std::min(calmWait(gap) / gap, trusted);
}

void AdmissionControl::beginShedding(TimePoint now) {
  if (type_ == "mm1") {
    policy_ = makeMm1Policy(load_, now);
  } else if (type_ == "pid") {
    policy_ = makePidPolicy(load_, now);
  } else if (type_ == "path") {
    policy_ = makePathPolicy(load_);
  } else {
    policy_ = type_ == "multiclass" ? makeMulticlassPolicy(load_, now) : makeDirectPolicy(load_);
  }
  sheddingSince_ = lastRefusal_ = now;
}

bool AdmissionControl::overloadIsOver(TimePoint now) const {
  return policy_ && now - lastRefusal_ >= kQuiet &&
         load_.outstanding <= load_.threads + load_.eventsIn(load_.leastResponse);
}

void AdmissionControl::review(TimePoint now) {
  const bool over = overloadIsOver(now);
  const double span = toSeconds(now - window_.began);
  if (!over && span < std::max(kShortestWindow, kWindowEvents * load_.gap())) return;

  const bool busy = window_.offered > kBusy * load_.eventsIn(span);
  const double late = window_.completed > 0 ? window_.late / window_.completed : 0;
  if (!policy_) {
    if (load_.serviceSamples > 0 && (late > 0.5 || (busy && late > 0.1))) beginShedding(now);
  } else if (over || (!busy && late <= 0.5 && window_.refused < 0.1 * window_.offered)) {
    policy_.reset();
  }
  load_.threads = std::max(window_.mostRunning, 1);
  window_ = {.began = now, .mostRunning = running_};
}

void AdmissionControl::workBegan() {
  window_.mostRunning = std::max(window_.mostRunning, ++running_);
  load_.threads = std::max(load_.threads, running_);
}

std::optional<double> AdmissionControl::completed(TimePoint now, const Completion& done) {
  --load_.outstanding;
  sinceProgress_ = 0;
  load_.record(done);
  ++window_.completed;
  if (done.hasExpired || done.response > load_.targets[done.requestClass]) ++window_.late;
  if (policy_ && done.admittedAt >= sheddingSince_) policy_->completed(now, done);

  responses_.push_back(done.response);
  if (responses_.size() < kPercentileSamples && now - responsesSince_ < kPercentilePeriod)
    return std::nullopt;
  const double percentile = ninetiethPercentile(responses_);
  responses_.clear();
  responsesSince_ = now;
  return percentile;
}

std::optional<double> AdmissionControl::limit() const {
  return policy_ ? std::optional(policy_->limit()) : std::nullopt;
}

std::optional<double> AdmissionControl::limitAt(TimePoint now) const {
  return overloadIsOver(now) ? std::nullopt : limit();
}

}  // namespace seda::sandstorm::core
