#pragma once

#include <sandstorm/api/Exceptions.h>

#include <memory>
#include <string>

namespace seda::sandstorm::core {

/// Where a piece of config came from: a file and line, or a source such as "the command line".
struct Origin {
  std::shared_ptr<const std::string> source;
  int line = 0;

  static Origin named(std::string source) { return {std::make_shared<const std::string>(std::move(source))}; }

  [[nodiscard]] std::string text() const {
    if (!source) return "config";
    return line > 0 ? *source + ":" + std::to_string(line) : *source;
  }

  [[noreturn]] void fail(const std::string& cause) const {
    throw api::ConfigException(text() + ": " + cause);
  }
};

}  // namespace seda::sandstorm::core
