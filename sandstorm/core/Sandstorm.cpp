#include <sandstorm/core/Sandstorm.h>
#include <sandstorm/core/runtime/ConfiguredStages.h>
#include <sandstorm/core/runtime/DefaultHost.h>
#include <sandstorm/core/runtime/Runtime.h>

namespace seda::sandstorm::core {
namespace {

constinit std::mutex instancesMutex;

/// Oldest first. Never destroyed, because a Sandstorm may itself be a static object.
std::vector<Sandstorm*>& instances() {
  static auto* const all = new std::vector<Sandstorm*>;
  return *all;
}

void withdraw(Sandstorm* instance) {
  const std::lock_guard lock(instancesMutex);
  std::erase(instances(), instance);
}

std::shared_ptr<Host> hostOf(const Sandstorm& instance) {
  return dynamic_cast<StageHost&>(instance.getManager()).shared_from_this();
}

thread_local std::weak_ptr<Host> threadsDefaultHost;

}  // namespace

Sandstorm::Sandstorm() : Sandstorm(SandstormConfig()) {}

Sandstorm::Sandstorm(const std::string& file) : Sandstorm(SandstormConfig(file)) {}

Sandstorm::Sandstorm(const SandstormConfig& config) : Sandstorm(config, LaunchOptions()) {}

Sandstorm::Sandstorm(const SandstormConfig& config, const LaunchOptions& options)
    : runtime_(std::make_shared<Runtime>(config, options)) {
  if (options.onCreated) options.onCreated(runtime_);
  if (!options.unlisted) {
    const std::lock_guard lock(instancesMutex);
    instances().push_back(this);
  }
  try {
    runtime_->start();
  } catch (...) {
    runtime_->shutdown(1);
    runtime_->wait();
    if (runtime_->hasStragglers()) {
      // The caller must hear of the failure even if a handler never returns.
      std::thread([runtime = runtime_] { runtime->join(); }).detach();
    } else {
      runtime_->join();
    }
    withdraw(this);
    throw;
  }
}

Sandstorm::~Sandstorm() {
  stop();
  runtime_->join();
  withdraw(this);
}

api::ManagerIF& Sandstorm::getManager() const { return *runtime_; }
api::SystemManagerIF& Sandstorm::getSystemManager() const { return *runtime_; }
int Sandstorm::wait() { return runtime_->wait(); }
int Sandstorm::stop() {
  runtime_->shutdown(0);
  return runtime_->wait();
}
bool Sandstorm::hasStuckHandler() const { return runtime_->hasStragglers(); }

Sandstorm* Sandstorm::getSandstorm() {
  const std::lock_guard lock(instancesMutex);
  for (Sandstorm* instance : instances()) {
    if (instance->runtime_.get() == StageScope::currentHost()) return instance;
  }
  return instances().empty() ? nullptr : instances().front();
}

void setThreadsDefaultHost(std::weak_ptr<Host> host) { threadsDefaultHost = std::move(host); }

std::shared_ptr<Host> findHost(api::ManagerIF* manager) {
  if (auto* host = dynamic_cast<StageHost*>(manager)) return host->shared_from_this();
  if (StageHost* host = StageScope::currentHost()) return host->shared_from_this();
  if (auto host = threadsDefaultHost.lock()) return host;
  {
    // The reference is taken under the lock, because another thread may be destroying the oldest.
    const std::lock_guard lock(instancesMutex);
    if (!instances().empty()) return hostOf(*instances().front());
  }
  // If it were listed, it would be the oldest for ever and hide those that the program starts later.
  static const Sandstorm spare(SandstormConfig(), {.unlisted = true});
  return hostOf(spare);
}

void checkConfig(const SandstormConfig& config) {
  LogSystem::findProperties(config);
  ConfiguredStages classes(config, {}, std::nullopt);
  for (const api::StageDescr& stage : config.getStages()) classes.check(stage);
}

const char* version() { return SANDSTORM_VERSION; }

}  // namespace seda::sandstorm::core
