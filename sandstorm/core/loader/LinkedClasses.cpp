#include <sandstorm/core/loader/LinkedClasses.h>

#include <mutex>
#include <utility>

namespace seda::sandstorm::core {
namespace {

thread_local PluginLoadScope* innermostLoad = nullptr;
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

PluginLoadScope::PluginLoadScope() : outer_(std::exchange(innermostLoad, this)) {}
PluginLoadScope::~PluginLoadScope() { innermostLoad = outer_; }
PluginLoadScope* PluginLoadScope::current() { return innermostLoad; }

}  // namespace seda::sandstorm::core

bool seda::sandstorm::api::detail::registerLinkedClass(const char* name, const char* abi,
                                                       const ClassDescriptor& descriptor) noexcept {
  if (core::PluginLoadScope::current() != nullptr) return false;
  const std::lock_guard lock(core::registryMutex);
  core::registry().push_back({name, abi, &descriptor});
  return true;
}
