// Order by key. The mailbox keeps it: see KeyOrder.
#include <sandstorm/api/SinkEvents.h>
#include <sandstorm/core/stage/EventQueue.h>

namespace seda::sandstorm::core {
namespace {

std::uint64_t keyOf(const api::QueueElementIF& event) {
  if (const auto* keyed = dynamic_cast<const api::KeyedQueueElementIF*>(&event)) return keyed->getKey();
  return api::detail::keyOfConnection(dynamic_cast<const api::SinkClosedEvent&>(event).sink);
}

}  // namespace

void EventQueue::giveKeys(Outgoing& outgoing) {
  if (sorted_.get()) return;  // a sorter chooses the order itself
  for (std::size_t i = 0; i < outgoing.size(); ++i) {
    const api::QueueElementIF& event = *outgoing.events()[i];
    if ((hintsOf(event).carries.load(std::memory_order_relaxed) & api::detail::EventHints::kKey) == 0)
      continue;
    KeyHold& hold = outgoing.notes(i).key;
    hold.key = keyOf(event);
    hold.owner = this;
  }
}

bool EventQueue::followKey(std::uint64_t key, std::size_t waiting,
                           const std::function<std::shared_ptr<void>()>& token) {
  if (!options_.ordersByKey || mailbox_.size() < waiting) return false;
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
