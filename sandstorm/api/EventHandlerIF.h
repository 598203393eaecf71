#pragma once

#include <sandstorm/api/Types.h>

#include <string>
#include <string_view>

namespace seda::sandstorm::api {

class ConfigDataIF;

/// The application's part of a stage. Only handleEvent() must be written.
///
/// One thread at a time is in a handler unless the stage's `threadPool` settings allow more. Then events
/// from one sender arrive in order, and each call sees what the last one wrote, though the thread may
/// differ. A handler may block. What it throws is logged and counted, and the stage goes on.
class EventHandlerIF {
 public:
  virtual ~EventHandlerIF();

  /// Called once, before any event. Every configured stage can already be looked up and sent to. `config`
  /// is valid until destroy() returns. If this throws, the stage never runs and destroy() is not called.
  virtual void init(ConfigDataIF& /*config*/) {}

  virtual void handleEvent(EventPtr event) = 0;

  /// Override it to work on all waiting events at once; `events` is never empty. If an override throws, the
  /// whole batch counts as failed. The default calls handleEvent() for each, and an exception costs only
  /// that event. Called outside a stage, it rethrows the first exception after the last event.
  virtual void handleEvents(EventBatch events);

  /// Called once, after the last event, and never while another method runs. The stage's queue is closed,
  /// unless the handler is being swapped.
  virtual void destroy() {}

  /// In a stop, nothing more is coming for now: send on whatever you hold back, such as half a batch. If more
  /// events come, it is called again. Like destroy(), it never runs beside another method, and what it throws
  /// makes the exit status 1. It is not called unless there have been events since the last call.
  virtual void finishWork() {}

  /// Called in place of handleEvent() for an event whose deadline has passed, or that can no longer meet it
  /// while others wait. What it sends belongs to the same request, but has no deadline.
  virtual void handleExpired(EventPtr /*event*/) {}  // NOLINT(performance-unnecessary-value-param)

  /// At a swap: what the next handler needs in order to go on. Leave this one able to go on too, since the
  /// swap may still fail. If it succeeds, destroy() follows, and finishWork() before that if the state is
  /// empty.
  virtual std::string saveState() { return {}; }

  /// At a swap, after `init` and before any event: what the last handler's saveState() has returned. If this
  /// throws, destroy() is called, and the last handler goes on.
  virtual void restoreState(std::string_view /*state*/) {}
};

/// Marks a handler that must never run on two threads at once, whatever the config says. Derive from it
/// beside EventHandlerIF, as in Java.
class SingleThreadedEventHandlerIF {
 public:
  virtual ~SingleThreadedEventHandlerIF();
};

}  // namespace seda::sandstorm::api
