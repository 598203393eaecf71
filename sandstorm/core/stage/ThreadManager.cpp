#include <sandstorm/core/exec/DedicatedPool.h>
#include <sandstorm/core/stage/ForeignStageThread.h>
#include <sandstorm/core/stage/Stage.h>
#include <sandstorm/core/stage/ThreadManager.h>

namespace seda::sandstorm::core {

namespace {

[[noreturn]] void throwAlreadyRegistered(const std::string& name) {
  throw std::invalid_argument("stage " + name + " is already registered");
}

}  // namespace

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
  if (own != nullptr && (own->getThreadManager().get() != this || !own->handler())) {
    throw std::invalid_argument("stage " + name + " is destroyed, or belongs to another thread manager");
  }
  if (own != nullptr) return registerOwn(*own);
  const std::lock_guard lock(mutex_);
  if (foreign_.contains(stage.get())) throwAlreadyRegistered(name);
  foreign_.emplace(stage.get(),
                   Registration{stage, std::make_unique<ForeignStageThread>(stage, *host, log_.named(name))});
}

void ThreadManager::registerOwn(Stage& stage) {
  const std::lock_guard lock(mutex_);
  if (stage.is_linked()) throwAlreadyRegistered(stage.getName());
  stage.enableTurns();
  own_.push_back(stage);
}

void ThreadManager::deregisterStage(const std::shared_ptr<api::StageWrapperIF>& stage) {
  if (!stage || !forget(*stage))
    throw std::invalid_argument("the stage is not registered with this thread manager");
}

bool ThreadManager::forget(api::StageWrapperIF& stage) {
  if (auto* own = dynamic_cast<Stage*>(&stage))
    return own->getThreadManager().get() == this && forgetOwn(*own);
  decltype(foreign_)::node_type removed;
  const std::lock_guard lock(mutex_);
  removed = foreign_.extract(&stage);
  return !removed.empty();
}

bool ThreadManager::forgetOwn(Stage& stage) {
  const std::lock_guard lock(mutex_);
  if (!stage.is_linked()) return false;
  own_.erase(own_.iterator_to(stage));
  stage.disableTurns();
  return true;
}

void ThreadManager::deregisterAll() {
  std::vector<std::shared_ptr<api::StageWrapperIF>> stages;
  {
    const std::lock_guard lock(mutex_);
    for (Stage& stage : own_) stages.push_back(stage.getWrapper());
    for (const auto& entry : foreign_) stages.push_back(entry.second.stage);
  }
  for (const auto& stage : stages) forget(*stage);
}

bool ThreadManager::isRunning(const api::StageWrapperIF& foreign) const {
  const std::lock_guard lock(mutex_);
  const auto found = foreign_.find(&foreign);
  return found != foreign_.end() && found->second.thread->isBusy();
}

bool ThreadManager::halt(const api::StageWrapperIF& foreign) {
  const std::lock_guard lock(mutex_);
  const auto found = foreign_.find(&foreign);
  return found == foreign_.end() || found->second.thread->halt();
}

}  // namespace seda::sandstorm::core
