#pragma once

#include <sandstorm/core/SandstormConfig.h>

#include <map>

namespace seda::sandstorm::core {

/// The runtime's keys as they apply to one stage. From strongest to weakest they come from an initarg of the
/// same name, the stage's section, and the global section. Every value read has been checked.
class StageKeys final : public api::ConfigReaderIF {
 public:
  using Values = std::map<std::string, std::string, std::less<>>;

  /// A configured stage's initargs count only if their names hold a dot: `queueThreshold` in <initargs> is
  /// the handler's own business. Throws ConfigException for a malformed initarg.
  StageKeys(const SandstormConfig& config, const api::StageDescr& stage, bool configured,
            bool hasSection = true);

  /// With the values that own() has given before.
  StageKeys(const SandstormConfig& config, std::string stageName, Values own)
      : config_(config), stageName_(std::move(stageName)), own_(std::move(own)) {}

  /// These are stronger than all others.
  void overrule(const Values& values) {
    for (const auto& [key, value] : values) own_[key] = value;
  }

  using ConfigReaderIF::getString;
  [[nodiscard]] std::optional<std::string> getString(std::string_view key) const override;

  /// For a count of threads, where a stage's value below 1 means the global one.
  [[nodiscard]] int getThreadCount(std::string_view key) const;

  /// Whether the value is the user's, not a default.
  [[nodiscard]] bool isSet(const std::string& key) const;

  /// Whether it is set for this stage, and not for all.
  [[nodiscard]] bool isOwn(const std::string& key) const { return own_.contains(key); }

  [[nodiscard]] const Values& own() const { return own_; }

  /// Throws ConfigException, with the stage and the place where `key` is set.
  [[noreturn]] void reject(const std::string& key, const std::string& cause) const;

 private:
  const SandstormConfig& config_;
  const std::string stageName_;
  Values own_;
};

}  // namespace seda::sandstorm::core
