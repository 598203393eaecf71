#include <sandstorm/api/Exceptions.h>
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

void Outgoing::takeBack() noexcept {
  for (Told& told : told_) {
    if (request(told.index) != nullptr) told.event->setContext(std::move(told.before));
  }
}

void Outgoing::setRequest(std::size_t index, RequestRef request) {
  const RequestRef& given = context(index).request = std::move(request);
  const bool isDetached = (running.isChosen && running.request == nullptr) || running.isExpired;
  if ((hintsOf(*events_[index]).traits & api::detail::EventHints::kAnswerable) == 0 || isDetached) return;
  auto told = std::ranges::find(told_, index, &Told::index);
  if (told == told_.end()) {
    const auto event = std::dynamic_pointer_cast<api::AnswerableIF>(events_[index]);
    told = told_.insert(told, {index, event, event->getContext()});
  }
  told->event->setContext(api::RequestContext(given.get()));
}

void Outgoing::keepIn(std::vector<api::EventPtr>& storage) {
  storage.assign(std::make_move_iterator(events_.begin()), std::make_move_iterator(events_.end()));
  events_ = storage;
}

}  // namespace seda::sandstorm::core
