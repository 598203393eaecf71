#pragma once

#include <sandstorm/core/spi/Report.h>

#include <cstdint>
#include <optional>

namespace seda::sandstorm::core {

class Stage;

/// Why a runtime stops, which decides how long it may take.
enum class StopCause {
  Application,  ///< ManagerIF::shutdown
  Signal,       ///< Whoever runs the process wants it ended within `shutdownTimeout`.
  Reload,       ///< Other workers have taken over, so transfers may take their time.
};

/// What a library keeps for one runtime, and its part in a swap and in the orderly stop. The methods for each
/// are called in the order in which they stand here, by one thread.
class Service {
 public:
  virtual ~Service() = default;

  /// The stage is paused, and a new handler's `init` comes next.
  virtual void beginSwap(const Stage& /*stage*/) {}

  /// It is settled which handler stays. The other one's destroy() comes next.
  virtual void endSwap(const Stage& /*stage*/, bool /*succeeded*/) {}

  /// The stop has begun: take on no new work from outside.
  virtual void beginStop(StopCause /*cause*/) {}

  /// Nullopt while it has work to finish. Otherwise a number that differs if it has done any since.
  virtual std::optional<std::uint64_t> restingCount() { return 0; }

  struct Pending {
    std::size_t requests = 0;       ///< That wait for the application's answer.
    std::uint64_t transferred = 0;  ///< A number that differs if an unfinished transfer has moved since.
  };
  virtual Pending pending() { return {}; }

  /// Half the time for stopping has passed, or all is at rest: bring in nothing more at all.
  virtual void seal() {}

  /// The stages have had their last events.
  virtual void drainEnded() {}

  /// Every stage has been destroyed. Report what is left, and forget the runtime.
  virtual void stop() {}

  /// Adds its figures. Any thread may call it at any time, and it must not block.
  virtual void describe(Report& /*report*/) const {}
};

}  // namespace seda::sandstorm::core
