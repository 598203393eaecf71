#include <sandstorm/core/Predicates.h>
#include <sandstorm/core/TimeStampedEvent.h>
#include <sandstorm/core/stage/ResponseTimeController.h>

#include <boost/container/small_vector.hpp>
#include <cmath>

namespace seda::sandstorm::core {

ResponseTimeController::ResponseTimeController(AdmissionControl::Settings settings, const EventQueue& queue,
                                               api::StageStatsIF& stats)
    : queue_(queue),
      stats_(stats),
      classes_(static_cast<int>(settings.targets.size())),
      control_(std::move(settings)) {}

bool ResponseTimeController::admit(api::EventBatch events) {
  if (!enabled_ || events.empty()) return true;
  boost::container::small_vector<int, 4> classes;
  for (const api::EventPtr& event : events) classes.push_back(requestClassOf(*event, classes_));

  const std::lock_guard lock(mutex_);
  const TimePoint now = Clock::now();
  const int count = static_cast<int>(events.size());
  if (now >= nextSweep_) forgetVanished(now, count);
  if (holdsOnlyStaleClaims(count)) {
    control_.forget(static_cast<int>(waiting_.size()));
    waiting_.clear();
  }
  if (!control_.admit(now, *std::min_element(classes.begin(), classes.end()), count)) {
    refusing_ = true;
    return false;
  }
  refusing_ = false;
  for (std::size_t i = 0; i < events.size(); ++i) {
    const auto* stamped = api::event_cast<TimeStampedEvent>(events[i]);
    const Claim claim{true, now, stamped != nullptr ? std::min(stamped->timestamp, now) : now, classes[i]};
    waiting_.emplace(events[i].get(), Waiting{events[i], claim});
  }
  return true;
}

void ResponseTimeController::refund(api::EventBatch events) noexcept {
  const std::lock_guard lock(mutex_);
  for (const api::EventPtr& event : events) {
    const auto after = waiting_.upper_bound(event.get());
    if (after == waiting_.begin() || std::prev(after)->first != event.get()) continue;
    waiting_.erase(std::prev(after));
    control_.forget(1);
  }
}

/// A batch sorter may drop events, and a handler may take them from its own source. Neither tells.
void ResponseTimeController::forgetVanished(TimePoint now, int offered) {
  // The pause grows with the work, which keeps that to about 1% of the time.
  nextSweep_ = now + Millis(10) + std::chrono::microseconds(2 * waiting_.size());
  if (static_cast<int>(waiting_.size()) <= queue_.size() - offered) return;
  control_.forget(static_cast<int>(
      std::erase_if(waiting_, [](const auto& entry) { return entry.second.event.expired(); })));
}

/// Such an event may also live on elsewhere. But a stage that is refusing with nothing to do has lost count.
bool ResponseTimeController::holdsOnlyStaleClaims(int offered) const {
  return refusing_ && !waiting_.empty() && queue_.size() == offered && queue_.snapshot().idle;
}

ResponseTimeController::Claim ResponseTimeController::take(const api::EventPtr& event) {
  for (auto entry = waiting_.lower_bound(event.get()); entry != waiting_.end() && entry->first == event.get();
       ++entry) {
    if (entry->second.event.expired()) continue;  // an earlier event at the same address
    const Claim claim = entry->second.claim;
    waiting_.erase(entry);
    return claim;
  }
  return {};
}

void ResponseTimeController::begin(api::EventBatch events, std::span<Claim> claims) {
  const std::lock_guard lock(mutex_);
  control_.workBegan();
  for (std::size_t i = 0; i < events.size(); ++i) claims[i] = take(events[i]);
}

void ResponseTimeController::end(std::span<const Claim> claims, TimePoint now, Nanos service) {
  const std::lock_guard lock(mutex_);
  for (const Claim& claim : claims) {
    if (!claim.admitted) continue;
    const Completion done{.admittedAt = claim.admittedAt,
                          .priorAge = toSeconds(claim.admittedAt - claim.bornAt),
                          .response = toSeconds(now - claim.bornAt),
                          .service = toSeconds(service) / static_cast<double>(claims.size()),
                          .requestClass = claim.requestClass};
    if (const auto percentile = control_.completed(now, done)) stats_.record90thRT(1000 * *percentile);
  }
  control_.workEnded();
}

void ResponseTimeController::adjustThreshold(api::EventBatch events, double serviceMillis) {
  std::vector<Claim> claims(events.size());
  begin(events, claims);
  end(claims, Clock::now(), fromMillis(serviceMillis));
}

ResponseTimeController::State ResponseTimeController::state() const {
  const std::lock_guard lock(mutex_);
  return {control_.load().outstanding, enabled_ ? control_.limit() : std::nullopt};
}

void ResponseTimeController::setTarget(double millis) {
  if (!std::isfinite(millis) || millis <= 0) throw std::invalid_argument("a target must be more than 0");
  const std::lock_guard lock(mutex_);
  control_.setTarget(classes_ - 1, millis / 1000);
}

double ResponseTimeController::getTarget() const {
  const std::lock_guard lock(mutex_);
  return 1000 * control_.load().targets.back();
}

}  // namespace seda::sandstorm::core
