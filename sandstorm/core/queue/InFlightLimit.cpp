#include <sandstorm/core/queue/InFlightLimit.h>

namespace seda::sandstorm::core {
namespace {

/// A sweep looks at every envelope, so the longer the line the more rarely it is made.
constexpr std::chrono::microseconds kSweepPeriodPerEnvelope{2};

TimePoint expiryOf(const Envelope& envelope) {
  return envelope.context.mayExpire(*envelope.event) ? envelope.context.request->facts.deadline : kNever;
}

}  // namespace

void InFlightLimit::add(Envelopes envelopes) {
  for (std::size_t i = 0; i < envelopes.size(); ++i) {
    const Envelopes one = envelopes.slice(i, 1);
    const EventNotes* notes = one.notes(0);
    if (notes == nullptr || notes->place == nullptr) {
      onward_(one);
      continue;
    }
    waiting_.emplace_back().take(one);
    bytes_ += notes->bytes;
    nextExpiry_ =
        std::min(waiting_.size() > 1 ? nextExpiry_ : kNever, std::max(expiryOf(waiting_.back()), nextSweep_));
    serve();
  }
}

void InFlightLimit::giveBack() {
  --taken_;
  serve();
}

void InFlightLimit::setPlaces(int places) {
  places_ = places;
  serve();
}

void InFlightLimit::serve() {
  for (; taken_ < places_ && !waiting_.empty(); ++taken_) {
    Place& place = *waiting_.front().context.notes->place;
    release(waiting_.front());
    waiting_.pop_front();
    place.take();
  }
}

void InFlightLimit::release(Envelope& envelope) {
  const std::size_t bytes = envelope.context.notes->bytes;
  onward_(envelope.asRun());
  bytes_ -= bytes;
}

void InFlightLimit::releaseExpired(TimePoint now) {
  TimePoint earliest = kNever;
  for (Envelope& envelope : waiting_) {
    const TimePoint expiry = expiryOf(envelope);
    if (expiry <= now) release(envelope);
    if (expiry > now) earliest = std::min(earliest, expiry);
  }
  std::erase_if(waiting_, [](const Envelope& envelope) { return !envelope.event; });
  nextSweep_ = now + std::ssize(waiting_) * kSweepPeriodPerEnvelope;
  nextExpiry_ = std::max(earliest, nextSweep_);
}

}  // namespace seda::sandstorm::core
