#pragma once

#include <sandstorm/api/ConfigReaderIF.h>

#include <map>

namespace seda::sandstorm::api {

/// A stage as a config describes it.
struct StageDescr {
  std::string stageName;
  std::string className;
  int queueThreshold = -1;
  /// The global initargs, then the stage's own, then the command line's: later ones win.
  std::map<std::string, std::string, std::less<>> initargs;
};

/// The whole config, by dotted keys such as "global.profile.delay". A key of the runtime's that the config
/// does not set reads as its default. Threads may share one for reading.
class SandstormConfigIF : public ConfigReaderIF {
 public:
  /// In the order in which they start.
  [[nodiscard]] virtual std::vector<StageDescr> getStages() const = 0;

  /// The names in the section `prefix`, those of subsections with a dot at the end. Empty if there is no
  /// such section.
  [[nodiscard]] virtual std::vector<std::string> getKeys(std::string_view prefix) const = 0;
  [[nodiscard]] std::vector<std::string> getKeys() const { return getKeys(""); }

  /// Finds a file that the config names: in the working directory, else beside the config file. A path
  /// that is in neither comes back unchanged.
  [[nodiscard]] virtual std::string resolvePath(const std::string& path) const { return path; }
};

}  // namespace seda::sandstorm::api
