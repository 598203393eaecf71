#pragma once

#include <sandstorm/api/ConfigReaderIF.h>
#include <sandstorm/api/Types.h>

namespace seda::sandstorm::api {

class ManagerIF;

/// A stage's initargs, and its way to the runtime. Any thread may use it while the stage lives.
class ConfigDataIF : public ConfigReaderIF {
 public:
  /// A value for a key that only has to be there. As in Java, a key with no value in a file holds "", and not
  /// this.
  static constexpr const char* SET = "set";

  /// The setters change this stage's view only.
  virtual void setString(std::string_view key, std::string_view value) = 0;
  void setInt(std::string_view key, int value);
  void setDouble(std::string_view key, double value);
  void setBoolean(std::string_view key, bool value);
  void setStringList(std::string_view key, const std::vector<std::string>& items);

  /// The value of a key that the stage cannot do without. Throws ConfigException if it is missing.
  [[nodiscard]] std::string requireString(std::string_view key) const;

  [[nodiscard]] virtual ManagerIF& getManager() const = 0;

  /// The stage that this config belongs to.
  [[nodiscard]] virtual StagePtr getStage() const = 0;

  /// For whoever makes a config for a stage wrapper of their own. The default throws std::logic_error.
  virtual void setStage(const StagePtr& stage);
};

}  // namespace seda::sandstorm::api
