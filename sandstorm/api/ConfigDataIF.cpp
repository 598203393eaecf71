#include <sandstorm/api/ConfigDataIF.h>
#include <sandstorm/api/Exceptions.h>
#include <sandstorm/api/internal/ConfigValues.h>

namespace seda::sandstorm::api {

void ConfigDataIF::setStage(const StagePtr& /*stage*/) {
  throw std::logic_error("this ConfigDataIF does not override setStage");
}

void ConfigDataIF::setInt(std::string_view key, int value) { setString(key, std::to_string(value)); }

void ConfigDataIF::setDouble(std::string_view key, double value) {
  setString(key, values::formatDouble(value));
}

void ConfigDataIF::setBoolean(std::string_view key, bool value) { setString(key, value ? "true" : "false"); }

void ConfigDataIF::setStringList(std::string_view key, const std::vector<std::string>& items) {
  setString(key, values::formatList(items));
}

std::string ConfigDataIF::requireString(std::string_view key) const {
  if (auto value = getString(key)) return std::move(*value);
  throw ConfigException(describeKey(key) + " is required");
}

}  // namespace seda::sandstorm::api
