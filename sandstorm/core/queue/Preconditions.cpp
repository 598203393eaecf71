#include <sandstorm/core/queue/Preconditions.h>

#include <climits>

namespace seda::sandstorm::core {

Preconditions::Preconditions(int maxInFlight, bool ordersByKey, EnvelopeBuffer& ready) {
  Onward last = [&ready](Envelopes envelopes) { ready.append(envelopes); };
  if (ordersByKey) {
    keys_.emplace(1, std::move(last));
    last = [this](Envelopes envelopes) { keys_->add(envelopes); };
  }
  if (maxInFlight <= 0) return;
  places_.emplace(maxInFlight, std::move(last));
  if (ordersByKey) entrants_.emplace(2, [this](Envelopes envelopes) { places_->add(envelopes); });
}

void Preconditions::add(Envelopes envelopes) {
  if (!entrants_) return places_ ? places_->add(envelopes) : keys_->add(envelopes);
  for (std::size_t i = 0; i < envelopes.size(); ++i) {
    const bool needsPlace = envelopes.notes(i) != nullptr && envelopes.notes(i)->place != nullptr;
    (needsPlace ? entrants_ : keys_)->add(envelopes.slice(i, 1));
  }
}

EventNotes* Preconditions::lastOfKey(std::uint64_t key, std::size_t waiting) {
  EventNotes* const entrant = entrants_ ? entrants_->lastOf(key, waiting) : nullptr;
  return entrant != nullptr ? entrant : keys_->lastOf(key, waiting);
}

void Preconditions::releaseKey(const KeyHold& hold) {
  keys_->release(hold);
  if (entrants_) entrants_->release(hold);
}

void Preconditions::flush() {
  if (entrants_) entrants_->flush();
  if (places_) places_->setPlaces(INT_MAX);
  if (keys_) keys_->flush();
}

std::size_t Preconditions::waiting() const {
  return (entrants_ ? entrants_->waiting() : 0) + (places_ ? places_->waiting() : 0) +
         (keys_ ? keys_->waiting() : 0);
}

std::size_t Preconditions::bytes() const {
  return (entrants_ ? entrants_->bytes() : 0) + (places_ ? places_->bytes() : 0) +
         (keys_ ? keys_->bytes() : 0);
}

}  // namespace seda::sandstorm::core
