#include <sandstorm/core/queue/Carrier.h>

#include <stdexcept>

namespace seda::sandstorm::core {

api::EventPtr Receipt::attach(api::EventPtr event, std::function<void(Fate)> onRelease) {
  if (!event || !onRelease) throw std::invalid_argument("a receipt needs an event and a function");
  api::QueueElementIF* const object = event.get();
  hintsOf(*object).carries.fetch_or(api::detail::EventHints::kReceipt, std::memory_order_relaxed);
  return {object, Carrier{.event = std::move(event), .onRelease = std::move(onRelease)}};
}

void Receipt::mark(const api::EventPtr& event, Fate fate) noexcept {
  for (auto* carrier = std::get_deleter<Carrier>(event); carrier != nullptr;
       carrier = std::get_deleter<Carrier>(carrier->event)) {
    const std::atomic_ref worst(carrier->fate);
    for (Fate seen = worst.load(); seen < fate && !worst.compare_exchange_weak(seen, fate);) {
    }
  }
}

}  // namespace seda::sandstorm::core
