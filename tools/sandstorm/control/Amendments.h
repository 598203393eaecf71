#pragma once

#include <sandstorm/core/spi/Change.h>

#include <mutex>
#include <nlohmann/json.hpp>

namespace seda::sandstorm {
namespace core {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Build, plugin, file, copy)
}

namespace runner {

/// What a process needs beside the config in order to run just what the service runs.
struct Amendments {
  core::Builds builds;
  core::Settings settings;

  NLOHMANN_DEFINE_TYPE_INTRUSIVE(Amendments, builds, settings)
};

/// Those that are in force. It keeps their builds from being cleared away. Any thread may use it.
class AmendmentsInForce {
 public:
  [[nodiscard]] Amendments get() const {
    const std::lock_guard lock(mutex_);
    return amendments_;
  }

  void set(Amendments amendments) {
    std::map<std::string, std::shared_ptr<void>> holds;
    for (const auto& [stage, build] : amendments.builds) {
      if (!holds.contains(build.copy)) holds[build.copy] = core::keepBuild(build);
    }
    const std::lock_guard lock(mutex_);
    amendments_ = std::move(amendments);
    holds_.swap(holds);
  }

 private:
  mutable std::mutex mutex_;
  Amendments amendments_;
  std::map<std::string, std::shared_ptr<void>> holds_;
};

}  // namespace runner
}  // namespace seda::sandstorm
