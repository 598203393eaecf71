// The handles that the API passes around.
#pragma once

#include <memory>
#include <span>

namespace seda::sandstorm::api {

class EnqueuePredicateIF;
class EventHandlerIF;
class QueueElementIF;
class SinkIF;
class StageIF;

/// An event. One event may sit in several queues at once.
using EventPtr = std::shared_ptr<QueueElementIF>;

/// Events lent for the length of a call. The callee may reorder them and move from them.
using EventBatch = std::span<EventPtr>;

/// Handles never dangle: the sink of a destroyed stage throws SinkClosedException.
using SinkPtr = std::shared_ptr<SinkIF>;
using StagePtr = std::shared_ptr<StageIF>;
using HandlerPtr = std::shared_ptr<EventHandlerIF>;
using PredicatePtr = std::shared_ptr<EnqueuePredicateIF>;

}  // namespace seda::sandstorm::api
