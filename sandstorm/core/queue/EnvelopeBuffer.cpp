#include <sandstorm/core/queue/Carrier.h>
#include <sandstorm/core/queue/EnvelopeBuffer.h>

#include <iterator>

namespace seda::sandstorm::core {

namespace {

/// Enough that the first places of two buffers never share a cache line.
constexpr std::size_t kFirstCapacity = 8;

template <class Range, class T>
void moveToEnd(Range&& from, std::vector<T>& to) {
  to.insert(to.end(), std::make_move_iterator(from.begin()), std::make_move_iterator(from.end()));
}

template <class T>
void dropFront(std::vector<T>& items, std::size_t count) {
  items.erase(items.begin(), items.begin() + std::min(count, items.size()));
  if (items.capacity() > std::max(Batch::kKeptCapacity, 8 * items.size())) items.shrink_to_fit();
}

template <class T>
void openFront(std::vector<T>& items, std::size_t count) {
  items.resize(items.size() + count);
  std::move_backward(items.begin(), items.end() - count, items.end());
}

}  // namespace

void Batch::clear() {
  events.clear();
  contexts.clear();
  if (events.capacity() > kKeptCapacity) *this = Batch();
}

std::vector<api::EventPtr> Batch::pack() {
  for (std::size_t i = 0; i < contexts.size(); ++i)
    events[i] = Carrier::pack(std::move(events[i]), std::move(contexts[i]));
  return std::move(events);
}

void Batch::unpack(api::EventBatch packed) {
  events.assign(packed.begin(), packed.end());
  for (const api::EventPtr& event : packed) contexts.push_back(Carrier::unpack(event));
}

void EnvelopeBuffer::append(Envelopes envelopes) {
  const std::size_t start = events_.size();
  if (events_.capacity() == 0) events_.reserve(kFirstCapacity);
  if (!envelopes.contexts.empty()) contexts_.resize(start);
  moveToEnd(envelopes.events, events_);
  if (envelopes.contexts.empty()) return;
  mayHaveContexts_ = true;
  bytes_ += envelopes.bytes();
  moveToEnd(envelopes.contexts, contexts_);
}

void EnvelopeBuffer::prepend(Envelopes envelopes) {
  if (head_ < envelopes.size()) {
    openFront(events_, envelopes.size() - head_);
    if (!contexts_.empty()) openFront(contexts_, envelopes.size() - head_);
    head_ = envelopes.size();
  }
  head_ -= envelopes.size();
  std::ranges::move(envelopes.events, events_.begin() + head_);
  if (envelopes.contexts.empty()) return;
  mayHaveContexts_ = true;
  bytes_ += envelopes.bytes();
  contexts_.resize(std::max(contexts_.size(), head_ + envelopes.contexts.size()));
  std::ranges::move(envelopes.contexts, contexts_.begin() + head_);
}

EventNotes& EnvelopeBuffer::notes(std::size_t index) {
  mayHaveContexts_ = true;
  contexts_.resize(std::max(contexts_.size(), head_ + index + 1));
  return contexts_[head_ + index].makeNotes();
}

void EnvelopeBuffer::takeSome(Batch& out, std::size_t count) {
  if (count == events_.size()) {
    events_.swap(out.events);
    contexts_.swap(out.contexts);
    mayHaveContexts_ = false;
    bytes_ = 0;
    return;
  }
  const Envelopes taken = Envelopes{events_, contexts_}.slice(head_, count);
  bytes_ -= taken.bytes();
  moveToEnd(taken.events, out.events);
  moveToEnd(taken.contexts, out.contexts);
  head_ += count;
  if (head_ >= contexts_.size()) contexts_.clear();
  closeGap();
}

void EnvelopeBuffer::takeIf(Batch& out, std::size_t first, const Choice& isChosen) {
  std::size_t kept = std::min(head_ + first, contexts_.size());
  for (std::size_t i = kept; i < contexts_.size(); ++i) {
    if (isChosen(*events_[i], contexts_[i])) {
      out.events.push_back(std::move(events_[i]));
      out.contexts.push_back(std::move(contexts_[i]));
    } else if (kept++ != i) {
      events_[kept - 1] = std::move(events_[i]);
      contexts_[kept - 1] = std::move(contexts_[i]);
    }
  }
  events_.erase(events_.begin() + kept, events_.begin() + contexts_.size());
  contexts_.resize(kept);
  bytes_ -= out.envelopes().bytes();
  closeGap();
}

api::EventPtr EnvelopeBuffer::takeFirstIfPlain() {
  if (empty() || mayHaveContexts_) return nullptr;
  api::EventPtr event = std::move(events_[head_++]);
  closeGap();
  return event;
}

/// Only once it is as long as what remains, which costs O(1) an event.
void EnvelopeBuffer::closeGap() {
  if (head_ < size()) return;
  dropFront(events_, head_);
  dropFront(contexts_, head_);
  head_ = 0;
}

}  // namespace seda::sandstorm::core
