// How the runner changes a runtime while it runs.
#pragma once

#include <sandstorm/core/spi/Time.h>

#include <map>
#include <memory>
#include <string>

namespace seda::sandstorm::core {

/// One version of a plugin, as any process of the same user can load it.
struct Build {
  std::string plugin;      ///< The same for all its builds: the file that the first came from.
  std::string file;        ///< The file that this one came from, which may have changed since.
  std::string copy;        ///< What is loaded. It is `file` itself only if no copy could be made.
  std::size_t digest = 0;  ///< Of what the file held.
};

/// By the name of the configured stage that runs it. A class of the program itself has none.
using Builds = std::map<std::string, Build>;

/// A build's copy is not cleared away while one of these lasts.
class KeptBuild {
 public:
  virtual ~KeptBuild() = default;

  /// Makes the copy again, if something else has removed it and that can be done.
  virtual void restore() const noexcept = 0;
};

/// Null if it has no copy, or that has gone already.
std::shared_ptr<const KeptBuild> keepBuild(const Build& build);

/// Values that overrule the config's, by their whole keys.
using Settings = std::map<std::string, std::string>;

/// Checks "key=value" as a config's line is checked, and returns both in their usual spelling. Throws
/// ConfigException, also for a key that cannot change while the stages run.
Settings::value_type readSetting(const std::string& assignment);

/// A change that has been checked, and is not yet in force. It has these steps so that several processes can
/// agree on it. One thread takes them all, and destroying it before commit() undoes it.
class Change {
 public:
  virtual ~Change() = default;

  /// Does all that can still fail, and throws if it does. From here on, stages may be paused.
  virtual void attempt() = 0;

  /// Returns how long they have been.
  virtual Nanos commit() = 0;
};

/// One change at a time, once the stages have started. Each method but the first throws the cause of a
/// refusal.
class Changes {
 public:
  virtual ~Changes() = default;

  [[nodiscard]] virtual Builds builds() const = 0;

  /// The build of the stage's class that is on disk now.
  virtual Build findBuild(const std::string& stage) = 0;

  virtual std::unique_ptr<Change> prepareSwap(const std::string& stage, const Build& build) = 0;
  virtual std::unique_ptr<Change> prepareSettings(const Settings& settings) = 0;
};

}  // namespace seda::sandstorm::core
