#pragma once

#include <sandstorm/core/CoroutineHandler.h>
#include <sandstorm/core/stage/Fiber.h>

#include <boost/intrusive/set_hook.hpp>

namespace seda::sandstorm::core {

inline TimePoint timeAfter(WaitSpan span) {
  return span == WaitSpan::max() ? kNever : Clock::now() + toNanos(span);
}

/// One wait of the running fiber's. It lives in the frame that waits, which must await it with nothing thrown
/// between.
///
/// It is ended once: by its deadline, by a stop, or by whoever claims it from its slot. Until then its stage
/// cannot finish, so the one who has claimed it needs no hold on either.
class Suspension final : public detail::Awaitable,
                         public boost::intrusive::set_base_hook<boost::intrusive::optimize_size<true>> {
 public:
  using Cause = AwaitException::Cause;

  /// The slot may be null. A deadline of TimePoint() needs no alarm.
  Suspension(TimePoint deadline, detail::WaitSlot* slot);
  Suspension(const Suspension&) = delete;
  Suspension& operator=(const Suspension&) = delete;
  ~Suspension() {
    if (slot_ != nullptr) slot_->vacate(round_);
  }

  /// False after a stop, which fails each wait at once.
  [[nodiscard]] bool hasBegun() const { return hasBegun_; }
  [[nodiscard]] detail::WaitSlot* slot() const { return slot_; }
  [[nodiscard]] detail::WaitSlot::Round round() const { return round_; }

  bool suspend(detail::PromiseBase& waiting) noexcept override;

  // For those who end it, in this order. It may be gone before succeed() or fail() returns.
  bool claim() noexcept { return slot_ == nullptr || slot_->claim(round_) != nullptr; }
  void succeed(api::EventPtr result) noexcept;
  void fail(Cause cause, std::string message) noexcept;

  // For the coroutine, once it has been resumed.
  [[nodiscard]] bool isTimeUp() const { return end_ == End::TimeUp; }

  /// Null if its time is up. Throws AwaitException.
  api::EventPtr takeResult();

 private:
  friend class FiberRunner;
  friend class FiberTable;
  friend class EventQueue;

  enum class End : std::uint8_t { Success, Failure, TimeUp, Stop };

  Fiber& fiber_;
  const TimePoint deadline_;
  detail::WaitSlot* const slot_;
  const detail::WaitSlot::Round round_;
  std::coroutine_handle<> coroutine_;
  api::detail::RunningRequest context_;  ///< With any scope that the coroutine is in.
  Suspension* next_ = nullptr;           ///< In Fiber::ended.
  api::EventPtr result_;
  End end_ = End::Success;
  bool hasBegun_;
};

}  // namespace seda::sandstorm::core
