#pragma once

#include <sandstorm/core/spi/Report.h>

#include <cstdint>
#include <optional>

namespace seda::sandstorm::core {

/// What a library keeps for one runtime, and its part in the orderly stop. The methods for that are
/// called in the order in which they stand here, by one thread.
class Service {
 public:
  virtual ~Service() = default;

  /// The stop has begun: take on no new work from outside.
  virtual void beginStop() {}

  /// Nullopt while it has work to finish. Otherwise a number that differs if it has done any since.
  virtual std::optional<std::uint64_t> restingCount() { return 0; }

  /// Half the time for stopping has passed, or all is at rest: bring in nothing more at all.
  virtual void seal() {}

  /// Every stage has been destroyed. Report what is left, and forget the runtime.
  virtual void stop() {}

  /// Adds its figures. Any thread may call it at any time, and it must not block.
  virtual void describe(Report& /*report*/) const {}
};

}  // namespace seda::sandstorm::core
