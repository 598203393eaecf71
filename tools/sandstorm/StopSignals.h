#pragma once

#include <sandstorm/api/ManagerIF.h>

#include <thread>

namespace seda::sandstorm::runner {

/// Turns the first SIGINT or SIGTERM into an orderly stop, and lets a second one end the process.
///
/// It uses a handler and not a signal mask, which programs that a stage starts would inherit.
class StopSignals {
 public:
  /// From now on a signal is remembered, even before there is a runtime to stop.
  static void install();

  /// Stops `manager` when the signal comes, or if it has come.
  explicit StopSignals(api::ManagerIF& manager);
  ~StopSignals();

 private:
  std::thread thread_;
};

}  // namespace seda::sandstorm::runner
