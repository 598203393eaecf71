#include <sandstorm/core/CompletionQueue.h>
#include <sandstorm/core/stage/Suspension.h>

namespace seda::sandstorm::core {

std::shared_ptr<CompletionQueue> CompletionQueue::create() { return api::makeEvent<CompletionQueue>(); }

void CompletionQueue::enqueue(api::EventPtr&& event) {
  if (!event) throw api::BadQueueElementException("a null event cannot be enqueued; was it moved from?");
  std::unique_lock lock(mutex_);
  Suspension* const waiter = slot_.claim();
  if (waiter == nullptr) return events_.push_back(std::move(event));
  lock.unlock();
  waiter->succeed(std::move(event));
}

int CompletionQueue::size() const {
  const std::lock_guard lock(mutex_);
  return static_cast<int>(events_.size());
}

Task<api::EventPtr> CompletionQueue::take(std::shared_ptr<CompletionQueue> queue, WaitSpan timeout) {
  std::unique_lock lock(queue->mutex_);
  if (!queue->events_.empty()) {
    api::EventPtr event = std::move(queue->events_.front());
    queue->events_.pop_front();
    lock.unlock();
    co_return event;
  }
  Suspension wait(timeAfter(timeout), &queue->slot_);
  lock.unlock();
  co_await wait;
  co_return wait.takeResult();
}

}  // namespace seda::sandstorm::core
