#include <sandstorm/api/Exceptions.h>
#include <sandstorm/api/internal/AnswerableIF.h>
#include <sandstorm/core/queue/Carrier.h>
#include <sandstorm/core/queue/Envelopes.h>

namespace seda::sandstorm::core {

std::size_t Envelopes::bytes() const {
  std::size_t total = 0;
  for (const EventContext& context : contexts) total += context.notes ? context.notes->bytes : 0;
  return total;
}

void Envelopes::markReceipts(Receipt::Fate fate) const noexcept {
  for (const EventContext& context : contexts) {
    if (context.notes) Receipt::mark(context.notes->receipt, fate);
  }
}

Outgoing::Outgoing(api::EventBatch events) : events_(events) {
  for (std::size_t i = 0; i < events.size(); ++i) {
    const api::EventPtr& event = events[i];
    if (!event) throw api::BadQueueElementException("a null event cannot be enqueued; was it moved from?");
    if (!needsContext(*event)) continue;
    notes(i).bytes = event->getHeldBytes();
    if (Carrier::hasReceipt(event)) notes(i).receipt = event;
  }
}

EventContext& Outgoing::context(std::size_t index) {
  contexts_.resize(events_.size());
  return contexts_[index];
}

void Outgoing::setRequest(std::size_t index, RequestRef request) {
  api::QueueElementIF& event = *events_[index];
  if ((hintsOf(event).traits & api::detail::EventHints::kAnswerable) != 0 &&
      !(running.isChosen && running.request == nullptr) && !running.isExpired)
    dynamic_cast<api::AnswerableIF&>(event).setContext(api::RequestContext(request.get()));
  context(index).request = std::move(request);
}

void Outgoing::keepIn(std::vector<api::EventPtr>& storage) {
  storage.assign(std::make_move_iterator(events_.begin()), std::make_move_iterator(events_.end()));
  events_ = storage;
}

}  // namespace seda::sandstorm::core
