#pragma once

#include <sandstorm/api/Types.h>

namespace seda::sandstorm::api {

class ManagerIF;
class StageWrapperIF;

/// One batch that a BatchSorterIF has released.
class BatchDescrIF {
 public:
  virtual ~BatchDescrIF() = default;

  /// The events, which this object owns. The handler may move from them.
  virtual EventBatch getBatch() = 0;

  /// The handler has returned from this batch, or thrown.
  virtual void batchDone() {}
};

/// Chooses which events a stage's handler gets next: it takes them from the stage's source, and may hold
/// some back. Install one with StageWrapperIF::setBatchSorter. The runtime calls nextBatch() and
/// batchDone() from one thread at a time.
class BatchSorterIF {
 public:
  virtual ~BatchSorterIF() = default;

  /// Called once, when the sorter is installed. Both references are valid until the stage is destroyed.
  virtual void init(StageWrapperIF& stage, ManagerIF& manager) = 0;

  /// The next batch, or null if none is ready within `timeoutMillis`. The runtime passes 0, and asks again
  /// when an event arrives, when a batch is done, and at intervals while events are held back.
  virtual std::shared_ptr<BatchDescrIF> nextBatch(int timeoutMillis) = 0;
};

}  // namespace seda::sandstorm::api
