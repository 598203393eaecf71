#pragma once

#include <sandstorm/api/Types.h>

namespace seda::sandstorm::api {

class BatchSorterIF;
class ResponseTimeControllerIF;
class SourceIF;
class StageStatsIF;
class ThreadManagerIF;

/// The inside of a stage. Any thread may use it.
class StageWrapperIF {
 public:
  virtual ~StageWrapperIF() = default;

  virtual StagePtr getStage() = 0;

  /// Null once the stage is destroyed.
  virtual HandlerPtr getEventHandler() = 0;

  /// The stage's queue. Events taken from it count as handled, unless a batch sorter took them.
  virtual std::shared_ptr<SourceIF> getSource() = 0;

  virtual std::shared_ptr<ThreadManagerIF> getThreadManager() = 0;
  virtual std::shared_ptr<StageStatsIF> getStats() = 0;

  /// Null if the stage has none.
  virtual std::shared_ptr<ResponseTimeControllerIF> getResponseTimeController() = 0;

  /// Null unless one was set.
  virtual std::shared_ptr<BatchSorterIF> getBatchSorter() = 0;

  /// Calls the sorter's init(), and takes batches from it from now on. Null returns to arrival order.
  virtual void setBatchSorter(std::shared_ptr<BatchSorterIF> sorter) = 0;

  /// Initialises the handler and starts the stage. The manager calls it; a second call does nothing.
  virtual void init() = 0;

  /// Stops the stage and destroys the handler.
  virtual void destroy() = 0;
};

}  // namespace seda::sandstorm::api
