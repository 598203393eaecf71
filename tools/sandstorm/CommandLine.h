#pragma once

#include <sandstorm/core/SandstormConfig.h>

#include <stdexcept>
#include <string>
#include <vector>

namespace seda::sandstorm::runner {

class UsageError : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

struct CommandLine {
  enum class Action { Run, Check, DumpConfig, ListClasses, New, Control, Version, Help };

  /// Throws UsageError.
  CommandLine(int argc, const char* const* argv);

  static std::string help();

  /// The file, if there is one, with the command line's changes. Throws ConfigException.
  [[nodiscard]] core::SandstormConfig loadConfig() const;

  Action action = Action::Run;
  bool profile = false;
  bool watch = false;
  int workers = 0;                     ///< With 0 the stages run in this process.
  std::string supervision;             ///< What a supervisor tells the worker that it starts.
  std::vector<std::string> words;      ///< As given, from the program's name on.
  std::string file;                    ///< Or the directory, for New, or the socket, for Control.
  std::vector<std::string> overrides;  ///< Or the command, for Control.
  std::vector<std::string> pluginPaths;
};

}  // namespace seda::sandstorm::runner
