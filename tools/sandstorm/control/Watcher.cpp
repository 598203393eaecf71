#include "control/Watcher.h"

#include <sandstorm/core/spi/Process.h>

#include <condition_variable>

namespace seda::sandstorm::runner {
namespace {

/// A file is taken to be whole when it has stayed the same from one look to the next.
constexpr core::Millis kLookEvery{200};

}  // namespace

Watcher::Watcher(Deployment& deployment, Controller& controller)
    : deployment_(deployment), controller_(controller) {
  look();
  thread_ = std::jthread([this](const std::stop_token& stop) {
    const core::ThreadScope thread("sandstorm-watch");
    std::mutex mutex;
    std::unique_lock lock(mutex);
    while (!std::condition_variable_any().wait_for(lock, stop, kLookEvery,
                                                   [&] { return stop.stop_requested(); }))
      look();
  });
}

void Watcher::look() {
  std::map<std::string, std::vector<std::string>> stagesByFile;
  for (const auto& [stage, build] : deployment_.amendments().get().builds)
    stagesByFile[build.file].push_back(stage);
  for (const auto& [path, stages] : stagesByFile) {
    std::error_code missing;
    const Stamp now{std::filesystem::last_write_time(path, missing),
                    std::filesystem::file_size(path, missing)};
    File& file = files_.try_emplace(path, now, now).first->second;
    if (std::exchange(file.seen, now) != now || missing || now.second == 0 ||
        std::exchange(file.loaded, now) == now)
      continue;
    for (const std::string& stage : stages) {
      try {
        controller_.perform({"swap", stage});
      } catch (const std::exception&) {  // it has been logged, and the next build gets its chance
      }
    }
  }
}

}  // namespace seda::sandstorm::runner
