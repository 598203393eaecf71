#pragma once

#include <sandstorm/api/ProfilerIF.h>
#include <sandstorm/api/SinkIF.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>

namespace seda::sandstorm::core {

/// Enqueues events later. Any thread may use it. Keep it as a member: destroying it cancels what is pending.
///
/// A registration is delivered once, or once in each period, unless it is cancelled or its sink closes. An
/// event that meets a full sink waits for room, ahead of this timer's later events for that sink.
///
/// Registrations made in a stage's `init` or handler share a few threads of that runtime's. Its stop waits
/// for those that hold work, such as an event that the stage has accepted and will try again, and not for
/// heartbeats. For any other registrations the timer starts a thread of its own.
class ssTimer : public api::ProfilableIF {
 public:
  class ssTimerEvent;
  using Handle = std::shared_ptr<ssTimerEvent>;

  ssTimer();
  ssTimer(const ssTimer&) = delete;
  ssTimer& operator=(const ssTimer&) = delete;
  ~ssTimer() override;

  /// Enqueues `event` on `sink` after the delay, by a clock that is never set back. A deadline in the past
  /// is due at once, and equal deadlines keep their order. The handle is needed only for cancelling.
  /// Throws std::invalid_argument for a null event or sink, and std::logic_error after doneWithTimer().
  Handle registerEvent(std::int64_t millis, api::EventPtr event, api::SinkPtr sink);
  Handle registerEvent(std::chrono::nanoseconds delay, api::EventPtr event, api::SinkPtr sink);
  Handle registerEvent(std::chrono::steady_clock::time_point deadline, api::EventPtr event,
                       api::SinkPtr sink);
  Handle registerEvent(std::chrono::system_clock::time_point date, api::EventPtr event, api::SinkPtr sink);

  /// In any other unit. What is too far off to count in nanoseconds, such as a type's max(), never falls due.
  template <class Rep, class Period>
  Handle registerEvent(std::chrono::duration<Rep, Period> delay, api::EventPtr event, api::SinkPtr sink) {
    return registerEvent(saturate(delay), std::move(event), std::move(sink));
  }
  template <class Clock, class Duration>
  Handle registerEvent(std::chrono::time_point<Clock, Duration> time, api::EventPtr event,
                       api::SinkPtr sink) {
    const std::chrono::time_point<Clock, std::chrono::nanoseconds> exact(saturate(time.time_since_epoch()));
    return registerEvent(typename Clock::time_point(exact), std::move(event), std::move(sink));
  }

  /// Any std::chrono::duration converts to it.
  using Span = std::chrono::duration<double, std::milli>;

  /// Enqueues the same event after each `period`, which must be above 0, with no drift. A tick is left out if
  /// the last is still waiting for a full sink, or in a stage's queue. They belong to no request, and a stop
  /// does not wait for them.
  Handle registerPeriodicEvent(Span period, api::EventPtr event, api::SinkPtr sink);

  /// As the same for an event, but the stage calls `function` in place of its handler, within its limit of
  /// threads. `stage` is a stage's sink, and by default that of the calling stage. If there is none they
  /// throw std::invalid_argument. A call that is cancelled on its stage is never made, even if it is in the
  /// queue by then.
  Handle registerCall(Span delay, std::function<void()> function, api::SinkPtr stage = nullptr);
  Handle registerPeriodicCall(Span period, std::function<void()> function, api::SinkPtr stage = nullptr);

  /// The time by which deadlines fall due: std::chrono::steady_clock's, or a test harness's.
  static std::chrono::steady_clock::time_point now();

  /// True means that the event will never be delivered, or never again. False means that it has been or is
  /// being, or that the handle is null, another timer's or cancelled already.
  bool cancelEvent(const Handle& handle);

  void cancelAll();

  /// Registrations that are neither delivered nor cancelled.
  [[nodiscard]] int size() const;
  int profileSize() override { return size(); }

  /// Cancels everything, and ends the timer's own thread if it has one.
  void doneWithTimer();

 private:
  class State;

  /// At two centuries, which can still be added to the present.
  template <class Rep, class Period>
  static std::chrono::nanoseconds saturate(std::chrono::duration<Rep, Period> span) {
    constexpr std::chrono::years kLongest{200};
    const std::chrono::duration<double> seconds = span;
    if (seconds < -kLongest) return -kLongest;
    return seconds < kLongest ? std::chrono::ceil<std::chrono::nanoseconds>(span) : kLongest;
  }

  std::shared_ptr<State> state_;
};

}  // namespace seda::sandstorm::core
