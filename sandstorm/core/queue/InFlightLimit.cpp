#include <sandstorm/core/queue/InFlightLimit.h>

#include <climits>

namespace seda::sandstorm::core {
namespace {

/// A sweep looks at every envelope, so the longer the line the more rarely it is made.
constexpr std::chrono::microseconds kSweepPeriodPerEnvelope{2};

}  // namespace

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
    nextExpiry_ =
        std::min(waiting_.size() > 1 ? nextExpiry_ : kNever, std::max(waiting_.back().expiry(), nextSweep_));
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
    release(waiting_.front(), ready);
    waiting_.pop_front();
    place.take();
  }
}

void InFlightLimit::release(Envelope& envelope, EnvelopeBuffer& ready) {
  const std::size_t bytes = envelope.context.notes->bytes;
  ready.append({{&envelope.event, 1}, {&envelope.context, 1}});
  bytes_ -= bytes;
}

void InFlightLimit::releaseExpired(TimePoint now, EnvelopeBuffer& ready) {
  TimePoint earliest = kNever;
  for (Envelope& envelope : waiting_) {
    const TimePoint expiry = envelope.expiry();
    if (expiry <= now) release(envelope, ready);
    if (expiry > now) earliest = std::min(earliest, expiry);
  }
  std::erase_if(waiting_, [](const Envelope& envelope) { return !envelope.event; });
  nextSweep_ = now + std::ssize(waiting_) * kSweepPeriodPerEnvelope;
  nextExpiry_ = std::max(earliest, nextSweep_);
}

}  // namespace seda::sandstorm::core
