#pragma once

#include <sandstorm/api/Types.h>

#include <vector>

namespace seda::sandstorm::api {

/// The end of a queue that events come out of, oldest first. Any number of threads may share a source.
///
/// An empty queue gives a null event or an empty vector. The blocking forms wait up to `timeoutMillis` for
/// the first event: 0 polls and -1 waits for ever. They do not wait on a queue that is closed.
class SourceIF {
 public:
  virtual ~SourceIF() = default;

  virtual EventPtr dequeue() = 0;
  virtual std::vector<EventPtr> dequeue(int most) = 0;
  virtual std::vector<EventPtr> dequeue_all() = 0;

  virtual EventPtr blocking_dequeue(int timeoutMillis) = 0;
  virtual std::vector<EventPtr> blocking_dequeue(int timeoutMillis, int most) = 0;
  virtual std::vector<EventPtr> blocking_dequeue_all(int timeoutMillis) = 0;

  /// Events waiting, and prepared ones, which cannot be dequeued yet.
  [[nodiscard]] virtual int size() const = 0;
};

}  // namespace seda::sandstorm::api
