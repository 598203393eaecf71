#include <sandstorm/core/stage/SettingsCache.h>

namespace seda::sandstorm::core {
namespace {

constexpr std::size_t kMostKnownSettings = 256;

}  // namespace

SettingsCache::SettingsCache(const SandstormConfig& config) : config_(config) {
  for (const std::string& section : config.getKeys("stages.")) {
    if (section.ends_with('.')) sections_.insert(section.substr(0, section.size() - 1));
  }
}

std::shared_ptr<const StageSettings> SettingsCache::find(const api::StageDescr& stage, bool configured,
                                                         HandlerTraits handler) {
  const StageKeys keys(config_, stage, configured, sections_.contains(stage.stageName));
  std::pair key(handler, keys.own());
  const std::lock_guard lock(mutex_);
  if (const auto found = known_.find(key); found != known_.end()) return found->second;
  if (known_.size() >= kMostKnownSettings) known_.clear();
  return known_.emplace(std::move(key), std::make_shared<StageSettings>(config_, keys, handler))
      .first->second;
}

}  // namespace seda::sandstorm::core
