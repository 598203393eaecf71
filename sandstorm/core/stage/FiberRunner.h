#pragma once

#include <sandstorm/core/stage/EventQueue.h>

namespace seda::sandstorm::core {

/// Runs the steps of a coroutine handler's calls, and says what became of their events.
class FiberRunner {
 public:
  explicit FiberRunner(Stage& stage) : stage_(stage) {}

  /// While no call runs or is suspended.
  void setHandler(CoroutineHandler& handler) { handler_ = &handler; }

  /// The first step. If the call is suspended, it takes what it needs from `context`, which may be null, and
  /// `spans`.
  Outcome start(api::EventPtr event, EventContext* context, OpenSpans& spans) noexcept;

  /// One step each of up to `most` fibers whose waits have ended.
  Outcome resume(std::size_t most, Turn& turn) noexcept;

  /// For a stage that will have no further turn: fails every wait, and runs each fiber to its end.
  void stop() noexcept;

 private:
  Outcome step(Suspension* waits, bool isLast) noexcept;
  Outcome judge(const std::exception_ptr& error, const api::EventPtr& question) noexcept;
  Outcome finish(std::unique_ptr<Fiber> fiber, const std::weak_ptr<api::QueueElementIF>& question) noexcept;

  Stage& stage_;
  CoroutineHandler* handler_ = nullptr;
};

}  // namespace seda::sandstorm::core
