#include "Dispatcher.h"

namespace bamboo {

Dispatcher& Dispatcher::instance() {
  static Dispatcher only;
  return only;
}

void Dispatcher::subscribe(std::type_index type, SinkPtr sink) {
  const std::lock_guard lock(mutex_);
  subscribers_[type].push_back(std::move(sink));
}

void Dispatcher::unsubscribe(const SinkPtr& sink) {
  const std::lock_guard lock(mutex_);
  for (auto& [type, sinks] : subscribers_) std::erase(sinks, sink);
}

bool Dispatcher::dispatch(const EventPtr& event) {
  const QueueElementIF& object = *event;
  std::unique_lock lock(mutex_);
  const std::vector<SinkPtr> sinks = subscribers_[typeid(object)];
  lock.unlock();

  std::vector<EnqueueKey> keys;
  try {
    for (const SinkPtr& sink : sinks) keys.push_back(sink->enqueue_prepare(event));
  } catch (const SinkException&) {
    // Letting the keys go would do the same.
    for (std::size_t i = 0; i < keys.size(); ++i) sinks[i]->enqueue_abort(std::move(keys[i]));
    return false;
  }
  for (std::size_t i = 0; i < keys.size(); ++i) sinks[i]->enqueue_commit(std::move(keys[i]));
  return true;
}

}  // namespace bamboo
