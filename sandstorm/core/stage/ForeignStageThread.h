#pragma once

#include <sandstorm/api/internal/StageWrapperIF.h>
#include <sandstorm/core/log/LogSystem.h>
#include <sandstorm/core/stage/StageHost.h>

#include <atomic>
#include <thread>

namespace seda::sandstorm::core {

/// Runs a StageWrapperIF that the application has implemented. Its queue issues no tickets, so a thread
/// waits on it, as in Java.
class ForeignStageThread {
 public:
  ForeignStageThread(std::shared_ptr<api::StageWrapperIF> stage, StageHost& host, Logger log);

  /// Waits for the handler to return, unless it is the caller.
  ~ForeignStageThread();

  [[nodiscard]] bool isBusy() const { return flags_->busy; }

 private:
  struct Flags {
    std::atomic<bool> busy{false};
    std::atomic<bool> stopping{false};
  };

  static void run(api::StageWrapperIF& stage, const Logger& log, Flags& flags);

  std::shared_ptr<Flags> flags_ = std::make_shared<Flags>();
  std::thread thread_;
};

}  // namespace seda::sandstorm::core
