#include <sandstorm/api/Exceptions.h>
#include <sandstorm/core/queue/Carrier.h>
#include <sandstorm/core/queue/Envelopes.h>

namespace seda::sandstorm::core {

std::size_t Envelopes::bytes() const {
  std::size_t total = 0;
  for (const ContextPtr& context : contexts) total += context ? context->bytes : 0;
  return total;
}

void Envelopes::markReceipts(Receipt::Fate fate) const noexcept {
  for (const ContextPtr& context : contexts) {
    if (context) Receipt::mark(context->receipt, fate);
  }
}

Outgoing::Outgoing(api::EventBatch events) : events_(events) {
  for (std::size_t i = 0; i < events.size(); ++i) {
    const api::EventPtr& event = events[i];
    if (!event) throw api::BadQueueElementException("a null event cannot be enqueued; was it moved from?");
    if (!needsContext(*event)) continue;
    context(i).bytes = event->getHeldBytes();
    if (Carrier::hasReceipt(event)) context(i).receipt = event;
  }
}

EventContext& Outgoing::context(std::size_t index) {
  contexts_.resize(events_.size());
  if (!contexts_[index]) contexts_[index] = std::make_unique<EventContext>();
  return *contexts_[index];
}

void Outgoing::keepIn(std::vector<api::EventPtr>& storage) {
  storage.assign(std::make_move_iterator(events_.begin()), std::make_move_iterator(events_.end()));
  events_ = storage;
}

}  // namespace seda::sandstorm::core
