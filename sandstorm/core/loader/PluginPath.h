#pragma once

#include <sandstorm/api/SandstormConfigIF.h>

#include <filesystem>
#include <string>
#include <vector>

namespace seda::sandstorm::core {

/// Where plugins are looked for.
struct PluginPath {
  explicit PluginPath(const api::SandstormConfigIF& config);

  /// The config file's directory, or "" without a file.
  std::filesystem::path configDirectory;

  /// Absolute and without repeats: --plugin-path, SANDSTORM_PLUGIN_PATH, `global.pluginPath`, the config
  /// file's directory, the installation's.
  std::vector<std::string> directories;
};

}  // namespace seda::sandstorm::core
