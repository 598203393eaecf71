#pragma once

#include <sandstorm/api/ManagerIF.h>
#include <sandstorm/api/internal/SystemManagerIF.h>
#include <sandstorm/core/SandstormConfig.h>

#include <memory>
#include <string>

namespace seda::sandstorm::core {

class Runtime;
struct LaunchOptions;

/// A runtime, for embedding in a program. It starts when constructed and stops when destroyed. Any thread
/// may use it, and a process may have several. It installs no handler for the operating system's signals.
class Sandstorm {
 public:
  /// With no stages; add them with getManager().createStage().
  Sandstorm();

  /// Returns once every configured stage is running. Otherwise it destroys those that had started, and
  /// throws api::ConfigException, api::ClassLoadException, api::StageInitException or std::system_error.
  explicit Sandstorm(const std::string& file);
  explicit Sandstorm(const SandstormConfig& config);

  /// For the runner and the libraries.
  Sandstorm(const SandstormConfig& config, const LaunchOptions& options);

  Sandstorm(const Sandstorm&) = delete;
  Sandstorm& operator=(const Sandstorm&) = delete;

  /// Calls stop(), and then waits for any handler that is still running. Not for a stage's own thread.
  ~Sandstorm();

  /// Both are valid as long as this object.
  [[nodiscard]] api::ManagerIF& getManager() const;
  [[nodiscard]] api::SystemManagerIF& getSystemManager() const;

  /// Blocks until someone calls ManagerIF::shutdown and the stop is over. Returns the exit status: the
  /// one given to shutdown, or 1 if that was 0 and events were discarded or a destroy() threw.
  /// Throws std::logic_error if a stage of this runtime calls it.
  int wait();

  /// Begins the orderly stop, and then does as wait().
  int stop();

  /// After wait() or stop(): whether a handler outlasted `global.shutdownTimeout`. The destructor waits for
  /// it, so a program that must not hang should end with std::_Exit instead.
  [[nodiscard]] bool hasStuckHandler() const;

  /// The runtime whose stage is calling, else the oldest one in the process, else null.
  static Sandstorm* getSandstorm();

 private:
  std::shared_ptr<Runtime> runtime_;
};

/// Does all that constructing a Sandstorm would, short of running a plugin's code: it checks the stages'
/// settings and finds their classes. Throws api::ConfigException or api::ClassLoadException.
void checkConfig(const SandstormConfig& config);

/// Such as "1.2.3".
const char* version();

}  // namespace seda::sandstorm::core
