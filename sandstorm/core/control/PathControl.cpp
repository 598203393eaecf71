#include <sandstorm/core/control/PathControl.h>

#include <utility>

namespace seda::sandstorm::core {
namespace {

/// A request that is overtaken by an epoch or more waits for something else than the bottleneck, perhaps for
/// ever, so it no longer counts. While all are refused, one an epoch is let in to find that out.
constexpr double kEpochInTargets = 10;
constexpr double kShortestEpoch = 1;

constexpr double kFewestSamples = 4;
constexpr double kProofKept = 0.99;  ///< At each request that ends.
constexpr double kTimeMemory = 16;   ///< In requests.

/// A request that ends in less than this share of the usual time has not passed the bottleneck.
constexpr double kShortCut = 0.25;

/// While a route sheds, only a request that has found this share of its limit is sure to have queued.
constexpr double kFull = 0.7;

/// A class that spends this share of its slack in queues may be sharing them with lower ones.
constexpr double kQueued = 0.25;
constexpr std::chrono::seconds kQueuedMemory{2};

}  // namespace

PathControl::PathControl(const AdmissionControl::Settings& settings, TimePoint now)
    : hasPriorities_(settings.type == "multiclass"),
      epoch_(
          fromMillis(1000 * std::max(kShortestEpoch, kEpochInTargets * std::ranges::max(settings.targets)))),
      start_(now) {
  for (const double target : settings.targets) routes_.emplace_back(target);
}

std::optional<PathControl::Entry> PathControl::admit(TimePoint now, int requestClass, int count) {
  Route& route = routes_[requestClass];
  route.control.setTarget(0, aimedTarget(now, requestClass));
  if (!route.control.admit(now, 0, count, calmCap(route))) {
    if (now - route.lastAdmission < epoch_ || now - route.lastEnd < epoch_) return std::nullopt;
    route.control.remember(count);
  }
  route.lastAdmission = now;
  route.byEpoch[epochOf(now)] += count;
  return Entry{now, requestClass, route.control.load().outstanding};
}

/// A class leaves room in the queues for each higher one that is waiting in some. If their routes differ, it
/// loses nothing by that, since its own bottleneck still has a queue.
double PathControl::aimedTarget(TimePoint now, int requestClass) const {
  const Route& own = routes_[requestClass];
  double target = own.target;
  for (int higher = static_cast<int>(routes_.size()) - 1; hasPriorities_ && higher > requestClass; --higher) {
    const Route& other = routes_[higher];
    const double least = own.leastTime / Load::kAim;
    if (other.queuedAt + kQueuedMemory > now && least < other.target)
      target = std::min(target, least + (std::min(target, other.target) - least) / 2);
  }
  return target;
}

/// Requests that wait for timers take no capacity, so what the path has borne is the measure until some
/// queue.
double PathControl::calmCap(const Route& route) {
  const Load& load = route.control.load();
  const double wait = route.control.calmWait(load.gap());
  const double trusted =
      std::max(AdmissionControl::kColdBacklog + 2 * route.provenBacklog, wait * route.provenRate);
  if (load.serviceSamples < kFewestSamples) return trusted;
  // The gaps of a class that has only a share of the bottleneck leave no room for chance, so that is added.
  const double backlog = load.eventsIn(wait);
  return std::min(trusted, backlog + 4 * std::sqrt(backlog));
}

/// Returns whether it still counted.
bool PathControl::release(Route& route, const Entry& entry) const {
  const auto found = route.byEpoch.find(epochOf(entry.admittedAt));
  if (found == route.byEpoch.end()) return false;
  if (--found->second == 0) route.byEpoch.erase(found);
  return true;
}

void PathControl::withdraw(const Entry& entry) {
  Route& route = routes_[entry.requestClass];
  if (release(route, entry)) route.control.forget(1);
}

std::optional<double> PathControl::serviceSample(Route& route, TimePoint now, const Entry& entry) {
  const double time = toSeconds(now - entry.admittedAt);
  const bool tookShortCut = time < kShortCut * route.meanTime;
  route.meanTime += (time - route.meanTime) / (route.meanTime > 0 ? kTimeMemory : 1);
  if (tookShortCut) return std::nullopt;
  route.leastTime = std::min(route.leastTime, time);
  route.control.setLeastResponse(route.leastTime);
  route.provenBacklog =
      std::max<double>(kProofKept * route.provenBacklog, time <= route.target ? entry.backlog : 0);
  const bool isWarm = static_cast<double>(route.control.load().completed) >= kTimeMemory;
  route.provenRate = std::max(kProofKept * route.provenRate,
                              isWarm ? entry.backlog / std::max({time, route.meanTime, 1e-7}) : 0);

  const double gap = toSeconds(now - std::exchange(route.lastEnd, now));
  const bool hasQueued =
      time - gap > route.leastTime && entry.backlog >= kFull * route.control.limit().value_or(0);
  return hasQueued || time - gap > route.target ? std::optional(gap) : std::nullopt;
}

std::optional<double> PathControl::finished(TimePoint now, const Entry& entry, TimePoint bornAt, End end) {
  Route& route = routes_[entry.requestClass];
  if (!release(route, entry)) route.control.remember(1);
  for (auto& open = route.byEpoch; !open.empty() && open.begin()->first < epochOf(entry.admittedAt) - 1;
       open.erase(open.begin()))
    route.control.forget(open.begin()->second);

  const std::optional<double> service = end == End::Done ? serviceSample(route, now, entry) : std::nullopt;
  if (toSeconds(now - entry.admittedAt) - route.leastTime > kQueued * (route.target - route.leastTime))
    route.queuedAt = now;
  return route.control.completed(now, {.admittedAt = entry.admittedAt,
                                       .priorAge = toSeconds(entry.admittedAt - bornAt),
                                       .response = toSeconds(now - bornAt),
                                       .service = service,
                                       .hasExpired = end == End::Expired});
}

void PathControl::setTarget(int requestClass, double target) {
  for (Route& route : routes_) {
    if (!hasPriorities_ || &route == &routes_.at(requestClass)) route.target = target;
  }
}

int PathControl::outstanding() const {
  int total = 0;
  for (const Route& route : routes_) total += route.control.load().outstanding;
  return total;
}

std::optional<double> PathControl::limitAt(TimePoint now) const {
  std::optional<double> total;
  for (const Route& route : routes_) {
    if (const auto own = route.control.limitAt(now)) total = total.value_or(0) + *own;
  }
  return total;
}

}  // namespace seda::sandstorm::core
