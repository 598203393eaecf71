#pragma once

#include <sandstorm/api/QueueElementIF.h>

#include <functional>

namespace seda::sandstorm::core {

/// A timer's function, on its way through a stage's queue. It can be cancelled until it begins.
class TimerCall final : public api::QueueElementIF {
 public:
  /// Its timer counts up each time that it cancels everything.
  using Epoch = std::shared_ptr<std::atomic<std::uint64_t>>;

  TimerCall(std::function<void()> function, bool repeats, Epoch epoch)
      : function_(std::move(function)), repeats_(repeats), epoch_(std::move(epoch)), bornIn_(*epoch_) {
    hintsOf(*this).carries = api::detail::EventHints::kFunction;
    hintsOf(*this).isNotice = true;
  }

  static bool is(const api::QueueElementIF& event) {
    return (hintsOf(event).carries.load(std::memory_order_relaxed) & api::detail::EventHints::kFunction) != 0;
  }

  /// That of an event, or of the function that it stands for.
  static const std::type_info& typeOf(const api::QueueElementIF& event) {
    return is(event) ? api::event_cast<TimerCall>(event)->function_.target_type() : typeid(event);
  }

  /// One that repeats is left out while another thread is still in it.
  void run() {
    if (*epoch_ != bornIn_ || (repeats_ ? isOver_.load() : isOver_.exchange(true)) ||
        isRunning_.exchange(true))
      return;
    const std::unique_ptr<std::atomic<bool>, void (*)(std::atomic<bool>*)> running(
        &isRunning_, [](auto* flag) { *flag = false; });
    function_();
  }

  /// Until it has been made or dropped. Call it before it is sent.
  void keep(std::shared_ptr<void> token) { token_ = std::move(token); }

  /// Returns whether that has prevented a call.
  bool cancel(const Epoch& timer) { return timer == epoch_ && *epoch_ == bornIn_ && !isOver_.exchange(true); }

 private:
  std::shared_ptr<void> token_;  ///< It goes after the function.
  const std::function<void()> function_;
  const bool repeats_;
  const Epoch epoch_;
  const std::uint64_t bornIn_;
  std::atomic<bool> isOver_{false};
  std::atomic<bool> isRunning_{false};
};

}  // namespace seda::sandstorm::core
