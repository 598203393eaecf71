#pragma once

#include "CommandLine.h"

namespace seda::sandstorm::runner {

/// Runs the stages as a supervisor's worker, and returns the exit status.
int runWorker(const CommandLine& command);

}  // namespace seda::sandstorm::runner
