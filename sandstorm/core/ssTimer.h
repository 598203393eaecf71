#pragma once

#include <sandstorm/api/SinkIF.h>

#include <chrono>
#include <cstdint>
#include <memory>

namespace seda::sandstorm::core {

/// Enqueues events later. Any thread may use it. Keep it as a member: destroying it cancels what is pending.
///
/// Each registration is delivered once, unless it is cancelled or its sink closes. An event that meets a
/// full sink waits for room, ahead of this timer's later events for that sink. For a periodic timer,
/// register the event again when it arrives.
///
/// Registrations made in a stage's `init` or handler share one thread of that runtime's, and end when it
/// begins to stop. For any others the timer starts a thread of its own.
class ssTimer {
 public:
  class ssTimerEvent;
  using Handle = std::shared_ptr<ssTimerEvent>;

  ssTimer();
  ssTimer(const ssTimer&) = delete;
  ssTimer& operator=(const ssTimer&) = delete;
  ~ssTimer();

  /// Enqueues `event` on `sink` after the delay, by a clock that is never set back. A deadline in the past
  /// is due at once, and equal deadlines keep their order. The handle is needed only for cancelling.
  /// Throws std::invalid_argument for a null event or sink, and std::logic_error after doneWithTimer().
  Handle registerEvent(std::int64_t millis, api::EventPtr event, api::SinkPtr sink);
  Handle registerEvent(std::chrono::nanoseconds delay, api::EventPtr event, api::SinkPtr sink);
  Handle registerEvent(std::chrono::steady_clock::time_point deadline, api::EventPtr event,
                       api::SinkPtr sink);
  Handle registerEvent(std::chrono::system_clock::time_point date, api::EventPtr event, api::SinkPtr sink);

  /// The time by which deadlines fall due: std::chrono::steady_clock's, or a test harness's.
  static std::chrono::steady_clock::time_point now();

  /// True means that the event will never be delivered. False means that it has been or is being, or that
  /// the handle is null, another timer's or cancelled already.
  bool cancelEvent(const Handle& handle);

  void cancelAll();

  /// Registrations that are neither delivered nor cancelled.
  [[nodiscard]] int size() const;

  /// Cancels everything, and ends the timer's own thread if it has one.
  void doneWithTimer();

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace seda::sandstorm::core
