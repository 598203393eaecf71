#pragma once

#include <sandstorm/api/internal/ThreadManagerIF.h>
#include <sandstorm/core/exec/SharedPool.h>
#include <sandstorm/core/stage/Stage.h>

#include <boost/intrusive/list.hpp>
#include <unordered_map>

namespace seda::sandstorm::core {

class ForeignStageThread;

/// TPPTM or TPSTM: it gives each stage its executor, and knows which stages are registered.
class ThreadManager final : public api::ThreadManagerIF {
 public:
  /// With a `pool` all its stages share that, as under TPPTM. Without one it is TPSTM.
  ThreadManager(std::weak_ptr<StageHost> host, std::shared_ptr<Executor> pool, Logger log);
  ~ThreadManager() override;

  [[nodiscard]] std::shared_ptr<Executor> executorFor(const StageSettings& settings, const Logger& log) const;

  void registerStage(const std::shared_ptr<api::StageWrapperIF>& stage) override;
  void deregisterStage(const std::shared_ptr<api::StageWrapperIF>& stage) override;
  void deregisterAll() override;

  /// Deregisters a stage if it is registered.
  bool forget(api::StageWrapperIF& stage);

  // The same for a stage that has this manager. It must be forgotten before it is destroyed.
  void registerOwn(Stage& stage);
  bool forgetOwn(Stage& stage);

  /// Whether this manager's thread for an application's wrapper has events in hand.
  [[nodiscard]] bool isRunning(const api::StageWrapperIF& foreign) const;

  /// Asks that thread to end, and says whether there is none any more. The wrapper stays registered.
  bool halt(const api::StageWrapperIF& foreign);

 private:
  struct Registration {
    std::shared_ptr<api::StageWrapperIF> stage;
    std::unique_ptr<ForeignStageThread> thread;
  };

  const std::weak_ptr<StageHost> host_;
  const std::shared_ptr<Executor> pool_;
  const Logger log_;
  mutable SpinLock mutex_;
  boost::intrusive::list<Stage> own_;
  std::unordered_map<const api::StageWrapperIF*, Registration> foreign_;
};

}  // namespace seda::sandstorm::core
