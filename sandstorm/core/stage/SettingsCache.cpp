#include <sandstorm/core/config/ChangeableKey.h>
#include <sandstorm/core/stage/SettingsCache.h>

namespace seda::sandstorm::core {
namespace {

constexpr std::size_t kMostKnownSettings = 256;

}  // namespace

SettingsCache::SettingsCache(const SandstormConfig& config, Settings changed)
    : changed_(std::move(changed)), config_(&config) {
  for (const std::string& section : config.getKeys("stages.")) {
    if (section.ends_with('.')) sections_.insert(section.substr(0, section.size() - 1));
  }
  for (const auto& [key, value] : changed_) {
    if (const ChangeableKey parts(key); !parts.stage.empty()) {
      changedByStage_[parts.stage][parts.spec->path] = value;
      continue;
    }
    if (!changedConfig_) config_ = &changedConfig_.emplace(config);
    changedConfig_->putString(key, value);
  }
}

SettingsCache::SettingsPtr SettingsCache::find(const std::string& name, const api::StageDescr& stage,
                                               bool configured, HandlerTraits handler) {
  return find(name, stage.stageName,
              StageKeys(*config_, stage, configured, sections_.contains(stage.stageName)), handler);
}

SettingsCache::SettingsPtr SettingsCache::revise(const std::string& name, const std::string& requestedName,
                                                 const StageSettings& earlier) {
  return find(name, requestedName, StageKeys(*config_, name, earlier.ownKeys), earlier.traits);
}

SettingsCache::SettingsPtr SettingsCache::find(const std::string& name, const std::string& requestedName,
                                               StageKeys keys, HandlerTraits handler) {
  for (const std::string* each : {&requestedName, &name}) {
    if (const auto own = changedByStage_.find(*each); own != changedByStage_.end())
      keys.overrule(own->second);
  }
  std::pair key(handler, keys.own());
  const std::lock_guard lock(mutex_);
  if (const auto found = known_.find(key); found != known_.end()) return found->second;
  if (known_.size() >= kMostKnownSettings) known_.clear();
  return known_.emplace(std::move(key), std::make_shared<StageSettings>(*config_, keys, handler))
      .first->second;
}

}  // namespace seda::sandstorm::core
