#pragma once

#include <filesystem>
#include <thread>

#include "control/Controller.h"

namespace seda::sandstorm::runner {

/// For `--watch`: swaps each stage whose library has been rebuilt. It looks at the files' dates, which unlike
/// inotify goes on working when a build removes and remakes their directory.
class Watcher {
 public:
  Watcher(Deployment& deployment, Controller& controller);

 private:
  using Stamp = std::pair<std::filesystem::file_time_type, std::uintmax_t>;

  struct File {
    Stamp loaded;  ///< Or tried.
    Stamp seen;
  };

  void look();

  Deployment& deployment_;
  Controller& controller_;
  std::map<std::string, File> files_;
  std::jthread thread_;
};

}  // namespace seda::sandstorm::runner
