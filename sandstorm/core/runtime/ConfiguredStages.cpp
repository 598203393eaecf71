#include <sandstorm/api/internal/Secrets.h>
#include <sandstorm/core/runtime/ConfiguredStages.h>
#include <sandstorm/core/spi/Log.h>
#include <sandstorm/core/stage/StageSettings.h>

namespace seda::sandstorm::core {
namespace {

std::string libraryOf(const SandstormConfig& config, const api::StageDescr& stage) {
  return config.getString("stages." + stage.stageName + ".library", "");
}

std::string locate(const SandstormConfig& config, const api::StageDescr& stage) {
  return config.getOrigin("stages." + stage.stageName + ".class") + ": stage " + stage.stageName + ": ";
}

}  // namespace

void checkStage(const SandstormConfig& config, const api::StageDescr& stage, ClassLoader& loader) {
  const StageSettings checked(config, StageKeys(config, stage, true), {});
  try {
    loader.find(stage.className, libraryOf(config, stage));
  } catch (const api::ClassLoadException& error) {
    throw api::ClassLoadException(locate(config, stage) + error.what());
  }
}

api::HandlerPtr constructHandler(const SandstormConfig& config, const api::StageDescr& stage,
                                 ClassLoader& loader) {
  try {
    return loader.create<api::EventHandlerIF>(stage.className, libraryOf(config, stage));
  } catch (const api::ClassLoadException& error) {
    throw api::ClassLoadException(locate(config, stage) + error.what());
  } catch (...) {
    throwStartFailure(stage.stageName, "the constructor of " + stage.className);
  }
}

void throwStartFailure(const std::string& stageName, const std::string& step) {
  std::throw_with_nested(api::StageInitException("stage " + stageName + " failed to start: " + step +
                                                 " threw " + api::secrets::hide(describeCurrentException())));
}

}  // namespace seda::sandstorm::core
