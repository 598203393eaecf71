// From a config's stage sections to handlers. Every error names the stage, and where the config defines it.
#pragma once

#include <sandstorm/api/EventHandlerIF.h>
#include <sandstorm/core/ClassLoader.h>
#include <sandstorm/core/SandstormConfig.h>

namespace seda::sandstorm::core {

/// Checks the stage's settings and finds its class, running no plugin's code. Throws ConfigException or
/// ClassLoadException.
void checkStage(const SandstormConfig& config, const api::StageDescr& stage, ClassLoader& loader);

/// Throws ClassLoadException, or StageInitException if the constructor throws.
api::HandlerPtr constructHandler(const SandstormConfig& config, const api::StageDescr& stage,
                                 ClassLoader& loader);

/// Call it in a catch block. Throws StageInitException, with the current exception nested.
[[noreturn]] void throwStartFailure(const std::string& stageName, const std::string& step);

}  // namespace seda::sandstorm::core
