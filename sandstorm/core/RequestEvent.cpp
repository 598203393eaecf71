#include <sandstorm/core/stage/Suspension.h>

namespace seda::sandstorm::core {

detail::WaitSlot::Round detail::WaitSlot::reserve(Suspension& waiter) {
  Round round = state_.load(std::memory_order_relaxed) / kNextRound * kNextRound;
  if (!state_.compare_exchange_strong(round, round + kTaken, std::memory_order_acquire))
    throw std::logic_error("a question or a CompletionQueue cannot be awaited twice at once");
  waiter_ = &waiter;
  return round;
}

Suspension* detail::WaitSlot::claim(Round round) noexcept {
  Round open = round + kOpen;
  const bool won = state_.load(std::memory_order_relaxed) == open &&
                   state_.compare_exchange_strong(open, round + kTaken, std::memory_order_acq_rel);
  return won ? waiter_ : nullptr;
}

RequestEvent::~RequestEvent() = default;

bool RequestEvent::reply(api::EventPtr answer) {
  Suspension* const asker = slot_.claim();
  if (asker != nullptr) asker->succeed(std::move(answer));
  return asker != nullptr;
}

bool RequestEvent::fail(std::string reason) {
  Suspension* const asker = slot_.claim();
  if (asker != nullptr) asker->fail(AwaitException::Cause::Failed, std::move(reason));
  return asker != nullptr;
}

}  // namespace seda::sandstorm::core
