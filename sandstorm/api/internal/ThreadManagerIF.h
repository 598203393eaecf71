#pragma once

#include <memory>

namespace seda::sandstorm::api {

class StageWrapperIF;

/// Supplies the threads that run stages. Any thread may call it.
///
/// The built-in managers run a StageWrapperIF of the application's own on a thread that waits on its source.
class ThreadManagerIF {
 public:
  virtual ~ThreadManagerIF() = default;

  /// Starts handling the stage's events. Throws std::invalid_argument if it is registered already, or is
  /// a stage of another built-in manager.
  virtual void registerStage(const std::shared_ptr<StageWrapperIF>& stage) = 0;

  /// Starts no more calls of the stage's handler; its events wait. Throws std::invalid_argument if it is
  /// not registered.
  virtual void deregisterStage(const std::shared_ptr<StageWrapperIF>& stage) = 0;

  virtual void deregisterAll() = 0;

  /// A core::FiniteQueue that was made with this manager calls it after each enqueue.
  virtual void wake() {}
};

}  // namespace seda::sandstorm::api
