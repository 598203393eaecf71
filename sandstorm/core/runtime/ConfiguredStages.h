#pragma once

#include <sandstorm/api/EventHandlerIF.h>
#include <sandstorm/core/ClassLoader.h>
#include <sandstorm/core/SandstormConfig.h>
#include <sandstorm/core/spi/Change.h>
#include <sandstorm/core/spi/Log.h>

#include <set>

namespace seda::sandstorm::core {

/// From a config's stage sections to handlers. Every error names the stage, and where the config defines it.
class ConfiguredStages {
 public:
  struct Made {
    api::HandlerPtr handler;
    std::optional<Build> build{};  ///< None for a class of the program itself.
  };

  /// A stage that is in `builds` gets that one, and not what is on disk, unless it has been cleared away.
  ConfiguredStages(const SandstormConfig& config, Builds builds, std::optional<Logger> log);

  /// Checks the stage's settings and finds its class, but runs no plugin's code. Throws ConfigException or
  /// ClassLoadException.
  void check(const api::StageDescr& stage);

  /// Throws ClassLoadException, or StageInitException for what the constructor throws.
  Made construct(const api::StageDescr& stage);

 private:
  Made load(const api::StageDescr& stage);

  const SandstormConfig& config_;
  Builds builds_;
  const std::optional<Logger> log_;
  ClassLoader loader_{config_};
  std::set<std::string> warnedOf_;
};

/// The stage's `library` key, or "".
std::string libraryOf(const SandstormConfig& config, const std::string& stage);

/// Call it in a catch block. Throws StageInitException, with what is being handled nested in it.
[[noreturn]] void throwStartFailure(const std::string& stageName, const std::string& step);

}  // namespace seda::sandstorm::core
