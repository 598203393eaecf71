#pragma once

#include <sandstorm/core/stage/ManagedStage.h>

#include <map>
#include <mutex>
#include <vector>

namespace seda::sandstorm::core {

/// Logs a handler that stays in one call for too long, and its return.
class Watchdog {
 public:
  /// Returns how soon it should look again. One thread calls it.
  Millis look(const std::vector<ManagedPtr>& stages, TimePoint now);

  /// 0 unless the stage has been logged as stuck. Any thread may call it.
  [[nodiscard]] double stuckSeconds(const ManagedPtr& stage) const;

 private:
  struct LongCall {
    TimePoint since;
    double stuckSeconds = 0;
  };
  using LongCalls = std::map<std::weak_ptr<ManagedStage>, LongCall, std::owner_less<>>;

  TimePoint lastLook_;
  mutable std::mutex mutex_;  ///< For changing calls_, and for other threads to read it.
  LongCalls calls_;
};

}  // namespace seda::sandstorm::core
