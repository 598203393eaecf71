#pragma once

#include <sandstorm/core/control/DeadlineMargin.h>
#include <sandstorm/core/queue/EventContext.h>

namespace seda::sandstorm::core {

/// Applies deadlines to a stage's events as their turn comes.
class Expiry {
 public:
  /// Whether an event of that request is nowhere near expiring. It reads only the coarse clock.
  [[nodiscard]] bool isFarOff(const Request& request) const {
    const Request::Facts& facts = request.facts;
    if (facts.deadline == kNever) return true;
    if (request.isCancelled() || VirtualTime::current != nullptr) return false;
    return facts.deadline.time_since_epoch() - coarseTime() > margin_.edge(facts.budget) + kCoarseStep;
  }

  /// For an event that is about to be handled. If it has not expired but is close, its request gets a node
  /// that measures the rest of its way. `owner` keeps this object alive.
  bool hasExpired(const api::QueueElementIF& event, EventContext& context, bool othersWait,
                  const std::weak_ptr<void>& owner);

 private:
  class Probe;

  static constexpr Millis kCoarseStep{10};
  static constexpr int kMostProbes = 16;

  DeadlineMargin margin_;
};

}  // namespace seda::sandstorm::core
