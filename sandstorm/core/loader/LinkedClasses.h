// Classes that SANDSTORM_PLUGIN_CLASS offers from the program itself, or from a library that it links.
#pragma once

#include <sandstorm/api/Plugin.h>
#include <sandstorm/core/loader/EventTypes.h>

#include <string>
#include <vector>

namespace seda::sandstorm::core {

struct LinkedClass {
  std::string name;
  std::string abi;
  const api::detail::ClassDescriptor* descriptor;
};

std::vector<LinkedClass> linkedClasses();

/// While one exists, libraries that this thread opens offer no linked classes. A plugin is found through
/// the plugin path alone, whatever another runtime in the process has loaded.
class PluginLoadScope {
 public:
  PluginLoadScope();
  PluginLoadScope(const PluginLoadScope&) = delete;
  PluginLoadScope& operator=(const PluginLoadScope&) = delete;
  ~PluginLoadScope();

  /// The calling thread's innermost, or null.
  static PluginLoadScope* current();

  std::vector<EventType> eventTypes;  ///< What those libraries have registered.

 private:
  PluginLoadScope* const outer_;
};

}  // namespace seda::sandstorm::core
