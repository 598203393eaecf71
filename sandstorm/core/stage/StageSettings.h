#pragma once

#include <sandstorm/core/control/AdmissionControl.h>
#include <sandstorm/core/control/BatchSizer.h>
#include <sandstorm/core/control/PoolSizer.h>
#include <sandstorm/core/exec/DedicatedPool.h>
#include <sandstorm/core/queue/Mailbox.h>
#include <sandstorm/core/stage/HandlerTraits.h>
#include <sandstorm/core/stage/StageKeys.h>

namespace seda::sandstorm::core {

/// A stage's keys, read and checked against each other.
struct StageSettings {
  /// The token bucket of one request class.
  struct RateLimit {
    double rate;
    int depth;

    bool operator==(const RateLimit&) const = default;
  };

  /// Throws ConfigException.
  StageSettings(const api::SandstormConfigIF& config, const StageKeys& keys, HandlerTraits handler);

  [[nodiscard]] bool hasControls() const {
    return responseTime || poolSize || batchSize || !rateLimits.empty();
  }

  /// Whether an event may be begun before the last has been finished.
  [[nodiscard]] bool overlapsEvents() const { return concurrency > 1 || poolSize || mostSuspended; }

  /// A stage with `maxInFlight` could not begin to later, when it is given more threads.
  [[nodiscard]] bool ordersByKey() const {
    return overlapsEvents() || (isChangeable && maxInFlight > 0 && !isSingleThreaded);
  }

  // What they were made from.
  StageKeys::Values ownKeys;
  HandlerTraits traits;

  std::string logLevel;  ///< The stage's own, or "".
  bool sharedPool;
  int queueThreshold;
  Capacity capacity;
  std::optional<Nanos> deadline;
  int maxInFlight;
  std::optional<std::size_t> mostSuspended;  ///< For a coroutine handler.
  std::string exclusionGroup;                ///< "" for none.
  bool isSingleThreaded;                     ///< Its handler relies on never running beside itself.
  DedicatedPool::Options threads;
  int concurrency;  ///< How many turns may run at once, until a controller says otherwise.
  Millis blockTime;
  std::size_t maxBatch;
  bool crashOnException;
  bool reported;  ///< To the admin server.
  bool graphed;   ///< For the profiler's stage graph.
  Millis stuckAfter;

  // Each is empty if it is off.
  std::optional<AdmissionControl::Settings> responseTime;
  std::optional<PoolSizer::Settings> poolSize;
  std::optional<BatchSizer::Settings> batchSize;
  std::vector<RateLimit> rateLimits;

  bool controlsPath;  ///< The scope of `responseTime`.
  Millis poolSizeDelay;
  bool isChangeable;  ///< There is a control socket.
};

}  // namespace seda::sandstorm::core
