#pragma once

#include <sandstorm/core/runtime/StageTable.h>
#include <sandstorm/core/stage/SettingsCache.h>
#include <sandstorm/core/stage/StageHold.h>

namespace seda::sandstorm::core {

/// New settings for the stages that run. Only a stage that gets its second thread is held for them.
class Revision final : public Change {
 public:
  struct Parts {
    const StageTable& stages;
    Settings changes;
    std::shared_ptr<SettingsCache> settings;  ///< With those, and all earlier ones.
    std::function<StageHold::Patience()> patience;
    std::function<void()> onCommit;  ///< Stages that are made after it must get `settings`.
  };

  /// Throws ConfigException or NoSuchStageException.
  explicit Revision(Parts parts);

  void attempt() override;
  Nanos commit() override;

 private:
  [[nodiscard]] std::vector<std::shared_ptr<Stage>> affectedStages() const;
  [[nodiscard]] SettingsCache::SettingsPtr settingsFor(const Stage& stage) const;
  void beginOrderByKey(const std::shared_ptr<Stage>& stage);

  const Parts parts_;
  std::vector<std::shared_ptr<Stage>> needKeys_;
  Nanos longestPause_{};
};

}  // namespace seda::sandstorm::core
