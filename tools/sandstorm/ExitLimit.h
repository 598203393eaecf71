#pragma once

#include <sandstorm/core/spi/Time.h>

#include <functional>

namespace seda::sandstorm::runner {

/// Ends the process with status 1 if it is still there too long after it was told to stop, whatever is stuck.
/// It has a thread of its own, which takes no lock that anyone else could hold.
class ExitLimit {
 public:
  // Beyond `shutdownTimeout`. The runtime itself gives up on a handler after 2 s, and each of these leaves
  // the one before it time to say what is wrong.
  static constexpr core::Millis kMargin{2500};
  static constexpr core::Millis kKillMargin{3000};  ///< For the supervisor to kill a worker.
  static constexpr core::Millis kSupervisorMargin{3500};

  /// Starts the thread. Call it once, before the others.
  static void install();

  /// The process gets at least this long.
  static void allow(core::Millis span);

  /// It is called at the limit, and may block.
  static void setLastWords(std::function<void()> action);

  /// A signal handler may call it.
  static void startCounting();
};

}  // namespace seda::sandstorm::runner
