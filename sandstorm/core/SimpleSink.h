#pragma once

#include <sandstorm/api/ProfilerIF.h>
#include <sandstorm/api/SinkIF.h>

#include <functional>

namespace seda::sandstorm::core {

/// A sink for which only `enqueue(EventPtr&&)` must be written. It adds no locking of its own.
class SimpleSink : public virtual api::SinkIF, public virtual api::ProfilableIF {
 public:
  using SinkIF::enqueue_lossy;
  using SinkIF::enqueue_prepare;

  /// Calls enqueue(), and returns false if that finds the sink full or closed.
  bool enqueue_lossy(api::EventPtr&& event) override;

  /// Calls enqueue() for each event, so it is not all-or-nothing: after an exception, the events that
  /// were not moved from are the ones that did not go in.
  void enqueue_many(api::EventBatch events) override;

  /// Not supported: these four throw std::invalid_argument.
  api::EnqueueKey enqueue_prepare(api::EventBatch events) override;
  void enqueue_commit(api::EnqueueKey&& key) override;
  void enqueue_abort(api::EnqueueKey&& key) override;
  void setEnqueuePredicate(api::PredicatePtr predicate) override;

  [[nodiscard]] api::PredicatePtr getEnqueuePredicate() const override { return nullptr; }
  [[nodiscard]] int size() const override { return 0; }
  int profileSize() override { return size(); }
};

/// A sink that calls `receive` at once, on the sender's thread. With it a handler can hear of a signal while
/// it is busy, or has a long queue.
api::SinkPtr makeSink(std::function<void(api::EventPtr)> receive);

}  // namespace seda::sandstorm::core
