#pragma once

#include <sandstorm/core/config/ConfigSchema.h>

namespace seda::sandstorm::core {

/// A key that can be set while the stages run, such as "stages.Echo.queueThreshold" or "global.log.level".
struct ChangeableKey {
  /// Throws ConfigException for any other.
  explicit ChangeableKey(const std::string& key);

  /// In its usual spelling.
  [[nodiscard]] std::string text() const {
    return (stage.empty() ? "global." : "stages." + stage + ".") + spec->path;
  }

  std::string stage;  ///< "" for a global one.
  const KeySpec* spec = nullptr;
};

}  // namespace seda::sandstorm::core
