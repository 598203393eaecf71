#include <sandstorm/core/queue/ReplyLane.h>

namespace seda::sandstorm::core {
namespace {

constexpr std::size_t kMostReplyBytes = 16 << 20;

}  // namespace

bool hasPlaceInAny(const Request* request, const AwaitedQueues& queues) {
  return request != nullptr &&
         std::ranges::any_of(queues, [&](const void* queue) { return request->hasPlaceIn(queue); });
}

void ReplyLane::await(const AwaitedQueues& queues) {
  isAwaiting_ = !queues.empty();
  if (!isAwaiting_ || queues == awaited_) return;
  awaited_ = queues;
  if (std::exchange(hasLeftPlaces_, false)) lookedAt_ = 0;
}

bool ReplyLane::isFull() const {
  return replies.size() >= kMostPassing || replies.bytes() >= kMostReplyBytes;
}

Batch ReplyLane::takeReplies(EnvelopeBuffer& from, std::size_t first) {
  Batch found;
  from.takeIf(found, first, [this](const api::QueueElementIF& /*event*/, const EventContext& context) {
    const Request* request = context.request.get();
    if (hasPlaceInAny(request, awaited_)) return true;
    hasLeftPlaces_ |= request != nullptr && request->hasAnyPlace();
    return false;
  });
  return found;
}

void ReplyLane::collect(EnvelopeBuffer& backlog, std::uint64_t arrivals) {
  if (!isAwaiting_) return;
  const std::size_t unseen = std::min(arrivals - std::exchange(lookedAt_, arrivals), backlog.size());
  Batch found = takeReplies(backlog, backlog.size() - unseen);
  if (!found.events.empty()) replies.append(found.envelopes());
}

void ReplyLane::putBack(Envelopes envelopes, EnvelopeBuffer& backlog) {
  if (!isAwaiting_ && replies.empty()) {
    const auto holdsPlace = [](const EventContext& each) {
      return each.request && each.request->hasAnyPlace();
    };
    if (std::ranges::any_of(envelopes.contexts, holdsPlace)) lookedAt_ = 0;
    return backlog.prepend(envelopes);
  }
  EnvelopeBuffer given;
  given.append(envelopes);
  replies.prepend(takeReplies(given, 0).envelopes());
  Batch rest;
  given.take(rest, given.size());
  backlog.prepend(rest.envelopes());
}

}  // namespace seda::sandstorm::core
