#include <sandstorm/core/base/Clock.h>
#include <sandstorm/core/queue/Mailbox.h>

namespace seda::sandstorm::core {

namespace {

// How far past the capacity a sender may go to reach a signal that waits behind its backlog.
constexpr std::size_t kFarEvents = 16384;
constexpr std::size_t kFarBytesFactor = 4;

// For a capacity that moves.
constexpr Millis kShortestBacklog{100};
constexpr Millis kLongestBacklog{1000};

constexpr std::chrono::seconds kMemory{60};

}  // namespace

void Mailbox::setPreconditions(int maxInFlight, bool ordersByKey) {
  if (maxInFlight <= 0 && !ordersByKey) return;
  preconditions_ = std::make_unique<Preconditions>(maxInFlight, ordersByKey, buffer_);
  inFlight_ = preconditions_->places();
}

api::EventCounts Mailbox::counts() const {
  api::EventCounts counts = rareCounts_;
  counts.accepted = accepted_;
  counts.handled = handled_;
  return counts;
}

void Mailbox::countTooLate(std::size_t events) {
  accepted_ += events;
  countDiscarded(events);
}

void Mailbox::awaitReplies(const AwaitedQueues& queues) {
  if (!replyLane_) replyLane_ = std::make_unique<ReplyLane>();
  replyLane_->await(queues);
}

void Mailbox::setStretch(std::size_t stretch) {
  stretch_ = stretch;
  if (stretch > 1) capacity_.events = unshrunkEvents();
}

Mailbox::Progress Mailbox::progress() const { return {Clock::now(), departures(), handled_}; }

void Mailbox::pauseEnded(const Progress& start) {
  if (capacity_.mostEvents <= usualEvents_ || departures() <= start.departures) return;
  const TimePoint now = Clock::now();
  const auto scaledTo = [&](Nanos span, std::uint64_t events) {
    return static_cast<std::size_t>(events * span / std::max(now - start.time, Nanos(1)));
  };
  // Departures include what a paused stage is about to put back, and a running turn is not yet counted as
  // handled.
  const std::size_t forSpeed = scaledTo(kShortestBacklog, departures() - start.departures);
  const std::size_t forStop =
      handled_ > start.handled ? scaledTo(kLongestBacklog, handled_ - start.handled) : capacity_.events;
  const std::size_t wanted = std::max(forSpeed, std::clamp(forStop, capacity_.leastEvents, usualEvents_));
  capacity_.events = std::min({wanted, 2 * capacity_.events, capacity_.mostEvents});
  lastPauseEnded_ = now;
}

bool Mailbox::forgetOldPauses() {
  if (capacity_.events >= usualEvents_ || Clock::now() < lastPauseEnded_ + kMemory) return false;
  capacity_.events = usualEvents_;
  return true;
}

std::size_t Mailbox::capacitiesFilled() const {
  return std::max(backlog() / unshrunkEvents(), bytes() / std::max<std::size_t>(capacity_.bytes, 1));
}

bool Mailbox::isFarOverCapacity() const {
  return backlog() > capacity_.events + kFarEvents || bytes() > capacity_.bytes * kFarBytesFactor;
}

bool Mailbox::hasRoomForSources(std::size_t limit) const {
  return backlog() < std::min(limit, capacity_.events) && bytes() < capacity_.bytes;
}

std::size_t Mailbox::roomToResume(std::size_t limit) const {
  limit = std::min(limit, capacity_.events);
  return backlog() <= limit / 2 && bytes() <= capacity_.bytes / 2 ? limit - backlog() : 0;
}

/// `notesAt` gives the notes of one of them, or null if its wait cannot be measured.
template <class Notes>
void Mailbox::meterArrivals(std::size_t count, Stage* sender, Notes notesAt) noexcept try {
  if (sender != lastSender_) meter_->senderChanged(sender, accepted_);
  lastSender_ = sender;
  std::size_t index = sampleGap();
  for (; index < count; index += 1 + meter_->drawGap()) {
    if (EventNotes* notes = notesAt(index)) notes->sampledAt = Clock::now();
  }
  nextSample_ = static_cast<std::uint16_t>(accepted_ + index);
} catch (const std::bad_alloc&) {  // only a measurement is lost
}

void Mailbox::fill(Envelopes envelopes, Stage* sender) {
  const std::size_t count = envelopes.size();
  if (preconditions_ && !envelopes.contexts.empty()) {
    if (metered_) meterArrivals(count, sender, [&](std::size_t index) { return envelopes.notes(index); });
    preconditions_->add(envelopes);
  } else {
    buffer_.append(envelopes);
    const auto notesAt = [&](std::size_t index) { return &buffer_.notes(buffer_.size() - count + index); };
    if (metered_) meterArrivals(count, sender, notesAt);
  }
  accepted_ += count;
}

void Mailbox::takeIf(Batch& out, const EnvelopeBuffer::Choice& isChosen) {
  if (replyLane_) replyLane_->replies.takeIf(out, 0, isChosen);
  Batch more;
  buffer_.takeIf(more, 0, isChosen);
  std::ranges::move(more.events, std::back_inserter(out.events));
  std::ranges::move(more.contexts, std::back_inserter(out.contexts));
  size_ -= out.events.size();
}

void Mailbox::beginOrderByKey(const std::function<void(const api::QueueElementIF&, EventContext&)>& giveKey) {
  setPreconditions(-1, true);
  if (empty()) return;
  Batch all;
  buffer_.take(all, waiting());
  all.contexts.resize(all.events.size());
  for (std::size_t i = 0; i < all.events.size(); ++i) giveKey(*all.events[i], all.contexts[i]);
  preconditions_->add(all.envelopes());
}

void Mailbox::putBack(Envelopes envelopes) {
  if (replyLane_ && envelopes.hasRequests()) {
    replyLane_->putBack(envelopes, buffer_);
  } else {
    buffer_.prepend(envelopes);
  }
  size_ += envelopes.size();
}

void Mailbox::narrowSampleGap(int widest, int gap) {
  if (sampleGap() > widest) nextSample_ = static_cast<std::uint16_t>(accepted_ + gap);
}

}  // namespace seda::sandstorm::core
