#pragma once

#include <sandstorm/api/Types.h>

#include <string>

namespace seda::sandstorm::api {

class StageWrapperIF;
class ThreadManagerIF;

/// The runtime, for code that brings its own thread manager or stage wrapper. Any thread may call it.
class SystemManagerIF {
 public:
  virtual ~SystemManagerIF() = default;

  /// The one that `global.defaultThreadManager` names.
  virtual std::shared_ptr<ThreadManagerIF> getThreadManager() = 0;

  /// "TPPTM", "TPSTM" or a name given to addThreadManager(); null for any other.
  virtual std::shared_ptr<ThreadManagerIF> getThreadManager(const std::string& name) = 0;

  /// The runtime calls its deregisterAll() when it stops. Throws std::invalid_argument if `name` is taken.
  virtual void addThreadManager(const std::string& name, std::shared_ptr<ThreadManagerIF> manager) = 0;

  /// Binds the name of the wrapper's stage, or throws StageNameAlreadyBoundException. With `initialize` it
  /// calls the wrapper's init(); without, that is left to the caller. Its destroy() is called as any
  /// stage's is, once its source is empty.
  virtual StagePtr createStage(std::shared_ptr<StageWrapperIF> wrapper, bool initialize) = 0;
};

}  // namespace seda::sandstorm::api
