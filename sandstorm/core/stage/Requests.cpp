#include <sandstorm/core/spi/Requests.h>
#include <sandstorm/core/stage/EventQueue.h>

namespace seda::sandstorm::core {

std::optional<Nanos> deadlineOf(api::SinkIF& sink) {
  const EventQueue* queue = EventQueue::of(sink);
  return queue != nullptr ? queue->deadline() : std::nullopt;
}

bool awaitsReplies(api::SinkIF& sink) {
  const EventQueue* queue = EventQueue::of(sink);
  return queue != nullptr && queue->awaitsReplies();
}

bool followKey(api::SinkIF& sink, std::uint64_t key, std::size_t waiting,
               const std::function<std::shared_ptr<void>()>& token) {
  EventQueue* queue = EventQueue::of(sink);
  return queue != nullptr && queue->followKey(key, waiting, token);
}

bool isCancelled(const api::RequestContext& context) {
  return context.getDeadline() && requestOf(context)->isCancelled();
}

bool isExpiring() { return running.isExpired; }

}  // namespace seda::sandstorm::core
