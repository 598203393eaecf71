#pragma once

#include <sandstorm/api/ConfigDataIF.h>
#include <sandstorm/api/SandstormConfigIF.h>
#include <sandstorm/api/StageIF.h>

#include <mutex>

namespace seda::sandstorm::core {

/// A stage's initargs.
class ConfigData final : public api::ConfigDataIF {
 public:
  using Values = decltype(api::StageDescr::initargs);

  ConfigData(api::ManagerIF& manager, std::string stageName, Values values)
      : manager_(manager), stageName_(std::move(stageName)), values_(std::move(values)) {}

  /// Call it before the config is shared.
  void setStage(const api::StagePtr& stage) { stage_ = stage; }

  using ConfigReaderIF::getString;
  [[nodiscard]] std::optional<std::string> getString(std::string_view key) const override {
    const std::lock_guard lock(mutex_);
    const auto found = values_.find(key);
    return found != values_.end() ? std::optional(found->second) : std::nullopt;
  }

  void setString(std::string_view key, std::string_view value) override {
    const std::lock_guard lock(mutex_);
    values_[std::string(key)] = value;
  }

  [[nodiscard]] api::ManagerIF& getManager() const override { return manager_; }
  [[nodiscard]] api::StagePtr getStage() const override { return stage_.lock(); }

 protected:
  [[nodiscard]] std::string describeKey(std::string_view key) const override {
    return "the initarg " + std::string(key) + " of stage " + stageName_;
  }

 private:
  api::ManagerIF& manager_;
  const std::string stageName_;
  std::weak_ptr<api::StageIF> stage_;
  mutable std::mutex mutex_;
  Values values_;
};

}  // namespace seda::sandstorm::core
