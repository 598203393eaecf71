#include <sandstorm/core/Predicates.h>
#include <sandstorm/core/stage/ResponseTimeController.h>

#include <boost/container/small_vector.hpp>

namespace seda::sandstorm::core {

ResponseTimeController::ResponseTimeController(AdmissionControl::Settings settings, const EventQueue& queue,
                                               api::StageStatsIF& stats)
    : ResponseTimeGate(settings), queue_(queue), stats_(stats), control_(std::move(settings)) {}

bool ResponseTimeController::admitEnabled(Outgoing& outgoing) {
  const api::EventBatch events = outgoing.events();
  boost::container::small_vector<int, 4> classes;
  for (const api::EventPtr& event : events) {
    if (!hintsOf(*event).isNotice) classes.push_back(requestClassOf(*event, classes_));
  }
  if (classes.empty()) return true;

  const std::lock_guard lock(mutex_);
  const TimePoint now = Clock::now();
  const int count = static_cast<int>(classes.size());
  // A sorter, or a handler that takes from its own source, may keep an event and its permit for ever. A stage
  // that is refusing with nothing to do has such permits out. The queue's size includes what is being
  // offered.
  if (refusing_ && control_.load().outstanding > 0 && queue_.size() == std::ssize(events) &&
      queue_.snapshot().idle) {
    control_.forget(control_.load().outstanding);
    ++series_;
  }
  refusing_ = !control_.admit(now, *std::min_element(classes.begin(), classes.end()), count);
  if (refusing_) return false;
  for (std::size_t i = 0, counted = 0; i < events.size(); ++i) {
    if (hintsOf(*events[i]).isNotice) continue;
    Permit& permit = outgoing.notes(i).permit;
    permit.issuer = shared_from_this();
    permit.series = series_;
    permit.requestClass = classes[counted++];
    permit.admittedAt = now;
    permit.bornAt = birthOf(events[i], now);
  }
  return true;
}

double ResponseTimeController::unmeasuredAllowed() const {
  const std::lock_guard lock(mutex_);
  return control_.unmeasuredAllowed();
}

void ResponseTimeController::expectUnmeasured(TimePoint now) {
  const std::lock_guard lock(mutex_);
  unmeasuredSince_.set(now);
}

void ResponseTimeController::countUnmeasured(std::size_t events) {
  const std::lock_guard lock(mutex_);
  control_.countUnmeasured(events);
}

bool ResponseTimeController::areUnmeasured(Envelopes envelopes) const {
  const auto hasPermit = [](const EventContext& context) {
    return context.notes && context.notes->permit.issuer;
  };
  return unmeasuredSince_.get() != kNever && std::ranges::none_of(envelopes.contexts, hasPermit) &&
         !hasNotice(envelopes.events);
}

void ResponseTimeController::recordUnmeasured(Nanos service) {
  const std::lock_guard lock(mutex_);
  control_.recordUnmeasured(toSeconds(service));
}

void ResponseTimeController::dropped(const Permit& permit) noexcept {
  const std::lock_guard lock(mutex_);
  if (permit.series == series_) control_.forget(1);
}

void ResponseTimeController::callBegan() {
  const std::lock_guard lock(mutex_);
  control_.workBegan();
}

void ResponseTimeController::callEnded(Envelopes envelopes, TimePoint now, Nanos service) {
  const std::lock_guard lock(mutex_);
  for (const EventContext& context : envelopes.contexts) {
    if (!context.notes || context.notes->permit.issuer.get() != this) continue;
    Permit& permit = context.notes->permit;
    permit.issuer = nullptr;
    if (permit.admittedAt > unmeasuredSince_.get()) unmeasuredSince_.set(kNever);
    if (permit.series != series_) continue;
    const Completion done{.admittedAt = permit.admittedAt,
                          .priorAge = toSeconds(permit.admittedAt - permit.bornAt),
                          .response = toSeconds(now - permit.bornAt),
                          .service = toSeconds(service) / static_cast<double>(envelopes.size()),
                          .requestClass = permit.requestClass};
    if (const auto percentile = control_.completed(now, done)) stats_.record90thRT(1000 * *percentile);
  }
  control_.workEnded();
}

void ResponseTimeController::adjustThreshold(api::EventBatch events, double serviceMillis) {
  Batch batch;
  batch.unpack(events);
  callBegan();
  callEnded(batch.envelopes(), Clock::now(), fromMillis(serviceMillis));
}

ResponseTimeController::State ResponseTimeController::stateEnabled() const {
  const std::lock_guard lock(mutex_);
  return {control_.load().outstanding, control_.limitAt(Clock::now())};
}

void ResponseTimeController::setClassTarget(int requestClass, double seconds) {
  const std::lock_guard lock(mutex_);
  control_.setTarget(requestClass, seconds);
}

double ResponseTimeController::getTarget() const {
  const std::lock_guard lock(mutex_);
  return 1000 * control_.load().targets.back();
}

}  // namespace seda::sandstorm::core
