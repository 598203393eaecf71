#pragma once

#include <array>
#include <map>
#include <string>

namespace seda::sandstorm::core {

/// The text of each file that makes up a config, so that another process can read the same config later,
/// whatever has become of the files.
struct ConfigFiles {
  /// By the path of the including file and the name as written: the path where it was found, and its text.
  std::map<std::string, std::map<std::string, std::array<std::string, 2>>> texts;

  /// While this is set, the thread's configs take from it what it has, and add to it what it lacks.
  static thread_local ConfigFiles* current;
};

}  // namespace seda::sandstorm::core
