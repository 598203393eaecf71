// Events through which a sink that works asynchronously reports on itself.
#pragma once

#include <sandstorm/api/QueueElementIF.h>

#include <cstdint>
#include <utility>

namespace seda::sandstorm::api {

/// `sink` could not take `element` after all.
struct SinkCloggedEvent : virtual QueueElementIF {
  SinkCloggedEvent(SinkPtr clogged, EventPtr refused)
      : sink(std::move(clogged)), element(std::move(refused)) {}
  SinkPtr sink;
  EventPtr element;
};

/// `sink` has closed, on request or because its peer did.
struct SinkClosedEvent : virtual QueueElementIF {
  explicit SinkClosedEvent(SinkPtr closed) : sink(std::move(closed)) {}
  SinkPtr sink;
};

namespace detail {

/// The key of a connection's packets, and of the SinkClosedEvent that follows them.
template <class Connection>
std::uint64_t keyOfConnection(const std::shared_ptr<Connection>& connection) {
  return reinterpret_cast<std::uintptr_t>(dynamic_cast<const void*>(connection.get()));
}

}  // namespace detail

/// `sink` has finished with `element`.
struct SinkDrainedEvent : virtual QueueElementIF {
  SinkDrainedEvent(SinkPtr drained, EventPtr finished)
      : sink(std::move(drained)), element(std::move(finished)) {
    if (element) setHeldBytes(element->getHeldBytes());
  }
  SinkPtr sink;
  EventPtr element;
};

/// `sink` has finished with everything that it was given before the flush.
struct SinkFlushedEvent : virtual QueueElementIF {
  explicit SinkFlushedEvent(SinkPtr flushed) : sink(std::move(flushed)) {}
  SinkPtr sink;
};

}  // namespace seda::sandstorm::api
