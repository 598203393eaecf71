#include <sandstorm/core/observe/StuckDetector.h>

namespace seda::sandstorm::core {
namespace {

std::int64_t wholeMillis(Nanos span) { return std::chrono::duration_cast<Millis>(span).count(); }

}  // namespace

void StuckDetector::look(TimePoint now, const char* call, const Logger& log) {
  if (call == nullptr) {
    if (stuckSeconds_.exchange(0) > 0)
      log.info("stage ", log.name(), " is no longer stuck, after about ", wholeMillis(now - since_), " ms");
    since_ = now;
  } else if (timeout_ > Millis(0) && now - since_ >= timeout_ &&
             stuckSeconds_.exchange(toSeconds(now - since_)) == 0) {
    log.warn("stage ", log.name(), " is stuck: its handler has been in ", call, " for more than ",
             timeout_.count(), " ms (watchdog.timeout)");
  }
}

Millis StuckDetector::period() const {
  return timeout_ > Millis(0) ? std::max(timeout_ / 5, Millis(10)) : Millis::max();
}

}  // namespace seda::sandstorm::core
