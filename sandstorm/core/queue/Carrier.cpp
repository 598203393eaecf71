#include <sandstorm/core/queue/Carrier.h>

#include <exception>
#include <utility>

namespace seda::sandstorm::core {

namespace {
constinit thread_local int discarding = 0;
}

api::EventPtr Carrier::pack(api::EventPtr event, EventContext context) {
  EventNotes* const notes = context.notes.get();
  if (notes == nullptr || (!notes->permit.issuer && !notes->timerChain && notes->sampledAt == kNever))
    return event;
  notes->receipt = nullptr;
  notes->urgency = nullptr;
  api::QueueElementIF* const object = event.get();
  // An event that goes round and round must not gain a layer each time.
  const auto* spent = std::get_deleter<Carrier>(event);
  if (spent != nullptr && !spent->onRelease && spent->event.get() == object)
    event = api::EventPtr(spent->event);
  return {object, Carrier{std::move(event), std::move(context)}};
}

EventContext Carrier::unpack(const api::EventPtr& event) {
  auto* carrier = std::get_deleter<Carrier>(event);
  EventContext context = carrier != nullptr ? std::move(carrier->context) : EventContext();
  if (hasReceipt(event)) context.makeNotes().receipt = event;
  return context;
}

bool Carrier::hasReceipt(const api::EventPtr& event) noexcept {
  const auto* carrier = std::get_deleter<Carrier>(event);
  return carrier != nullptr && (carrier->onRelease || hasReceipt(carrier->event));
}

void Carrier::operator()(api::QueueElementIF* /*object*/) {
  context = {};
  event.reset();
  if (!onRelease) return;
  if (discarding > 0) fate = std::max(fate, Receipt::Fate::Discarded);
  // A handler that had kept it from an earlier call has lost it to an exception.
  if (std::uncaught_exceptions() > 0 && fate == Receipt::Fate::Handled) fate = Receipt::Fate::Failed;
  std::exchange(onRelease, nullptr)(fate);
}

Carrier::Discarding::Discarding() noexcept { ++discarding; }
Carrier::Discarding::~Discarding() { --discarding; }

}  // namespace seda::sandstorm::core
