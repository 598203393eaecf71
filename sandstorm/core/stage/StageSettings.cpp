#include <sandstorm/api/internal/ConfigValues.h>
#include <sandstorm/core/config/ConfigSchema.h>
#include <sandstorm/core/stage/StageSettings.h>

#include <algorithm>
#include <climits>

namespace seda::sandstorm::core {
namespace {

constexpr int kDefaultMaxBatch = 1024;

}  // namespace

StageKeys::StageKeys(const api::SandstormConfigIF& config, const api::StageDescr& stage, bool configured)
    : config_(config) {
  const std::string section = "stages." + stage.stageName + ".";
  const auto collect = [&](const auto& self, const std::string& prefix) -> void {
    for (const std::string& name : config.getKeys(section + prefix)) {
      if (!name.ends_with('.')) {
        if (auto value = config.getString(section + prefix + name)) own_[prefix + name] = std::move(*value);
      } else if (name != "initargs.") {
        self(self, prefix + name);
      }
    }
  };
  collect(collect, "");
  // The threshold of a configured stage does not pass to a later one of the same name.
  if (!configured && own_.contains("class")) own_.erase("queueThreshold");

  for (const auto& [key, value] : stage.initargs) {
    if (configured && key.find('.') == std::string::npos) continue;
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
  // A stage's keys outside its subsections have no global form.
  return key.find('.') != std::string_view::npos ? config_.getString("global." + std::string(key))
                                                 : std::nullopt;
}

int StageKeys::getThreadCount(std::string_view key) const {
  const int count = getInt(key);
  return count >= 1 ? count : config_.getInt("global." + std::string(key));
}

StageSettings::StageSettings(const api::SandstormConfigIF& config, const StageKeys& keys, bool singleThreaded)
    : sharedPool(keys.getString("threadManager", config.getString("global.defaultThreadManager", "")) ==
                 "TPPTM"),
      queueThreshold(keys.getInt("queueThreshold")),
      minThreads(keys.getThreadCount("threadPool.minThreads")),
      maxThreads(singleThreaded ? 1 : keys.getThreadCount("threadPool.maxThreads")),
      initialThreads(keys.getThreadCount("threadPool.initialThreads")),
      idleTime(keys.getInt("threadPool.sizeController.idleTimeThreshold")),
      blockTime(keys.getInt("threadPool.blockTime")),
      maxBatch(kDefaultMaxBatch),
      crashOnException(config.getBoolean("global.crashOnException")) {
  if (maxThreads < 1) maxThreads = INT_MAX;
  minThreads = std::clamp(minThreads, 1, maxThreads);
  initialThreads = std::clamp(initialThreads, minThreads, maxThreads);
  blockTime = blockTime.count() < 0 ? Millis(1000) : std::max(blockTime, Millis(1));
  if (const int most = keys.getInt("batchController.maxBatch"); most > 0)
    maxBatch = static_cast<std::size_t>(most);
}

}  // namespace seda::sandstorm::core
