#include <sandstorm/core/queue/Carrier.h>
#include <sandstorm/core/stage/Keeping.h>

namespace seda::sandstorm::core {

std::weak_ptr<api::QueueElementIF> Keeping::prepare(Envelopes envelopes) const {
  std::weak_ptr<api::QueueElementIF> watched;
  for (std::size_t i = 0; i < envelopes.contexts.size(); ++i) {
    const RequestRef& request = envelopes.contexts[i].request;
    api::EventPtr& event = envelopes.events[i];
    if (!request || (hintsOf(*event).traits & api::detail::EventHints::kAnswerable) != 0) continue;
    event = Carrier::keep(std::move(event), passesOn_.get() ? request : request->loosened());
    watched = event;
  }
  return watched;
}

void Keeping::conclude(const std::weak_ptr<api::QueueElementIF>& watched, bool passedOn) {
  if (!passesOn_.get() && (passedOn || watched.expired()))
    samplesLeft_.set(std::max<std::uint8_t>(samplesLeft_.get(), 1) - 1);
}

}  // namespace seda::sandstorm::core
