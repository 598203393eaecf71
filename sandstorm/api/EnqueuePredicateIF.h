#pragma once

#include <sandstorm/api/QueueElementIF.h>

namespace seda::sandstorm::api {

/// Decides whether a sink admits an event. It runs on the thread that enqueues, and one sink never calls it
/// from two threads at once. An exception from it reaches the sender, and the event is not admitted.
class EnqueuePredicateIF {
 public:
  virtual ~EnqueuePredicateIF() = default;

  /// May call the sink's size(), which already counts the earlier events of the same batch.
  virtual bool accept(const QueueElementIF& event) = 0;

  /// An accepted event did not go in after all, as when a later one of its batch is refused. A predicate
  /// that spends something in accept() takes it back here.
  virtual void refund(const QueueElementIF& /*event*/) noexcept {}
};

}  // namespace seda::sandstorm::api
