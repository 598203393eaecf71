#pragma once

#include <sandstorm/api/EventHandlerIF.h>
#include <sandstorm/core/spi/Log.h>
#include <sandstorm/core/stage/EventQueue.h>
#include <sandstorm/core/stage/Expiry.h>
#include <sandstorm/core/stage/FiberRunner.h>
#include <sandstorm/core/stage/HandlerCall.h>
#include <sandstorm/core/stage/Keeping.h>

namespace seda::sandstorm::core {

class ResponseTimeController;
class StageMeter;

/// Gives a turn's events to the handler, and deals with what that throws.
class Delivery {
 public:
  /// In an exclusion group, every turn goes through run().
  Delivery(Stage& stage, api::EventHandlerIF& handler, Executor& executor, const Logger& log, bool isInGroup);

  /// While the stage is held. It is a coroutine handler only if the first was.
  void setHandler(api::EventHandlerIF& handler);

  /// Call it before the stage is shared. Either may be null.
  void setObservers(ResponseTimeController* controller, StageMeter* meter);

  [[nodiscard]] Stage& stage() const { return stage_; }
  [[nodiscard]] bool takesBatches() const { return takesBatches_; }

  Keeping& keeping() { return keeping_; }

  /// Null unless the handler is a coroutine.
  FiberRunner* fibers() { return fibers_.get(); }

  /// From now on a question is held during its call, so that its asker hears what the handler has thrown.
  void expectQuestions() {
    if (trackedCalls_.get() != kAlways) trackEvents();
  }

  /// The next few calls have a HandlerCall::event. A stage that sets timers mostly shows that in its first.
  void trackFirstEvents(bool timersExist) {
    if (trackedCalls_.get() != kAlways) trackedCalls_.set(timersExist ? kFirstCalls : kFirstCallsWithNoTimer);
  }

  /// From now on each call has a HandlerCall::event.
  void trackEvents() { trackedCalls_.set(kAlways); }

  /// It makes at least one call. If the stage is interrupted, or the turn has lasted too long, it puts the
  /// rest back in the queue. A sorter's batch is cut short only by a halt.
  Outcome run(Batch& batch, StageScope& scope, Turn& turn, Dispatcher::TurnKind kind) noexcept;

  /// Whether an event with no context needs only callPlainly().
  [[nodiscard]] bool takesPlainCalls() const { return allowsPlainCalls_ && trackedCalls_.get() == 0; }

  [[gnu::always_inline]] Outcome callPlainly(api::EventPtr&& event) noexcept {
    try {
      handler_->handleEvent(std::move(event));
      return {.handled = 1};
    } catch (...) {
      reportException("the handler");
      return {.failed = 1};
    }
  }

  /// Whether such an event needs no more than callTracked().
  [[nodiscard]] bool takesLoneCalls() const { return allowsPlainCalls_ && controller_ == nullptr; }
  Outcome callTracked(api::EventPtr event, StageScope& scope) noexcept;

  /// If it takes plain calls: whether an event whose context is just this request needs only callInRequest().
  [[nodiscard]] bool isQuick(const Request& request) const {
    return !keeping_.isWanted() && expiry_.isFarOff(request);
  }

  [[gnu::always_inline]] Outcome callInRequest(api::EventPtr&& event, Request& request) noexcept {
    running.request = &request;
    running.event = event.get();
    const Outcome outcome = callPlainly(std::move(event));
    running.request = nullptr;
    running.event = nullptr;
    return outcome;
  }

  void finishWork() noexcept;

  // Call these in a catch block. The second also tells the asker, if the event is a question. It may be null.
  [[gnu::cold]] void reportException(std::string_view thrower, std::size_t wholeBatch = 0) noexcept;
  [[gnu::cold]] void reportFailure(api::QueueElementIF* event) noexcept;

 private:
  class Observer;

  static constexpr std::uint8_t kFirstCalls = 64;
  static constexpr std::uint8_t kFirstCallsWithNoTimer = 4;
  static constexpr std::uint8_t kAlways = UINT8_MAX;

  [[nodiscard]] bool isPlain(const Batch& batch) const {
    return (batch.contexts.size() | trackedCalls_.get()) == 0 && !fibers_;
  }

  /// The one delivery loop.
  template <bool kPlain>
  Outcome loop(Batch& batch, StageScope& scope, Turn& turn, Dispatcher::TurnKind kind) noexcept;

  Outcome callWithAnyContext(Envelopes envelopes, bool moreFollow, StageScope& scope,
                             TimePoint& start) noexcept;
  std::size_t removeExpired(Envelopes envelopes, bool moreFollow) noexcept;
  void callExpired(api::EventPtr event, EventContext context) noexcept;
  Outcome callWithRequests(Envelopes envelopes, HandlerCall& call) noexcept;
  Outcome callHandler(api::EventBatch events) noexcept;
  Outcome callFunction(Envelopes envelopes) noexcept;
  Outcome callWithQuestion(api::EventPtr question) noexcept;
  void failAsker(api::QueueElementIF* event) noexcept;
  Outcome callWithBatch(api::EventBatch events) noexcept;
  Outcome callInContext(Envelopes envelopes, StageScope& scope, TimePoint& start) noexcept;

  Stage& stage_;
  api::EventHandlerIF* handler_ = nullptr;
  bool takesBatches_ = false;
  bool allowsPlainCalls_ = false;
  const bool isInGroup_;
  Published<std::uint8_t> trackedCalls_;
  Executor& executor_;
  const std::unique_ptr<FiberRunner> fibers_;
  Keeping keeping_;
  Expiry expiry_;
  const Logger& log_;
  ResponseTimeController* controller_ = nullptr;
  StageMeter* meter_ = nullptr;
  LogThrottle exceptions_;
  std::atomic<bool> toldOfExpiredTimer_{false};
};

}  // namespace seda::sandstorm::core
