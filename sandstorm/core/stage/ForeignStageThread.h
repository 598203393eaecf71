#pragma once

#include <sandstorm/api/internal/StageWrapperIF.h>
#include <sandstorm/core/base/LogSystem.h>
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

  /// Whether the thread may have events in hand. A thread that waits on the source may have them at any
  /// moment,
  /// so the first call makes it poll instead.
  bool isBusy() {
    flags_->watched = true;
    return flags_->busy;
  }

  /// Asks the thread to end, and says whether it has.
  bool halt() {
    flags_->stopping = true;
    return flags_->ended;
  }

 private:
  struct Flags {
    std::atomic<bool> watched{false};
    std::atomic<bool> busy{true};
    std::atomic<bool> stopping{false};
    std::atomic<bool> ended{false};
  };

  static void run(api::StageWrapperIF& stage, const Logger& log, Flags& flags);

  std::shared_ptr<Flags> flags_ = std::make_shared<Flags>();
  std::thread thread_;
};

}  // namespace seda::sandstorm::core
