#include <sandstorm/api/internal/Secrets.h>
#include <sandstorm/core/loader/PluginLibrary.h>
#include <sandstorm/core/runtime/ConfiguredStages.h>
#include <sandstorm/core/spi/Log.h>
#include <sandstorm/core/stage/StageSettings.h>

namespace seda::sandstorm::core {
namespace {

std::string locate(const SandstormConfig& config, const api::StageDescr& stage) {
  return config.getOrigin("stages." + stage.stageName + ".class") + ": stage " + stage.stageName + ": ";
}

}  // namespace

std::string libraryOf(const SandstormConfig& config, const std::string& stage) {
  return config.getString("stages." + stage + ".library", "");
}

ConfiguredStages::ConfiguredStages(const SandstormConfig& config, Builds builds, std::optional<Logger> log)
    : config_(config), builds_(std::move(builds)), log_(std::move(log)) {
  std::erase_if(builds_, [this](const auto& entry) {
    const auto& [stage, build] = entry;
    if (keepBuild(build)) return false;
    if (build.copy != build.file && log_)
      log_->warn(build.copy, " has been removed, so stage ", stage, " gets the build that is on disk");
    return true;
  });
}

void ConfiguredStages::check(const api::StageDescr& stage) {
  const StageSettings checked(config_, StageKeys(config_, stage, true), {});
  try {
    if (!builds_.contains(stage.stageName))
      loader_.find(stage.className, libraryOf(config_, stage.stageName));
  } catch (const api::ClassLoadException& error) {
    throw api::ClassLoadException(locate(config_, stage) + error.what());
  }
}

ConfiguredStages::Made ConfiguredStages::construct(const api::StageDescr& stage) {
  try {
    return load(stage);
  } catch (const api::ClassLoadException& error) {
    throw api::ClassLoadException(locate(config_, stage) + error.what());
  } catch (...) {
    throwStartFailure(stage.stageName, "the constructor of " + stage.className);
  }
}

ConfiguredStages::Made ConfiguredStages::load(const api::StageDescr& stage) {
  if (const auto given = builds_.find(stage.stageName); given != builds_.end()) {
    const PluginLibrary& library = PluginLibrary::open(given->second);
    library.adopt();
    return {library.find(stage.className).createAs<api::EventHandlerIF>(), library.build()};
  }
  const std::string chosen = libraryOf(config_, stage.stageName);
  Made made{loader_.create<api::EventHandlerIF>(stage.className, chosen)};
  const std::string file = loader_.find(stage.className, chosen).library;
  if (file.empty()) return made;
  const PluginLibrary& library = PluginLibrary::ofFile(file);
  made.build = library.build();
  if (!library.whyInPlace().empty() && warnedOf_.insert(file).second && log_)
    log_->warn("overwriting ", file, " would crash this process, since ", library.whyInPlace());
  return made;
}

void throwStartFailure(const std::string& stageName, const std::string& step) {
  std::throw_with_nested(api::StageInitException("stage " + stageName + " failed to start: " + step +
                                                 " threw " + api::secrets::hide(describeCurrentException())));
}

}  // namespace seda::sandstorm::core
