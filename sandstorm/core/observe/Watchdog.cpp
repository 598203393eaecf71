#include <sandstorm/core/observe/Watchdog.h>

#include <utility>

namespace seda::sandstorm::core {

Millis Watchdog::look(const std::vector<ManagedPtr>& stages, TimePoint now) {
  const TimePoint before = std::exchange(lastLook_, now);
  Millis period = Millis::max();
  LongCalls calls;
  for (const ManagedPtr& stage : stages) {
    const ManagedStage::Activity activity = stage->activity();
    if (activity.timeout <= Millis(0)) continue;
    period = std::min(period, std::max(activity.timeout / 5, Millis(10)));

    const auto known = calls_.find(stage);
    LongCall call = known != calls_.end() ? known->second : LongCall{before};
    const bool wasStuck = call.stuckSeconds > 0;
    const auto length = std::chrono::duration_cast<Millis>(now - call.since);
    if (activity.call == nullptr) {
      if (wasStuck)
        stage->log().info("stage ", stage->name(), " is no longer stuck, after about ", length.count(),
                          " ms");
      continue;
    }
    if (length >= activity.timeout) call.stuckSeconds = toSeconds(length);
    if (length >= activity.timeout && !wasStuck) {
      stage->log().warn("stage ", stage->name(), " is stuck: its handler has been in ", activity.call,
                        " for more than ", activity.timeout.count(), " ms (watchdog.timeout)");
    }
    calls.emplace(stage, call);
  }
  const std::lock_guard lock(mutex_);
  calls_.swap(calls);
  return period;
}

double Watchdog::stuckSeconds(const ManagedPtr& stage) const {
  const std::lock_guard lock(mutex_);
  const auto found = calls_.find(stage);
  return found != calls_.end() ? found->second.stuckSeconds : 0;
}

}  // namespace seda::sandstorm::core
