#pragma once

#include <sandstorm/core/config/ConfigTree.h>

#include <string>

namespace seda::sandstorm::core {

/// Reads a file in Sandstorm's config format. Throws ConfigException, naming file, line and cause.
ConfigTree parseConfigFile(const std::string& file);

}  // namespace seda::sandstorm::core
