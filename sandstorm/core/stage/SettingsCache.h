#pragma once

#include <sandstorm/core/stage/StageSettings.h>

#include <mutex>
#include <unordered_set>

namespace seda::sandstorm::core {

/// Reading a stage's settings takes many times as long as making the stage, so stages with the same keys
/// share them. Any thread may use it.
class SettingsCache {
 public:
  /// `config` must outlive it, and not change.
  explicit SettingsCache(const SandstormConfig& config);

  /// Throws ConfigException.
  std::shared_ptr<const StageSettings> find(const api::StageDescr& stage, bool configured,
                                            HandlerTraits handler);

 private:
  const SandstormConfig& config_;
  std::unordered_set<std::string> sections_;  ///< The names in <stages>.

  std::mutex mutex_;
  std::map<std::pair<HandlerTraits, StageKeys::Values>, std::shared_ptr<const StageSettings>> known_;
};

}  // namespace seda::sandstorm::core
