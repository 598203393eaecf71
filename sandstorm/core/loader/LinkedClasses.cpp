#include <sandstorm/core/loader/LinkedClasses.h>

#include <mutex>

namespace seda::sandstorm::core {
namespace {

thread_local int pluginLoads = 0;
constinit std::mutex registryMutex;

std::vector<LinkedClass>& registry() {
  static std::vector<LinkedClass> classes;
  return classes;
}

}  // namespace

std::vector<LinkedClass> linkedClasses() {
  const std::lock_guard lock(registryMutex);
  return registry();
}

PluginLoadScope::PluginLoadScope() { ++pluginLoads; }
PluginLoadScope::~PluginLoadScope() { --pluginLoads; }

}  // namespace seda::sandstorm::core

bool seda::sandstorm::api::detail::registerLinkedClass(const char* name, const char* abi,
                                                       const ClassDescriptor& descriptor) noexcept {
  if (core::pluginLoads > 0) return false;
  const std::lock_guard lock(core::registryMutex);
  core::registry().push_back({name, abi, &descriptor});
  return true;
}
