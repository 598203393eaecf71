// The runner's actions that run no stage. Each prints its result on standard output.
#pragma once

#include <sandstorm/core/SandstormConfig.h>

namespace seda::sandstorm::runner {

void check(const core::SandstormConfig& config);
void dumpConfig(const core::SandstormConfig& config);
void listClasses(const core::SandstormConfig& config);

}  // namespace seda::sandstorm::runner
