#include "Inspect.h"

#include <sandstorm/api/internal/Secrets.h>
#include <sandstorm/core/ClassLoader.h>
#include <sandstorm/core/Sandstorm.h>

#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

namespace seda::sandstorm::runner {
namespace {

void printWarnings(const core::SandstormConfig& config) {
  for (const std::string& warning : config.getWarnings())
    std::cerr << "sandstorm: warning: " + warning + "\n";
}

}  // namespace

void check(const core::SandstormConfig& config) {
  printWarnings(config);
  core::checkConfig(config);
  const std::vector<api::StageDescr> stages = config.getStages();
  std::string text = config.getFile() + ": OK, " + std::to_string(stages.size()) +
                     (stages.size() == 1 ? " stage\n" : " stages\n");
  core::ClassLoader loader(config);
  for (const api::StageDescr& stage : stages) {
    const std::string chosen = config.getString("stages." + stage.stageName + ".library", "");
    text += "  " + stage.stageName + ": " + stage.className + " from " +
            loader.find(stage.className, chosen).library + "\n";
  }
  std::cout
      << api::secrets::hide(text)
      << "Not checked, since no plugin has been loaded: the initargs, such as ports, files and the names of\n"
         "other stages; whether each library links; and whether each class is the handler that you mean.\n";
}

void dumpConfig(const core::SandstormConfig& given) {
  const core::SandstormConfig config = given.withSecretsHidden();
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
