#pragma once

#include <sandstorm/api/Types.h>

#include <string>
#include <vector>

namespace seda::sandstorm::api {

class ProfilerIF;
class SandstormConfigIF;
class SignalMgrIF;

/// The runtime, as stages see it. Any thread may call it, also from `init` and from handlers.
class ManagerIF {
 public:
  /// The name of a stage's one queue.
  static constexpr const char* MAINSINK = "main";

  virtual ~ManagerIF() = default;

  /// Throws NoSuchStageException. A configured stage is found even before its `init` has run.
  virtual StagePtr getStage(const std::string& name) = 0;

  /// Initialises and starts a stage. If `name` is taken, the stage gets a suffix such as "-3".
  ///
  /// `initargs` are "key=value" strings, and the only ones that the stage gets. One that is named like a
  /// stage setting, such as "queueThreshold=100" or "threadPool.initialThreads=4", also sets that.
  /// Throws what `init` throws, ConfigException for a bad argument, and std::logic_error once the runtime
  /// has closed its queues.
  virtual StagePtr createStage(const std::string& name, HandlerPtr handler,
                               const std::vector<std::string>& initargs) = 0;
  StagePtr createStage(const std::string& name, HandlerPtr handler) {
    return createStage(name, std::move(handler), {});
  }

  /// Frees the name and closes the queue at once. The stage handles what it had accepted, for up to
  /// `global.shutdownTimeout`, and then its destroy() is called. A handler that calls this never waits for
  /// a busy stage, so a stage may destroy itself; other threads wait. An idle stage's destroy() runs on the
  /// calling thread. Throws NoSuchStageException.
  virtual void destroyStage(const std::string& name) = 0;

  virtual SignalMgrIF& getSignalMgr() = 0;
  virtual ProfilerIF& getProfiler() = 0;
  [[nodiscard]] virtual const SandstormConfigIF& getConfig() const = 0;

  /// Starts the orderly stop and returns at once. The first status other than 0 is the exit status.
  virtual void shutdown(int status) = 0;
  void shutdown() { shutdown(0); }
};

}  // namespace seda::sandstorm::api
