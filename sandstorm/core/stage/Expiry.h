#pragma once

#include <sandstorm/core/control/DeadlineMargin.h>
#include <sandstorm/core/queue/EventContext.h>

namespace seda::sandstorm::core {

/// Applies deadlines to a stage's events as their turn comes.
class Expiry {
 public:
  /// Whether an event of that request is nowhere near expiring. The coarse clock is enough only while much
  /// time is left. A test gives it one that lags.
  template <auto readCoarseClock = coarseTime>
  [[nodiscard]] bool isFarOff(const Request& request) const {
    const Request::Facts& facts = request.facts;
    if (facts.deadline == kNever) return true;
    if (request.isCancelled() || VirtualTime::current != nullptr) return false;
    const TimePoint near = facts.deadline - margin_.edge(facts.budget);
    return (facts.budget > kCoarseLag && near.time_since_epoch() - readCoarseClock() > kCoarseLag) ||
           Clock::now() < near;
  }

  /// For an event that is about to be handled. If it has not expired but is close, its request gets a node
  /// that measures the rest of its way. `owner` keeps this object alive.
  bool hasExpired(const api::QueueElementIF& event, EventContext& context, bool othersWait,
                  const std::weak_ptr<void>& owner);

 private:
  class Probe;

  /// In a virtual machine the coarse clock can fall tens of milliseconds behind.
  static constexpr Millis kCoarseLag{100};

  static constexpr int kMostProbes = 16;

  DeadlineMargin margin_;
};

}  // namespace seda::sandstorm::core
