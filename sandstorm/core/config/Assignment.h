#pragma once

#include <sandstorm/core/base/NearestName.h>
#include <sandstorm/core/config/Origin.h>

#include <string>
#include <utility>

namespace seda::sandstorm::core {

/// Splits "key=value" at its first '='. The value may be empty; the key may not.
inline std::pair<std::string, std::string> splitAssignment(const std::string& text, const Origin& origin) {
  const auto equals = text.find('=');
  if (equals == 0 || equals == std::string::npos) origin.fail(quote(text) + " is not of the form key=value");
  return {text.substr(0, equals), text.substr(equals + 1)};
}

}  // namespace seda::sandstorm::core
