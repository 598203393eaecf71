#include <sandstorm/core/Sandstorm.h>
#include <sandstorm/core/exec/ManualDriver.h>
#include <sandstorm/core/runtime/FindHost.h>
#include <sandstorm/core/runtime/Runtime.h>

namespace seda::sandstorm::core {
namespace {

/// Not a Sandstorm, which would be the oldest for ever and hide those that the program starts later.
struct SpareRuntime {
  SpareRuntime() { runtime->start(); }
  SpareRuntime(const SpareRuntime&) = delete;
  SpareRuntime& operator=(const SpareRuntime&) = delete;
  ~SpareRuntime() {
    runtime->shutdown(0);
    runtime->wait();
    runtime->join();
  }

  const std::shared_ptr<Runtime> runtime = std::make_shared<Runtime>(SandstormConfig());
};

}  // namespace

StageHost& findHost(api::ManagerIF* manager) {
  if (auto* host = dynamic_cast<StageHost*>(manager)) return *host;
  if (StageHost* host = StageScope::currentHost()) return *host;
  if (const ManualDriver* driver = ManualDriver::current(); driver != nullptr && driver->host != nullptr)
    return *driver->host;
  if (const Sandstorm* oldest = Sandstorm::getSandstorm())
    return dynamic_cast<StageHost&>(oldest->getManager());
  static const SpareRuntime spare;
  return *spare.runtime;
}

}  // namespace seda::sandstorm::core
