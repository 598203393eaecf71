#include <sandstorm/core/SandstormConfig.h>
#include <sandstorm/core/loader/PluginPath.h>

#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <boost/dll/runtime_symbol_info.hpp>
#include <cstdlib>

namespace seda::sandstorm::core {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> splitAtColons(const std::string& list) {
  std::vector<std::string> parts;
  boost::split(parts, list, [](char c) { return c == ':'; });
  for (std::string& part : parts) boost::trim(part);
  std::erase(parts, "");
  return parts;
}

/// Found from where this library is, so that an installation can be moved.
fs::path bundledPlugins() { return boost::dll::this_line_location().parent_path() / SANDSTORM_PLUGIN_SUBDIR; }

}  // namespace

PluginPath::PluginPath(const api::SandstormConfigIF& config) {
  const auto add = [this](const fs::path& directory) {
    if (directory.empty()) return;
    std::error_code error;
    fs::path absolute = weakly_canonical(fs::absolute(directory), error);
    if (error) absolute = directory;
    if (std::find(directories.begin(), directories.end(), absolute) == directories.end()) {
      directories.push_back(absolute.string());
    }
  };

  if (const auto* full = dynamic_cast<const SandstormConfig*>(&config)) {
    configDirectory = fs::path(full->getFile()).parent_path();
    for (const std::string& directory : full->getPluginPaths()) add(directory);
  }
  if (const char* variable = secure_getenv("SANDSTORM_PLUGIN_PATH")) {
    for (const std::string& directory : splitAtColons(variable)) add(directory);
  }
  for (const std::string& directory : splitAtColons(config.getString("global.pluginPath", ""))) {
    add(configDirectory / directory);
  }
  add(configDirectory);
  add(bundledPlugins());
}

}  // namespace seda::sandstorm::core
