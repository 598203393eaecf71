#include <sandstorm/core/ConfigData.h>
#include <sandstorm/core/config/Assignment.h>

namespace seda::sandstorm::core {

ConfigData::ConfigData(api::ManagerIF& manager, const std::vector<std::string>& initargs)
    : manager_(manager) {
  for (const std::string& text : initargs) {
    auto [key, value] = splitAssignment(text, Origin::named("ConfigData"));
    values_[key] = std::move(value);
  }
}

ConfigData::ConfigData(api::ManagerIF& manager, std::string stageName, Values values)
    : manager_(manager), stageName_(std::move(stageName)), values_(std::move(values)) {}

std::optional<std::string> ConfigData::getString(std::string_view key) const {
  const std::lock_guard lock(mutex_);
  const auto found = values_.find(key);
  return found != values_.end() ? std::optional(found->second) : std::nullopt;
}

void ConfigData::setString(std::string_view key, std::string_view value) {
  const std::lock_guard lock(mutex_);
  values_[std::string(key)] = value;
}

std::string ConfigData::describeKey(std::string_view key) const {
  return "the initarg " + std::string(key) + (stageName_.empty() ? "" : " of stage " + stageName_);
}

}  // namespace seda::sandstorm::core
