#include <sandstorm/api/internal/ConfigValues.h>
#include <sandstorm/core/config/ConfigSchema.h>
#include <sandstorm/core/stage/StageKeys.h>

namespace seda::sandstorm::core {

StageKeys::StageKeys(const SandstormConfig& config, const api::StageDescr& stage, bool configured,
                     bool hasSection)
    : config_(config), stageName_(stage.stageName) {
  const std::string section = hasSection ? "stages." + stage.stageName + "." : "";
  const auto collect = [&](const auto& self, const std::string& prefix) -> void {
    for (const std::string& name : config.getKeys(section + prefix)) {
      if (!name.ends_with('.')) {
        if (auto value = config.getString(section + prefix + name)) own_[prefix + name] = std::move(*value);
      } else if (name != "initargs.") {
        self(self, prefix + name);
      }
    }
  };
  if (hasSection) collect(collect, "");
  // The limits of a configured stage's queue do not pass to a later one of the same name.
  if (!configured && own_.contains("class"))
    std::erase_if(own_, [](const auto& entry) { return entry.first.starts_with("queue"); });

  for (const auto& [key, value] : stage.initargs) {
    if (configured && !key.contains('.')) continue;
    for (const KeySpec& spec : configKeys()) {
      if (spec.scope == KeySpec::Global || spec.path == "class" || spec.path == "library") continue;
      if (api::values::equalsIgnoringCase(spec.path, key)) {
        own_[spec.path] = spec.type.normalise(value, key, Origin::named("stage " + stage.stageName));
      }
    }
  }
}

std::optional<std::string> StageKeys::getString(std::string_view key) const {
  if (const auto own = own_.find(key); own != own_.end()) return own->second;
  // Of a stage's keys outside its subsections, these have no global form.
  const bool shared = key != "queueThreshold" && key != "threadManager";
  return shared ? config_.getString("global." + std::string(key)) : std::nullopt;
}

int StageKeys::getThreadCount(std::string_view key) const {
  const int count = getInt(key);
  return count >= 1 ? count : config_.getInt("global." + std::string(key));
}

bool StageKeys::isSet(const std::string& key) const {
  return own_.contains(key) || config_.isSet("global." + key);
}

void StageKeys::reject(const std::string& key, const std::string& cause) const {
  const std::string section = "stages." + stageName_ + ".";
  std::string place;
  for (const std::string& where : {section + "initargs." + key, section + key, "global." + key}) {
    if (place.empty() && config_.isSet(where)) place = config_.getOrigin(where) + ": ";
  }
  throw api::ConfigException(place + "stage " + stageName_ + ": " + cause);
}

}  // namespace seda::sandstorm::core
