#include <sandstorm/core/queue/Carrier.h>
#include <sandstorm/core/stage/Keeping.h>

namespace seda::sandstorm::core {

std::weak_ptr<api::QueueElementIF> Keeping::prepare(Envelopes envelopes) const {
  std::weak_ptr<api::QueueElementIF> watched;
  for (std::size_t i = 0; i < envelopes.contexts.size(); ++i) {
    const RequestRef& request = envelopes.contexts[i].request;
    api::EventPtr& event = envelopes.events[i];
    if (!request || (hintsOf(*event).traits & api::detail::EventHints::kAnswerable) != 0 || isOwn(*event))
      continue;
    event = Carrier::keep(std::move(event), passesOn_.get() ? request : request->loosened());
    watched = event;
  }
  return watched;
}

bool Keeping::isOwn(const api::QueueElementIF& event) const {
  return std::ranges::any_of(
      ownTypes_, [&](const std::type_info* type) { return type != nullptr && *type == typeid(event); });
}

void Keeping::noteOwn(const api::QueueElementIF& event) {
  if (passesOn_.get() || isOwn(event)) return;
  for (auto& slot : ownTypes_) {
    if (const std::type_info* empty = nullptr; slot.compare_exchange_strong(empty, &typeid(event))) return;
  }
}

void Keeping::conclude(const std::weak_ptr<api::QueueElementIF>& watched, bool passedOn) {
  if (!passesOn_.get() && (passedOn || watched.expired()))
    samplesLeft_.set(std::max<std::uint8_t>(samplesLeft_.get(), 1) - 1);
}

}  // namespace seda::sandstorm::core
