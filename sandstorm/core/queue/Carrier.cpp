#include <sandstorm/core/queue/Carrier.h>

#include <exception>
#include <utility>

namespace seda::sandstorm::core {

namespace {

using Hints = api::detail::EventHints;

constinit thread_local int discarding = 0;

api::EventPtr wrap(api::EventPtr event, std::unique_ptr<EventNotes> notes, RequestRef request) {
  api::QueueElementIF* const object = event.get();
  // An event that goes round and round must not gain a layer each time.
  const auto* spent = std::get_deleter<Carrier>(event);
  if (spent != nullptr && !spent->onRelease && spent->event.get() == object)
    event = api::EventPtr(spent->event);
  if (request) hintsOf(*object).carries.fetch_or(Hints::kRequest, std::memory_order_relaxed);
  return {object, Carrier{std::move(event), std::move(notes), request.detach()}};
}

}  // namespace

api::EventPtr Carrier::pack(api::EventPtr event, EventContext context) {
  EventNotes* const notes = context.notes.get();
  if (notes != nullptr) notes->key.release();
  if (!context.request &&
      (notes == nullptr || (!notes->permit.issuer && !notes->timerChain && notes->sampledAt == kNever)))
    return event;
  if (notes != nullptr) {
    notes->receipt = nullptr;
    notes->untilBegun = nullptr;
  }
  return wrap(std::move(event), std::move(context.notes), std::move(context.request));
}

EventContext Carrier::unpack(const api::EventPtr& event) {
  auto* carrier = std::get_deleter<Carrier>(event);
  EventContext context{takeKeptRequest(event), carrier != nullptr ? std::move(carrier->notes) : nullptr};
  if (hasReceipt(event)) context.makeNotes().receipt = event;
  return context;
}

api::EventPtr Carrier::keep(api::EventPtr event, RequestRef request) {
  return wrap(std::move(event), nullptr, std::move(request));
}

RequestRef Carrier::keptRequest(const api::EventPtr& event) noexcept {
  if ((hintsOf(*event).carries.load(std::memory_order_relaxed) & Hints::kRequest) == 0) return nullptr;
  auto* carrier = std::get_deleter<Carrier>(event);
  return carrier != nullptr ? std::atomic_ref(carrier->kept).load() : nullptr;
}

RequestRef Carrier::takeKeptRequest(const api::EventPtr& event) noexcept {
  auto* carrier = std::get_deleter<Carrier>(event);
  if (carrier == nullptr) return nullptr;
  RequestRef request(std::atomic_ref(carrier->kept).exchange(nullptr), false);
  if (Hints& hints = hintsOf(*event); request && (hints.traits & Hints::kAnswerable) == 0)
    hints.carries.fetch_and(~Hints::kRequest, std::memory_order_relaxed);
  return request;
}

bool Carrier::hasReceipt(const api::EventPtr& event) noexcept {
  const auto* carrier = std::get_deleter<Carrier>(event);
  return carrier != nullptr && (carrier->onRelease || hasReceipt(carrier->event));
}

void Carrier::operator()(api::QueueElementIF* /*object*/) {
  const RequestRef request(std::exchange(kept, nullptr), false);
  notes.reset();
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
