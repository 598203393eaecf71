// The runtime's part in a change: it finds what that needs, and keeps what outlasts it.
#include <sandstorm/api/internal/ConfigValues.h>
#include <sandstorm/core/runtime/ConfiguredStages.h>
#include <sandstorm/core/runtime/Revision.h>
#include <sandstorm/core/runtime/Runtime.h>
#include <sandstorm/core/runtime/Swap.h>

namespace seda::sandstorm::core {

StageHold::Patience Runtime::beginWaiting() const {
  return {Millis(config_.getInt("global.control.swapTimeout")), [this] {
            const std::lock_guard lock(mutex_);
            return stopWanted_;
          }};
}

void Runtime::applyToRuntime(const Settings& settings) {
  if (const auto level = settings.find("global.log.level"); level != settings.end())
    log_.setRootLevel(level->second);
  if (const auto rate = settings.find("global.trace.sampleRate"); rate != settings.end() && tracer())
    tracer()->setSampleRate(api::values::parseDouble(rate->second).value_or(0));
}

std::unique_ptr<Change> Runtime::prepareSettings(const Settings& settings) {
  Settings all = settings;
  all.insert_range(settings_.load()->changed());
  const auto cache = std::make_shared<SettingsCache>(config_, std::move(all));
  return std::make_unique<Revision>(Revision::Parts{.stages = stages_,
                                                    .changes = settings,
                                                    .settings = cache,
                                                    .patience = [this] { return beginWaiting(); },
                                                    .onCommit =
                                                        [this, cache, settings] {
                                                          settings_ = cache;
                                                          applyToRuntime(settings);
                                                        }});
}

Builds Runtime::builds() const {
  const std::lock_guard lock(mutex_);
  Builds all;
  for (const auto& [name, loaded] : loaded_) all[name] = loaded.build;
  return all;
}

Runtime::LoadedStage Runtime::findLoaded(const std::string& stage) const {
  const ManagedPtr running = stages_.find(stage);
  const std::lock_guard lock(mutex_);
  const auto found = loaded_.find(stage);
  if (found == loaded_.end() || found->second.stage.lock() != running)
    throw std::runtime_error("stage " + stage +
                             " was made by code, or its class is part of the program, so it has no " +
                             "build on disk; only a plugin's stage in the config can be swapped");
  return found->second;
}

Build Runtime::findBuild(const std::string& stage) {
  const LoadedStage loaded = findLoaded(stage);
  ClassLoader loader(config_);
  return PluginLibrary::copyNextBuild(loaded.build.plugin,
                                      loader.find(loaded.className, libraryOf(config_, stage)).library);
}

std::unique_ptr<Change> Runtime::prepareSwap(const std::string& name, const Build& build) {
  const LoadedStage loaded = findLoaded(name);
  const auto stage = std::dynamic_pointer_cast<Stage>(loaded.stage.lock());
  const PluginLibrary& library = PluginLibrary::open(build);
  return std::make_unique<Swap>(Swap::Parts{.stage = stage,
                                            .library = library,
                                            .className = loaded.className,
                                            .tenure = {stage.get(), ++tenures_},
                                            .patience = [this] { return beginWaiting(); },
                                            .onCommit =
                                                [this, name, &library] {
                                                  library.adopt();
                                                  const std::lock_guard lock(mutex_);
                                                  loaded_[name].build = library.build();
                                                },
                                            .signals = signals_,
                                            .profiler = profiler_,
                                            .services = services_});
}

}  // namespace seda::sandstorm::core
