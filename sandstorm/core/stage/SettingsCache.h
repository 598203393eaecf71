#pragma once

#include <sandstorm/core/spi/Change.h>
#include <sandstorm/core/stage/StageSettings.h>

#include <mutex>
#include <unordered_set>

namespace seda::sandstorm::core {

/// Reading a stage's settings takes many times as long as making the stage, so stages with the same keys
/// share them. Any thread may use it.
class SettingsCache {
 public:
  using SettingsPtr = std::shared_ptr<const StageSettings>;

  /// `config` must outlive it, and not change. `changed` overrules it, and each has passed readSetting().
  SettingsCache(const SandstormConfig& config, Settings changed);

  [[nodiscard]] const Settings& changed() const { return changed_; }

  /// For a stage that has been given `name`, which may differ from the one requested. Both throw
  /// ConfigException.
  SettingsPtr find(const std::string& name, const api::StageDescr& stage, bool configured,
                   HandlerTraits handler);
  SettingsPtr revise(const std::string& name, const std::string& requestedName, const StageSettings& earlier);

 private:
  SettingsPtr find(const std::string& name, const std::string& requestedName, StageKeys keys,
                   HandlerTraits handler);

  const Settings changed_;
  std::optional<SandstormConfig> changedConfig_;
  const SandstormConfig* config_;
  std::map<std::string, StageKeys::Values> changedByStage_;
  std::unordered_set<std::string> sections_;  ///< The names in <stages>.

  std::mutex mutex_;
  std::map<std::pair<HandlerTraits, StageKeys::Values>, SettingsPtr> known_;
};

}  // namespace seda::sandstorm::core
