#pragma once

// One thread looks after the workers. Each pass of its loop compares how things are with how they should be,
// so no step depends on having seen an event.
//
// The first start and a reload are both a trial: one worker starts alone, so that a bad config fails once,
// and then the rest. When all have lasted a moment they take the slots, and whoever was there is retired. In
// a reload the candidates take no connection until then, so a trial that fails has cost nothing.
//
// The threads of `sandstorm ctl` share its state under one mutex, which the loop lets go of only to sleep.
// While one of them leads a change, no worker is started.

#include <sandstorm/lib/admin/AdminServer.h>

#include <condition_variable>

#include "CommandLine.h"
#include "control/Control.h"
#include "workers/Backoff.h"
#include "workers/KeptConfig.h"
#include "workers/ReportCollector.h"
#include "workers/WorkerProcess.h"

namespace seda::sandstorm::runner {

class Supervisor final : private Deployment {
 public:
  /// Throws if the config cannot be read, or the admin port or the control socket cannot be had.
  explicit Supervisor(const CommandLine& command);

  /// Returns the exit status, when every worker has ended.
  int run();

 private:
  using WorkerPtr = std::unique_ptr<WorkerProcess>;

  struct Slot {
    WorkerPtr worker;
    Backoff backoff;
    core::TimePoint refillAt = core::kNever;  ///< Never, if its application has finished.
  };

  struct Trial {
    KeptConfig config;
    int reloads;
    std::vector<WorkerPtr> candidates{};
  };

  // Deployment: SupervisorControl.cpp
  Participants enlist() override;
  void reload() override;
  lib::admin::Overview look() override;
  [[nodiscard]] core::Millis timeout(const char* key) const override;

  WorkerPtr start(int slot, int reloads, const KeptConfig& config, const Amendments& amendments, bool held);
  void serveAdmin(const core::SandstormConfig& config);
  [[nodiscard]] std::vector<WorkerProcess*> everyWorker() const;

  void beginReload();
  void judgeTrial();
  void passTrial();
  void failTrial(const std::string& cause, int status);
  void endReload(const std::string& failure);
  void tend(Slot& slot, int number);
  void noteDeath(int number, const std::string& news, core::Nanos lifetime);
  void retire(WorkerPtr worker, void (WorkerProcess::*how)() = &WorkerProcess::stop);
  void buryRetired();
  void beginStop();
  void publish();
  lib::admin::WorkerSlot describe(const Slot& slot, int number);

  /// Whether `time` has come. If not, the loop runs again when it has.
  bool isDue(core::TimePoint time);
  void sleep(std::unique_lock<std::mutex>& lock);

  const CommandLine& command_;
  const std::string program_;
  KeptConfig config_;  ///< Of the workers in the slots.
  const core::Logger log_;
  PortTable ports_;
  std::vector<Slot> slots_;
  std::optional<Trial> trial_;
  std::vector<WorkerPtr> retired_;
  bool started_ = false;
  bool stopping_ = false;
  int status_ = 0;
  int generation_ = 0;  ///< The `reloads` of the workers in the slots.
  int reloads_ = 0;
  int failedReloads_ = 0;
  int deaths_ = 0;
  core::TimePoint wakeAt_ = core::kNever;
  ReportCollector reports_;
  std::unique_ptr<lib::admin::AdminServer> admin_;

  mutable std::mutex mutex_;
  std::condition_variable passEnded_;
  std::weak_ptr<void> enlistment_;  ///< It lasts as long as a change does.
  bool reloadWanted_ = false;
  int reloadsOver_ = 0;
  std::string reloadFailure_;              ///< Of the last that is over, or "".
  std::unique_ptr<ControlSocket> socket_;  ///< Until the workers have started.
  std::optional<Control> control_;
};

}  // namespace seda::sandstorm::runner
