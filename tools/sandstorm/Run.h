#pragma once

#include <sandstorm/core/SandstormConfig.h>
#include <sandstorm/core/spi/Launch.h>

#include <exception>
#include <functional>

namespace seda::sandstorm::runner {

inline constexpr int kFailure = 1;
inline constexpr int kUserError = 2;

/// Runs the stages in this process until they or Signals stop them, and returns the exit status. If a handler
/// never returns, it ends the process itself. What `onReady` returns is kept until the stages have stopped.
int runStages(const core::SandstormConfig& config, core::LaunchOptions options,
              const std::function<std::shared_ptr<void>(core::Host&)>& onReady,
              const std::function<void()>& onStopSignal);

/// The exit status for an exception that has ended a run.
int statusFor(const std::exception& error);

/// The usual soft limit, 1024, is for programs that use select(), and far too low for a server.
void raiseDescriptorLimit();

void sayReady();
void sayStopping();

}  // namespace seda::sandstorm::runner
