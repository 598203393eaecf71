#pragma once

#include <sandstorm/core/base/Clock.h>
#include <sandstorm/core/base/LogSystem.h>

#include <atomic>

namespace seda::sandstorm::core {

/// Logs a handler that stays in one call for too long, and its return.
class StuckDetector {
 public:
  /// A timeout of 0 turns it off.
  explicit StuckDetector(Millis timeout) : timeout_(timeout) {}

  /// `call` names what the handler has been in since the last look, or is null if there is no such call.
  /// One thread calls this.
  void look(TimePoint now, const char* call, const Logger& log);

  /// How often it should look.
  [[nodiscard]] Millis period() const;

  /// 0 unless it has been logged.
  [[nodiscard]] double stuckSeconds() const { return stuckSeconds_; }

 private:
  const Millis timeout_;
  TimePoint since_;
  std::atomic<double> stuckSeconds_{0};
};

}  // namespace seda::sandstorm::core
