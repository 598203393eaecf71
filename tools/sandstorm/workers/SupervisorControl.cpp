// What the threads of `sandstorm ctl` ask of the supervisor.
#include "Signals.h"
#include "workers/Supervisor.h"
#include "workers/WorkerParticipant.h"

namespace seda::sandstorm::runner {

Deployment::Participants Supervisor::enlist() {
  std::unique_lock lock(mutex_);
  const auto isStarting = [](const Slot& slot) {
    return slot.worker && slot.worker->readyAt() == core::kNever;
  };
  // Workers that keep dying might never all be ready at once.
  const core::TimePoint giveUp =
      core::RealClock::now() + core::Millis(config_.settings.getInt("global.workers.startTimeout"));
  passEnded_.wait_until(lock, giveUp, [&] { return std::ranges::none_of(slots_, isStarting) || stopping_; });
  passEnded_.wait(lock, [this] { return !trial_ || stopping_; });
  const std::shared_ptr<void> enlistment(nullptr, [](void*) { Signals::wake(); });
  Participants all;
  for (const Slot& slot : slots_) {
    if (!slot.worker) continue;
    const auto kill = [this, id = slot.worker->id()] {
      const std::lock_guard again(mutex_);
      for (WorkerProcess* worker : everyWorker()) {
        if (worker->id() == id) worker->kill("it was killed, as it could not finish a change");
      }
    };
    all.push_back(
        std::make_unique<WorkerParticipant>(slot.worker->slot(), slot.worker->changes(), kill, enlistment));
  }
  if (all.empty()) throw std::runtime_error(stopping_ ? "the service is stopping" : "no worker is running");
  enlistment_ = enlistment;
  return all;
}

void Supervisor::reload() {
  std::unique_lock lock(mutex_);
  const int wanted = reloads_ + 1;
  reloadWanted_ = true;
  Signals::wake();
  passEnded_.wait(lock, [&] { return reloadsOver_ >= wanted || stopping_; });
  if (reloadsOver_ < wanted) throw std::runtime_error("the service is stopping");
  if (!reloadFailure_.empty()) throw std::runtime_error(reloadFailure_);
}

lib::admin::Overview Supervisor::look() {
  lib::admin::Overview overview = reports_.collect();
  overview.history = history().entries();
  return overview;
}

core::Millis Supervisor::timeout(const char* key) const {
  const std::lock_guard lock(mutex_);
  return core::Millis(config_.settings.getInt(key));
}

}  // namespace seda::sandstorm::runner
