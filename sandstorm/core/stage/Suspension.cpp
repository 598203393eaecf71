#include <sandstorm/core/stage/EventQueue.h>

namespace seda::sandstorm::core {
namespace {

/// A coroutine that catches the stop's error and waits again, for ever, is not resumed after this many.
constexpr std::uint8_t kMostWaitsAfterStop = 100;

/// Stands for a result, so that a wait which succeeds needs no room for a message.
struct WaitFailure final : api::QueueElementIF {
  WaitFailure(AwaitException::Cause why, std::string text) : cause(why), message(std::move(text)) {}
  const AwaitException::Cause cause;
  const std::string message;
};

}  // namespace

Suspension::Suspension(TimePoint deadline, detail::WaitSlot* slot)
    : fiber_(*Fiber::current),
      deadline_(deadline),
      slot_(slot),
      round_(slot != nullptr ? slot->reserve(*this) : 0),
      hasBegun_(fiber_.queue.beginWait(*this)) {
  if (!hasBegun_) end_ = End::Stop;
}

bool Suspension::suspend(detail::PromiseBase& waiting) noexcept {
  coroutine_ = waiting.self;
  context_ = running;
  if (hasBegun_ || fiber_.waitsAfterStop == kMostWaitsAfterStop) return true;
  ++fiber_.waitsAfterStop;
  return false;
}

void Suspension::succeed(api::EventPtr result) noexcept {
  result_ = std::move(result);
  fiber_.queue.endWait(*this);
}

void Suspension::fail(Cause cause, std::string message) noexcept {
  end_ = End::Failure;
  succeed(api::makeEvent<WaitFailure>(cause, std::move(message)));
}

api::EventPtr Suspension::takeResult() {
  if (end_ == End::Stop) throw AwaitException(Cause::Stopped, "the time allowed for stopping has passed");
  if (end_ != End::Failure) return std::move(result_);
  const WaitFailure& failure = *api::event_cast<WaitFailure>(result_);
  throw AwaitException(failure.cause, failure.message);
}

}  // namespace seda::sandstorm::core
