#pragma once

#include <sandstorm/core/spi/Log.h>
#include <sandstorm/core/stage/StageHost.h>

#include <atomic>

namespace seda::sandstorm::core {

class EventQueue;

/// A receiver may be waiting for something that its paused sender has yet to do, which no graph of waits can
/// show. So while it takes nothing, its capacity is stretched step by step. The steps grow rarer, so that a
/// receiver which has hung for good costs memory only in proportion to the logarithm of the time.
class StallValve {
 public:
  StallValve(std::weak_ptr<StageHost> host, const Logger& log) : host_(std::move(host)), log_(log) {}

  /// Someone has begun to wait for capacity. `queue` also keeps this object alive.
  void arm(const std::weak_ptr<EventQueue>& queue);

 private:
  void look(const std::shared_ptr<EventQueue>& queue);
  void report(const EventQueue& queue);

  const std::weak_ptr<StageHost> host_;
  const Logger& log_;
  std::atomic<bool> armed_{false};

  // The housekeeping thread's.
  TimePoint stalledSince_ = kNever;
  Nanos longestStall_{};  ///< Of those that have ended since the backlog last fitted.
  TimePoint nextStep_;
  std::uint64_t departures_ = 0;
  std::size_t stretch_ = 1;
  TimePoint quietUntil_;
};

}  // namespace seda::sandstorm::core
