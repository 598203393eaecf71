#include "Inspect.h"

#include <sandstorm/core/ClassLoader.h>
#include <sandstorm/core/Sandstorm.h>

#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

namespace seda::sandstorm::runner {
namespace {

void printWarnings(const core::SandstormConfig& config) {
  for (const std::string& warning : config.getWarnings())
    std::cerr << "sandstorm: warning: " << warning << '\n';
}

}  // namespace

void check(const core::SandstormConfig& config) {
  printWarnings(config);
  core::checkConfig(config);
  const std::size_t stages = config.getStages().size();
  std::cout << config.getFile() << ": OK, " << stages << (stages == 1 ? " stage\n" : " stages\n");
}

void dumpConfig(const core::SandstormConfig& config) {
  // Members are appended, which keeps the file's order and skips ordered_json's linear search for the key.
  using Json = nlohmann::ordered_json;
  printWarnings(config);
  Json::object_t settings;
  for (const auto& [key, value] : config.getSettings()) settings.emplace_back(key, value);
  Json::object_t stages;
  for (const api::StageDescr& stage : config.getStages()) {
    Json::object_t initargs(stage.initargs.begin(), stage.initargs.end());
    stages.emplace_back(stage.stageName, Json{{"class", stage.className},
                                              {"queueThreshold", stage.queueThreshold},
                                              {"initargs", std::move(initargs)}});
  }
  const Json all{{"settings", std::move(settings)}, {"stages", std::move(stages)}};
  std::cout << all.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

void listClasses(const core::SandstormConfig& config) {
  printWarnings(config);
  const auto classes = core::ClassLoader(config).list();
  std::size_t width = 0;
  for (const auto& info : classes) width = std::max(width, info.name.size());
  for (const auto& info : classes) {
    std::cout << std::left << std::setw(static_cast<int>(width + 2)) << info.name << info.library;
    if (info.abi != SANDSTORM_ABI)
      std::cout << "  (plugin ABI " << info.abi << ", not " SANDSTORM_ABI ": rebuild it)";
    std::cout << '\n';
  }
}

}  // namespace seda::sandstorm::runner
