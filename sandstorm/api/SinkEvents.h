// Events through which a sink that works asynchronously reports on itself.
#pragma once

#include <sandstorm/api/QueueElementIF.h>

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
