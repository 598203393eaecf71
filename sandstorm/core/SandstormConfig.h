#pragma once

#include <sandstorm/api/SandstormConfigIF.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace seda::sandstorm::core {

/// A config, read from a file or built in code. It is a value: a copy shares nothing. Threads may share one
/// only for reading. Whatever is wrong with a file, key or value throws api::ConfigException.
class SandstormConfig : public api::SandstormConfigIF {
 public:
  static constexpr const char* THREADMGR_TPPTM = "TPPTM";
  static constexpr const char* THREADMGR_TPSTM = "TPSTM";
  static constexpr const char* CONFIG_TRUE = "true";
  static constexpr const char* CONFIG_FALSE = "false";

  /// The defaults, and no stages.
  SandstormConfig();

  /// `overrides` are "key=value" strings, as on the command line. A key with a dot sets that setting; one
  /// without becomes an initarg of every configured stage, and beats the file's.
  explicit SandstormConfig(const std::string& file, const std::vector<std::string>& overrides = {});
  explicit SandstormConfig(const std::vector<std::string>& overrides);

  SandstormConfig(const SandstormConfig& other);
  SandstormConfig& operator=(const SandstormConfig& other);
  ~SandstormConfig() override;

  /// Replaces the settings and the stages with those of the file. The constructor's overrides apply again,
  /// and added plugin paths stay. If it throws, nothing has changed.
  void readFile(const std::string& file);

  [[nodiscard]] SandstormConfig getCopy() const { return *this; }

  /// A copy for showing, with "***" for each `<!secret>`, password and token, also within a URL.
  [[nodiscard]] SandstormConfig withSecretsHidden() const;

  /// Adds a stage after those already there. `initargs` are "key=value" strings. Throws
  /// api::StageNameAlreadyBoundException if there is one of that name.
  void addStage(const std::string& name, const std::string& className,
                const std::vector<std::string>& initargs = {});

  /// Settings under "stages.NAME." for which there is no class apply to a stage of that name that
  /// ManagerIF::createStage makes later.
  void putString(std::string_view key, const std::string& value);
  void putInt(std::string_view key, int value);
  void putDouble(std::string_view key, double value);
  void putBoolean(std::string_view key, bool value);
  void putStringList(std::string_view key, const std::vector<std::string>& items);

  /// Adds a directory to search for plugins, after those added before and ahead of all others.
  void addPluginPath(const std::string& directory);
  [[nodiscard]] const std::vector<std::string>& getPluginPaths() const;

  using SandstormConfigIF::getKeys;
  using SandstormConfigIF::getString;
  [[nodiscard]] std::optional<std::string> getString(std::string_view key) const override;
  [[nodiscard]] std::vector<api::StageDescr> getStages() const override;
  [[nodiscard]] std::vector<std::string> getKeys(std::string_view prefix) const override;
  [[nodiscard]] std::string resolvePath(const std::string& path) const override;

  /// Every dotted key with its value, defaults included.
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> getSettings() const;

  /// Likely mistakes that are not errors, such as unknown keys, each with its file and line.
  [[nodiscard]] const std::vector<std::string>& getWarnings() const;

  /// The file that was read, as an absolute path, or "" if there was none.
  [[nodiscard]] const std::string& getFile() const;

  /// Whether `key` has a value other than by default.
  [[nodiscard]] bool isSet(std::string_view key) const;

  /// Where `key` was set, such as "app.cfg:12", for error messages.
  [[nodiscard]] std::string getOrigin(std::string_view key) const;

 protected:
  [[nodiscard]] std::string describeKey(std::string_view key) const override;

 private:
  struct State;
  void applyOverrides(const std::vector<std::string>& overrides);

  std::unique_ptr<State> state_;
};

}  // namespace seda::sandstorm::core
