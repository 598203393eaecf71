#pragma once

#include <sandstorm/api/EventHandlerIF.h>
#include <sandstorm/core/spi/Log.h>
#include <sandstorm/core/stage/EventQueue.h>

namespace seda::sandstorm::core {

class ResponseTimeController;
class StageMeter;

/// What is known of the call of a handler that is running. ssTimer tells work from heartbeats by it.
struct HandlerCall {
  std::span<const EventContext> contexts;

  /// Its event, or the first of them. Nullopt if the stage has not been seen to set timers.
  std::optional<std::weak_ptr<api::QueueElementIF>> event;
};

/// Gives a turn's events to the handler, and deals with what that throws.
class Delivery {
 public:
  Delivery(Stage& stage, api::EventHandlerIF& handler, Executor& executor, const Logger& log);

  /// Call it before the stage is shared. Either may be null.
  void setObservers(ResponseTimeController* controller, StageMeter* meter);

  [[nodiscard]] Stage& stage() const { return stage_; }
  [[nodiscard]] bool takesBatches() const { return takesBatches_; }

  /// The next few calls have a HandlerCall::event. A stage that sets timers mostly shows that in its first.
  void trackFirstEvents(bool timersExist) {
    trackedCalls_.set(timersExist ? kFirstCalls : kFirstCallsWithNoTimer);
  }

  /// From now on each call has a HandlerCall::event.
  void trackEvents() { trackedCalls_.set(kAlways); }

  /// It makes at least one call. If the stage is interrupted, or the turn has lasted too long, it puts the
  /// rest back in the queue. A batch that must stay `whole` is cut short only by a
  /// halt.
  Outcome run(Batch& batch, StageScope& scope, Turn& turn, bool whole) noexcept;

  /// Whether an event with no context needs only callPlainly().
  [[nodiscard]] bool takesPlainCalls() const { return !takesBatches_ && trackedCalls_.get() == 0; }

  [[gnu::always_inline]] Outcome callPlainly(api::EventPtr&& event) noexcept {
    try {
      handler_.handleEvent(std::move(event));
      return {.handled = 1};
    } catch (...) {
      reportException("the handler");
      return {.failed = 1};
    }
  }

  void finishWork() noexcept;

  /// Call it in a catch block.
  [[gnu::cold]] void reportException(std::string_view thrower, std::size_t wholeBatch = 0) noexcept;

 private:
  class Observer;

  static constexpr std::uint8_t kFirstCalls = 64;
  static constexpr std::uint8_t kFirstCallsWithNoTimer = 4;
  static constexpr std::uint8_t kAlways = UINT8_MAX;

  [[nodiscard]] bool isPlain(const Batch& batch) const {
    return (batch.contexts.size() | trackedCalls_.get()) == 0;
  }

  /// The one delivery loop.
  template <bool kPlain>
  Outcome loop(Batch& batch, StageScope& scope, Turn& turn, bool whole) noexcept;

  Outcome callWithBatch(api::EventBatch events) noexcept;
  Outcome callInContext(Envelopes envelopes, StageScope& scope, TimePoint& start) noexcept;

  Stage& stage_;
  api::EventHandlerIF& handler_;
  const bool takesBatches_;
  Published<std::uint8_t> trackedCalls_;
  Executor& executor_;
  const Logger& log_;
  ResponseTimeController* controller_ = nullptr;
  StageMeter* meter_ = nullptr;
  LogThrottle exceptions_;
};

}  // namespace seda::sandstorm::core
