#pragma once

#include <sandstorm/api/LoggerIF.h>
#include <sandstorm/api/Types.h>

#include <string>

namespace seda::sandstorm::api {

class StageWrapperIF;

/// A handle to a stage. Any thread may use it, also after the stage and its runtime have gone.
class StageIF {
 public:
  virtual ~StageIF() = default;

  [[nodiscard]] virtual const std::string& getName() const = 0;

  /// The way into the stage's queue. Keep it, rather than look it up for each event.
  virtual SinkPtr getSink() = 0;

  /// The stage's internals: handler, queue and statistics.
  virtual std::shared_ptr<StageWrapperIF> getWrapper() = 0;

  /// Logs under the stage's name. It lives as long as this object.
  virtual LoggerIF& getLogger() = 0;

  /// As ManagerIF::destroyStage, but does nothing if the stage is destroyed already.
  virtual void destroy() = 0;
};

}  // namespace seda::sandstorm::api
