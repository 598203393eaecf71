#include <sandstorm/core/ssTimer.h>
#include <sandstorm/core/stage/TimerTable.h>

namespace seda::sandstorm::core {

class ssTimer::State : public TimerTable {};

ssTimer::ssTimer() : state_(std::make_shared<State>()) {}

ssTimer::~ssTimer() { state_->finish(); }

ssTimer::Handle ssTimer::registerEvent(std::int64_t millis, api::EventPtr event, api::SinkPtr sink) {
  return registerEvent(Millis(millis), std::move(event), std::move(sink));
}

ssTimer::Handle ssTimer::registerEvent(Nanos delay, api::EventPtr event, api::SinkPtr sink) {
  return state_->add(Clock::now() + saturate(delay), std::move(event), std::move(sink));
}

ssTimer::Handle ssTimer::registerEvent(TimePoint deadline, api::EventPtr event, api::SinkPtr sink) {
  return state_->add(deadline, std::move(event), std::move(sink));
}

ssTimer::Handle ssTimer::registerEvent(std::chrono::system_clock::time_point date, api::EventPtr event,
                                       api::SinkPtr sink) {
  const Nanos sinceEpoch = saturate(std::max<Nanos>(date.time_since_epoch(), {}));
  return state_->add(TimePoint(sinceEpoch - state_->wallClockLead()), std::move(event), std::move(sink));
}

ssTimer::Handle ssTimer::registerPeriodicEvent(Span period, api::EventPtr event, api::SinkPtr sink) {
  return state_->add(Clock::now() + saturate(period), std::move(event), std::move(sink), saturate(period));
}

ssTimer::Handle ssTimer::registerCall(Span delay, std::function<void()> function, api::SinkPtr stage) {
  return state_->addCall(Clock::now() + saturate(delay), std::move(function), std::move(stage), std::nullopt);
}

ssTimer::Handle ssTimer::registerPeriodicCall(Span period, std::function<void()> function,
                                              api::SinkPtr stage) {
  return state_->addCall(Clock::now() + saturate(period), std::move(function), std::move(stage),
                         saturate(period));
}

TimePoint ssTimer::now() { return Clock::now(); }
bool ssTimer::cancelEvent(const Handle& handle) { return handle && state_->cancel(handle); }
void ssTimer::cancelAll() { state_->cancelAll(); }
int ssTimer::size() const { return state_->size(); }
void ssTimer::doneWithTimer() { state_->finish(); }

}  // namespace seda::sandstorm::core
