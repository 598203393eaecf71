#include <sandstorm/core/stage/Admission.h>

#include <utility>

namespace seda::sandstorm::core {

api::PredicatePtr Admission::predicate() const {
  const std::lock_guard lock(mutex_);
  return predicate_;
}

void Admission::setPredicate(api::PredicatePtr predicate, const std::function<bool(bool)>& commit) {
  api::PredicatePtr replaced;
  const std::lock_guard lock(mutex_);
  replaced = std::move(predicate_);
  if (commit(predicate != nullptr || gate_ != nullptr)) predicate_ = std::move(predicate);
}

void Admission::refund(api::EventBatch events, const Charge& charge) noexcept {
  const std::lock_guard lock(mutex_);
  if (charge.passedGate && gate_ != nullptr) gate_->refund(events);
  if (!charge.predicate) return;
  for (const api::EventPtr& event : events.first(charge.events)) charge.predicate->refund(*event);
}

}  // namespace seda::sandstorm::core
