#pragma once

#include <sandstorm/api/QueueElementIF.h>

namespace seda::sandstorm::core {

class Suspension;

namespace detail {

/// Where a suspended coroutine is found by those who may end its wait. The first to claim it does.
class WaitSlot {
 public:
  using Round = std::uint64_t;

  WaitSlot() = default;
  WaitSlot(const WaitSlot& /*other*/) noexcept {}
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it copies nothing
  WaitSlot& operator=(const WaitSlot& /*other*/) noexcept { return *this; }
  ~WaitSlot() = default;

  // For the coroutine, in this order. The first throws std::logic_error if another has the slot.
  Round reserve(Suspension& waiter);
  void open(Round round) noexcept { state_.store(round + kOpen, std::memory_order_release); }
  void vacate(Round round) noexcept { state_.store(round + kNextRound, std::memory_order_release); }

  /// Null if nobody waits, or another has claimed it.
  Suspension* claim(Round round) noexcept;
  Suspension* claim() noexcept {
    return claim(state_.load(std::memory_order_relaxed) / kNextRound * kNextRound);
  }

  [[nodiscard]] bool isOpen() const { return state_.load(std::memory_order_relaxed) % kNextRound == kOpen; }

 private:
  static constexpr Round kTaken = 1;
  static constexpr Round kOpen = 2;
  static constexpr Round kNextRound = 4;

  std::atomic<Round> state_{0};
  Suspension* waiter_ = nullptr;
};

}  // namespace detail

/// The base of a question: an event that is sent with ask(). Its receiver may be any kind of handler, and may
/// pass it on, or keep it and reply later. Keep the pointer that it came in, or a cast of that: once the last
/// has gone with no reply, the asker is told that it was dropped. Any thread may call it.
class RequestEvent : public virtual api::QueueElementIF {
 public:
  RequestEvent() noexcept { hintsOf(*this).traits |= api::detail::EventHints::kQuestion; }
  // NOLINTNEXTLINE(bugprone-copy-constructor-init): the most derived class copies a virtual base
  RequestEvent(const RequestEvent& /*other*/) noexcept : RequestEvent() {}
  RequestEvent& operator=(const RequestEvent&) = default;
  ~RequestEvent() override;

  /// Makes `answer`, which may be null, the result of ask(). It is never refused, and runs none of the
  /// asker's code. Returns false, and does nothing, if nobody waits: for a late reply, or a second.
  bool reply(api::EventPtr answer = nullptr);

  /// The same, but ask() throws with this reason.
  bool fail(std::string reason);

  /// A long job can give up once it is false.
  [[nodiscard]] bool isAwaited() const { return slot_.isOpen(); }

  /// For the runtime.
  friend detail::WaitSlot& slotOf(RequestEvent& question) { return question.slot_; }

 private:
  detail::WaitSlot slot_;
};

}  // namespace seda::sandstorm::core
