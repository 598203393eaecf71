// Order by key. The mailbox keeps it: see KeyOrder.
#include <sandstorm/api/SinkEvents.h>
#include <sandstorm/core/stage/EventQueue.h>

namespace seda::sandstorm::core {
namespace {

bool hasKey(const api::QueueElementIF& event) {
  return (hintsOf(event).carries.load(std::memory_order_relaxed) & api::detail::EventHints::kKey) != 0;
}

std::uint64_t keyOf(const api::QueueElementIF& event) {
  if (const auto* keyed = dynamic_cast<const api::KeyedQueueElementIF*>(&event)) return keyed->getKey();
  return api::detail::keyOfConnection(dynamic_cast<const api::SinkClosedEvent&>(event).sink);
}

}  // namespace

void EventQueue::giveKey(const api::QueueElementIF& event, EventNotes& notes) {
  notes.key.key = keyOf(event);
  notes.key.owner = this;
}

/// A sender calls it again under the lock, in case the queue has just begun to order by key.
void EventQueue::giveKeys(Outgoing& outgoing) {
  // A sorter chooses the order itself.
  if (!ordersByKey() || std::exchange(outgoing.haveKeys, true) || sorted_.get()) return;
  for (std::size_t i = 0; i < outgoing.size(); ++i) {
    if (const api::QueueElementIF& event = *outgoing.events()[i]; hasKey(event))
      giveKey(event, outgoing.notes(i));
  }
}

void EventQueue::beginOrderByKey() {
  Change change(*this);
  heeded_.set(UINT8_MAX);
  mailbox_.beginOrderByKey([this](const api::QueueElementIF& event, EventContext& context) {
    try {
      if (hasKey(event) && !dispatcher_.isSorted()) giveKey(event, context.makeNotes());
    } catch (...) {  // it has been accepted, so it is handled, in no order
    }
  });
  line_.dismissAll(change.woken);
}

bool EventQueue::followKey(std::uint64_t key, std::size_t waiting,
                           const std::function<std::shared_ptr<void>()>& token) {
  if (!ordersByKey() || mailbox_.size() < waiting) return false;
  const std::lock_guard lock(lock_);
  EventNotes* const last = mailbox_.lastOfKey(key, waiting);
  if (last == nullptr || last->untilBegun) return false;
  last->untilBegun = token();
  return true;
}

void EventQueue::releaseKey(const KeyHold& hold) noexcept {
  const Change change(*this);
  mailbox_.releaseKey(hold);
  dispatcher_.askSorter();
}

}  // namespace seda::sandstorm::core
