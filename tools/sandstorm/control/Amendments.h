#pragma once

#include <sandstorm/core/spi/Change.h>

#include <mutex>
#include <nlohmann/json.hpp>

namespace seda::sandstorm {
namespace core {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Build, plugin, file, copy, digest)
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

  /// The same, for a process that is about to load them.
  [[nodiscard]] Amendments getWithCopies() const {
    const std::lock_guard lock(mutex_);
    for (const auto& [copy, kept] : holds_) {
      if (kept) kept->restore();
    }
    return amendments_;
  }

  void set(Amendments amendments) {
    std::map<std::string, std::shared_ptr<const core::KeptBuild>> holds;
    const std::lock_guard lock(mutex_);
    for (const auto& [stage, build] : amendments.builds) {
      auto& kept = holds_[build.copy];
      if (!kept) kept = core::keepBuild(build);
      holds[build.copy] = kept;
    }
    amendments_ = std::move(amendments);
    holds_.swap(holds);
  }

 private:
  mutable std::mutex mutex_;
  Amendments amendments_;
  std::map<std::string, std::shared_ptr<const core::KeptBuild>> holds_;
};

}  // namespace runner
}  // namespace seda::sandstorm
