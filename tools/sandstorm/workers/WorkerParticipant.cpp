#include "workers/WorkerParticipant.h"

#include <atomic>
#include <climits>

namespace seda::sandstorm::runner {

void WorkerParticipant::tell(nlohmann::json step) {
  static std::atomic<int> steps{0};
  step["number"] = lastStep_ = ++steps;
  changes_->sendAny(step);
}

std::optional<nlohmann::json> WorkerParticipant::awaitAnswer(core::TimePoint deadline) {
  while (changes_->isReadable(
      static_cast<int>(std::clamp<double>(core::toMillis(deadline - core::RealClock::now()), 0, INT_MAX)))) {
    std::optional<nlohmann::json> message = changes_->receiveAny();
    hasEnded_ = !message;
    if (hasEnded_) return nlohmann::json{{"error", "it has ended; the log says why"}};
    if ((*message)["to"] == lastStep_ && (*message)["answer"].is_object()) return (*message)["answer"];
  }
  return std::nullopt;
}

void WorkerParticipant::replace() {
  if (!hasEnded_) kill_();
}

}  // namespace seda::sandstorm::runner
