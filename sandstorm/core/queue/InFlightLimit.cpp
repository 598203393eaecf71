#include <sandstorm/core/queue/InFlightLimit.h>

#include <climits>

namespace seda::sandstorm::core {

void InFlightLimit::add(Envelopes envelopes, EnvelopeBuffer& ready) {
  for (std::size_t i = 0; i < envelopes.size(); ++i) {
    const Envelopes one = envelopes.slice(i, 1);
    const EventNotes* notes = one.contexts.empty() ? nullptr : one.contexts.front().notes.get();
    if (notes == nullptr || notes->place == nullptr) {
      ready.append(one);
      continue;
    }
    waiting_.emplace_back() = {std::move(one.events.front()), std::move(one.contexts.front())};
    bytes_ += notes->bytes;
    serve(ready);
  }
}

void InFlightLimit::giveBack(EnvelopeBuffer& ready) {
  --taken_;
  serve(ready);
}

void InFlightLimit::lift(EnvelopeBuffer& ready) {
  places_ = INT_MAX;
  serve(ready);
}

void InFlightLimit::serve(EnvelopeBuffer& ready) {
  for (; taken_ < places_ && !waiting_.empty(); ++taken_) {
    Place& place = *waiting_.front().context.notes->place;
    releaseFirst(ready);
    place.take();
  }
}

void InFlightLimit::releaseFirst(EnvelopeBuffer& ready) {
  Envelope& first = waiting_.front();
  const std::size_t bytes = first.context.notes->bytes;
  ready.append({{&first.event, 1}, {&first.context, 1}});
  bytes_ -= bytes;
  waiting_.pop_front();
}

TimePoint InFlightLimit::nextExpiry() const {
  if (waiting_.empty()) return kNever;
  const Envelope& first = waiting_.front();
  return first.context.mayExpire(*first.event) ? first.context.request->facts.deadline : kNever;
}

void InFlightLimit::releaseExpired(TimePoint now, EnvelopeBuffer& ready) {
  while (nextExpiry() <= now) releaseFirst(ready);
}

}  // namespace seda::sandstorm::core
