#pragma once

#include <sandstorm/api/Plugin.h>
#include <sandstorm/core/loader/EventTypes.h>
#include <sandstorm/core/spi/Change.h>

#include <boost/dll/shared_library.hpp>

namespace seda::sandstorm::core {

/// One build of a plugin, open in this process. It is never closed, since its events may outlive anything.
/// Any thread may use it, and each method that can fail throws ClassLoadException.
class PluginLibrary {
 public:
  /// The build that was last adopted for that file, or else the one that it holds now.
  static const PluginLibrary& ofFile(const std::string& file);

  /// Makes a copy of `file` that can run beside the other builds of `plugin`.
  static Build copyNextBuild(const std::string& plugin, const std::string& file);

  /// It is refused if its event types conflict with any in the process.
  static const PluginLibrary& open(const Build& build);

  /// The file's classes come from this build from now on, and later builds must agree with its event types.
  void adopt() const;

  [[nodiscard]] const api::detail::ClassDescriptor& find(const std::string& className) const;
  [[nodiscard]] const Build& build() const { return build_; }

  /// Why it has been loaded from the file itself, or "".
  [[nodiscard]] const std::string& whyInPlace() const { return whyInPlace_; }

 private:
  static PluginLibrary& load(const Build& build);

  Build build_;
  std::string whyInPlace_;
  std::shared_ptr<void> hold_;
  boost::dll::shared_library library_;
  std::vector<EventType> eventTypes_;
};

}  // namespace seda::sandstorm::core
