#pragma once

#include "CommandLine.h"

namespace seda::sandstorm::runner {

/// Runs the stages with no supervisor, and returns the exit status.
int runSingleProcess(const CommandLine& command);

}  // namespace seda::sandstorm::runner
