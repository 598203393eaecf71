// Handlers that wait with `co_await`, and what they can wait for. docs/coroutines.md has the rules.
#pragma once

#include <sandstorm/api/EventHandlerIF.h>
#include <sandstorm/api/RequestContext.h>
#include <sandstorm/api/SinkIF.h>
#include <sandstorm/core/RequestEvent.h>
#include <sandstorm/core/Task.h>

namespace seda::sandstorm::core {

/// A handler whose calls can be suspended. A suspended call holds no thread, and resumes on its own stage,
/// within that stage's limit of threads: so with one thread the handler needs no lock. But other events are
/// handled meanwhile, except those with the same key, so members may have changed after a `co_await`.
///
/// An event counts as handled or failed when its call ends. Until then it keeps its request and its key.
class CoroutineHandler : public api::EventHandlerIF {
 public:
  /// Unless `maxInFlight` is set, a stage begins no event while this many calls are suspended. A call counts
  /// once more for each 32 KB that its event holds.
  static constexpr int kMostSuspended = 10'000;

  virtual Task<> handle(api::EventPtr event) = 0;

  /// Only its stage can run such a handler, so these throw std::logic_error.
  void handleEvent(api::EventPtr event) final;
  void handleEvents(api::EventBatch events) final;
};

/// A wait has ended with no result.
class AwaitException : public std::runtime_error {
 public:
  enum class Cause {
    Refused,   ///< The sink was full or closed.
    Dropped,   ///< The question was let go of with no reply.
    Failed,    ///< A handler threw for the question, or called its fail().
    TimedOut,  ///< The wait's own timeout has passed.
    Expired,   ///< The request's deadline has. If this escapes the handler, its event counts as expired.
    Stopped,   ///< The time allowed for stopping has. If this escapes, the event counts as discarded.
  };

  AwaitException(Cause cause, const std::string& message) : runtime_error(message), cause_(cause) {}

  [[nodiscard]] Cause getCause() const { return cause_; }

 private:
  Cause cause_;
};

/// Any std::chrono::duration converts to it.
using WaitSpan = api::RequestContext::Span;

/// Sends `question`, which is a RequestEvent, and gives its reply. It waits no longer than the request's
/// deadline either. Throws AwaitException, or api::BadQueueElementException for another kind of event.
Task<api::EventPtr> ask(api::SinkPtr sink, api::EventPtr question,
                        WaitSpan timeout = std::chrono::seconds(30));

/// Enqueues the event, and waits while the sink refuses it for being full. It also waits if the sink has
/// paused this stage, so a loop of these never outruns its receiver. Throws AwaitException if the sink
/// closes, or if it still refuses at the timeout or the request's deadline.
Task<> send(api::SinkPtr sink, api::EventPtr event, WaitSpan timeout = WaitSpan::max());

/// With 0 it only lets the stage's other work go first. It throws only for a stop, and not at the request's
/// deadline.
Task<> sleepFor(WaitSpan span);

}  // namespace seda::sandstorm::core
