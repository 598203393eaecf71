#pragma once

#include <sandstorm/api/ConfigDataIF.h>
#include <sandstorm/api/SandstormConfigIF.h>

#include <mutex>

namespace seda::sandstorm::core {

/// A stage's initargs. The runtime makes one for each stage. Make your own to call the `init` of a handler
/// that another handler or a stage wrapper contains.
class ConfigData final : public api::ConfigDataIF {
 public:
  using Values = decltype(api::StageDescr::initargs);

  /// `initargs` are "key=value" strings. Throws api::ConfigException for one that is not.
  explicit ConfigData(api::ManagerIF& manager, const std::vector<std::string>& initargs = {});
  ConfigData(api::ManagerIF& manager, std::string stageName, Values values);

  using ConfigReaderIF::getString;
  [[nodiscard]] std::optional<std::string> getString(std::string_view key) const override;
  void setString(std::string_view key, std::string_view value) override;

  [[nodiscard]] api::ManagerIF& getManager() const override { return manager_; }
  [[nodiscard]] api::StagePtr getStage() const override { return stage_.lock(); }

  /// It holds the stage weakly. Call it before the config is shared.
  void setStage(const api::StagePtr& stage) override { stage_ = stage; }

 protected:
  [[nodiscard]] std::string describeKey(std::string_view key) const override;

 private:
  api::ManagerIF& manager_;
  const std::string stageName_;
  std::weak_ptr<api::StageIF> stage_;
  mutable std::mutex mutex_;
  Values values_;
};

}  // namespace seda::sandstorm::core
