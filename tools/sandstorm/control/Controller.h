#pragma once

#include <sandstorm/core/spi/Log.h>

#include "control/Deployment.h"

namespace seda::sandstorm::runner {

/// Carries out the commands of `sandstorm ctl`, and logs them. Any thread may call it, and changes take
/// turns.
class Controller {
 public:
  Controller(Deployment& deployment, const core::Logger& log);

  /// `words` are as on the command line, after the socket. Returns what to print, or throws the cause.
  std::string perform(const std::vector<std::string>& words);

 private:
  std::string set(const std::vector<std::string>& assignments);
  std::string swap(const std::string& stage);
  std::string reload();

  /// `change` returns the news. `failure` begins them if it throws.
  std::string record(lib::admin::History::Kind kind, const std::string& failure,
                     const std::function<std::string()>& change);

  Deployment& deployment_;
  core::Logger log_;
  std::mutex changing_;
};

/// Throws UsageError unless `words` have the form of a command.
void checkControlCommand(const std::vector<std::string>& words);

}  // namespace seda::sandstorm::runner
