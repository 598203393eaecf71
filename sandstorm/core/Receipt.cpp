#include <sandstorm/api/QueueElementIF.h>
#include <sandstorm/core/queue/Receipts.h>

#include <algorithm>
#include <exception>
#include <stdexcept>
#include <utility>

namespace seda::sandstorm::core {
namespace {

constinit thread_local int discarding = 0;

/// The deleter of the pointer that attach() returns, which is how any copy of it leads here.
struct Tracker {
  void operator()(api::QueueElementIF* /*event*/) {
    event.reset();
    if (discarding > 0) fate = std::max(fate, Receipt::Fate::Discarded);
    // A handler that had kept it from an earlier call has lost it to an exception.
    if (std::uncaught_exceptions() > 0 && fate == Receipt::Fate::Handled) fate = Receipt::Fate::Failed;
    std::exchange(onRelease, nullptr)(fate);
  }

  api::EventPtr event;
  std::function<void(Receipt::Fate)> onRelease;
  Receipt::Fate fate = Receipt::Fate::Handled;
};

}  // namespace

api::EventPtr Receipt::attach(api::EventPtr event, std::function<void(Fate)> onRelease) {
  if (!event || !onRelease) throw std::invalid_argument("a receipt needs an event and a function");
  if (!Receipts::inUse.load(std::memory_order_relaxed)) Receipts::inUse = true;
  api::QueueElementIF* const object = event.get();
  return {object, Tracker{std::move(event), std::move(onRelease)}};
}

void Receipt::mark(const api::EventPtr& event, Fate fate) noexcept {
  for (auto* tracker = std::get_deleter<Tracker>(event); tracker != nullptr;
       tracker = std::get_deleter<Tracker>(tracker->event)) {
    const std::atomic_ref worst(tracker->fate);
    for (Fate seen = worst.load(); seen < fate && !worst.compare_exchange_weak(seen, fate);) {
    }
  }
}

bool Receipts::has(const api::EventPtr& event) noexcept {
  return std::get_deleter<Tracker>(event) != nullptr;
}

void Receipts::markAll(api::EventBatch events, Receipt::Fate fate) noexcept {
  if (!inUse.load(std::memory_order_relaxed)) return;
  for (const api::EventPtr& event : events) Receipt::mark(event, fate);
}

Receipts::Discarding::Discarding() noexcept { ++discarding; }
Receipts::Discarding::~Discarding() { --discarding; }

}  // namespace seda::sandstorm::core
