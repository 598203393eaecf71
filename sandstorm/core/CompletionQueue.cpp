#include <sandstorm/core/CompletionQueue.h>
#include <sandstorm/core/stage/Suspension.h>

namespace seda::sandstorm::core {

CompletionQueue::CompletionQueue() : sink_(api::makeEvent<detail::CompletionSink>()) {}

namespace detail {

void CompletionSink::enqueue(api::EventPtr&& event) {
  if (!event) throw api::BadQueueElementException("a null event cannot be enqueued; was it moved from?");
  std::unique_lock lock(mutex_);
  if (isClosed_) throw api::SinkClosedException("the CompletionQueue has gone");
  Suspension* const waiter = slot_.claim();
  if (waiter == nullptr) return events_.push_back(std::move(event));
  lock.unlock();
  waiter->succeed(std::move(event));
}

int CompletionSink::size() const {
  const std::lock_guard lock(mutex_);
  return static_cast<int>(events_.size());
}

bool CompletionSink::isClosed() const {
  const std::lock_guard lock(mutex_);
  return isClosed_;
}

void CompletionSink::close() noexcept {
  std::list<api::EventPtr> unread;  // their destructors run without the lock
  const std::lock_guard lock(mutex_);
  isClosed_ = true;
  unread.swap(events_);
}

Task<api::EventPtr> CompletionSink::take(std::shared_ptr<CompletionSink> sink, WaitSpan timeout) {
  std::unique_lock lock(sink->mutex_);
  if (!sink->events_.empty()) {
    api::EventPtr event = std::move(sink->events_.front());
    sink->events_.pop_front();
    lock.unlock();
    co_return event;
  }
  Suspension wait(timeAfter(timeout), &sink->slot_);
  lock.unlock();
  co_await wait;
  co_return wait.takeResult();
}

}  // namespace detail
}  // namespace seda::sandstorm::core
