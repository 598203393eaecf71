#include <sandstorm/core/exec/DedicatedPool.h>
#include <sandstorm/core/stage/ForeignStageThread.h>
#include <sandstorm/core/stage/Stage.h>
#include <sandstorm/core/stage/ThreadManager.h>

namespace seda::sandstorm::core {

ThreadManager::ThreadManager(std::weak_ptr<StageHost> host, std::shared_ptr<Executor> pool, Logger log)
    : host_(std::move(host)), pool_(std::move(pool)), log_(std::move(log)) {}

ThreadManager::~ThreadManager() = default;

std::shared_ptr<Executor> ThreadManager::executorFor(const StageSettings& settings, const Logger& log) const {
  if (pool_) return pool_;
  return std::make_shared<DedicatedPool>(settings.threads, host_.lock()->housekeeping(), log);
}

void ThreadManager::registerStage(const std::shared_ptr<api::StageWrapperIF>& stage) {
  const auto host = host_.lock();
  if (!stage || !host) throw std::invalid_argument("registerStage needs a stage and a running runtime");
  const std::string name = stage->getStage()->getName();
  auto* own = dynamic_cast<Stage*>(stage.get());
  if (own != nullptr && (own->getThreadManager().get() != this || !own->getEventHandler())) {
    throw std::invalid_argument("stage " + name + " is destroyed, or belongs to another thread manager");
  }
  const std::lock_guard lock(mutex_);
  if (stages_.contains(stage.get())) throw std::invalid_argument("stage " + name + " is already registered");
  Registration registration{stage, nullptr};
  if (own != nullptr) {
    own->enableTurns();
  } else {
    registration.thread = std::make_unique<ForeignStageThread>(stage, *host, log_.named(name));
  }
  stages_.emplace(stage.get(), std::move(registration));
}

void ThreadManager::deregisterStage(const std::shared_ptr<api::StageWrapperIF>& stage) {
  if (!stage || !forget(*stage))
    throw std::invalid_argument("the stage is not registered with this thread manager");
}

bool ThreadManager::forget(api::StageWrapperIF& stage) {
  decltype(stages_)::node_type removed;
  const std::lock_guard lock(mutex_);
  removed = stages_.extract(&stage);
  if (removed && !removed.mapped().thread) dynamic_cast<Stage&>(stage).disableTurns();
  return !removed.empty();
}

void ThreadManager::deregisterAll() {
  std::vector<std::shared_ptr<api::StageWrapperIF>> stages;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& entry : stages_) stages.push_back(entry.second.stage);
  }
  for (const auto& stage : stages) forget(*stage);
}

bool ThreadManager::isRunning(const api::StageWrapperIF& foreign) const {
  const std::lock_guard lock(mutex_);
  const auto found = stages_.find(&foreign);
  return found != stages_.end() && found->second.thread && found->second.thread->isBusy();
}

bool ThreadManager::halt(const api::StageWrapperIF& foreign) {
  const std::lock_guard lock(mutex_);
  const auto found = stages_.find(&foreign);
  return found == stages_.end() || !found->second.thread || found->second.thread->halt();
}

}  // namespace seda::sandstorm::core
