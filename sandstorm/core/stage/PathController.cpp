#include <sandstorm/core/stage/PathController.h>

namespace seda::sandstorm::core {

class PathController::PathPermit final : public Request {
 public:
  PathPermit(RequestRef parent, std::shared_ptr<PathController> issuer, const PathControl::Entry& entry,
             TimePoint bornAt)
      : Request(std::move(parent)), issuer_(std::move(issuer)), entry_(entry), bornAt_(bornAt) {}
  ~PathPermit() override {
    using enum PathControl::End;
    issuer_->finished(entry_, bornAt_, !hasMissed() ? Done : isCancelled() ? Cancelled : Expired);
  }

 private:
  const std::shared_ptr<PathController> issuer_;
  const PathControl::Entry entry_;
  const TimePoint bornAt_;
};

PathController::PathController(const AdmissionControl::Settings& settings,
                               std::weak_ptr<api::StageStatsIF> stats)
    : ResponseTimeGate(settings), stats_(std::move(stats)), control_(settings, Clock::now()) {}

bool PathController::admitEnabled(Outgoing& outgoing) {
  struct Candidate {
    std::size_t index;
    int requestClass;
    Nanos target;
    PathControl::Entry entry{};
  };
  boost::container::small_vector<Candidate, 1> candidates;
  std::unique_lock lock(mutex_);
  for (std::size_t i = 0; i < outgoing.size(); ++i) {
    const Request* request = outgoing.request(i);
    const int own = request != nullptr ? request->facts.requestClass : 0;
    const int requestClass = own >= 0 && own < classes_ ? own : 0;
    const Nanos target = fromMillis(1000 * control_.target(requestClass));
    // What a door with as tight a target has let in is not refused halfway.
    if (hintsOf(*outgoing.events()[i]).mayBeginRequest() &&
        (request == nullptr || request->facts.target > target))
      candidates.push_back({i, requestClass, target});
  }
  std::ranges::sort(candidates, {}, &Candidate::requestClass);

  const TimePoint now = Clock::now();
  for (auto first = candidates.begin(); first != candidates.end();) {
    const auto end = std::ranges::upper_bound(candidates, first->requestClass, {}, &Candidate::requestClass);
    const auto entry = control_.admit(now, first->requestClass, static_cast<int>(end - first));
    if (!entry) {
      std::for_each(candidates.begin(), first, [&](const Candidate& each) { control_.withdraw(each.entry); });
      return false;
    }
    for (; first != end; ++first) first->entry = *entry;
  }
  lock.unlock();

  for (const Candidate& each : candidates) {
    RequestRef permit = Request::make<PathPermit>(outgoing.request(each.index), shared_from_this(),
                                                  each.entry, birthOf(outgoing.events()[each.index], now));
    permit->facts.target = each.target;
    outgoing.setRequest(each.index, std::move(permit));
  }
  return true;
}

void PathController::finished(const PathControl::Entry& entry, TimePoint bornAt,
                              PathControl::End end) noexcept try {
  std::unique_lock lock(mutex_);
  const std::optional<double> percentile = control_.finished(Clock::now(), entry, bornAt, end);
  lock.unlock();
  if (const auto stats = percentile ? stats_.lock() : nullptr) stats->record90thRT(1000 * *percentile);
} catch (const std::bad_alloc&) {  // it has been counted, and only a sample is lost
}

PathController::State PathController::stateEnabled() const {
  const std::lock_guard lock(mutex_);
  return {control_.outstanding(), control_.limitAt(Clock::now())};
}

void PathController::setClassTarget(int requestClass, double seconds) {
  const std::lock_guard lock(mutex_);
  control_.setTarget(requestClass, seconds);
}

double PathController::getTarget() const {
  const std::lock_guard lock(mutex_);
  return 1000 * control_.target(classes_ - 1);
}

}  // namespace seda::sandstorm::core
