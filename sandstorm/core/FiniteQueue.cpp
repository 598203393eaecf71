#include <sandstorm/core/FiniteQueue.h>
#include <sandstorm/core/stage/EventQueue.h>

namespace seda::sandstorm::core {
namespace {

/// Wakes the thread manager once an enqueue is over. It is found beforehand, because whoever receives the
/// event may destroy the queue.
class WakeAfterwards {
 public:
  explicit WakeAfterwards(const std::weak_ptr<api::ThreadManagerIF>& manager) : manager_(manager.lock()) {}

  bool operator()(bool admitted = true) const {
    if (admitted && manager_) manager_->wake();
    return admitted;
  }

 private:
  std::shared_ptr<api::ThreadManagerIF> manager_;
};

}  // namespace

FiniteQueue::FiniteQueue(api::PredicatePtr predicate, const std::string& name,
                         const std::shared_ptr<api::ThreadManagerIF>& threadManager)
    : queue_(std::make_shared<EventQueue>(
          EventQueue::Options{.description = name.empty() ? "the queue" : "queue " + name})),
      threadManager_(threadManager) {
  queue_->setOwner(queue_);
  queue_->setEnqueuePredicate(std::move(predicate));
}

FiniteQueue::~FiniteQueue() { queue_->close(); }

void FiniteQueue::enqueue(api::EventPtr&& event) {
  const WakeAfterwards wake(threadManager_);
  queue_->enqueue(std::move(event));
  wake();
}

bool FiniteQueue::enqueue_lossy(api::EventPtr&& event) {
  const WakeAfterwards wake(threadManager_);
  return wake(queue_->enqueue_lossy(std::move(event)));
}

bool FiniteQueue::blocking_enqueue(api::EventPtr&& event, int timeoutMillis) {
  const WakeAfterwards wake(threadManager_);
  return wake(queue_->blocking_enqueue(std::move(event), timeoutMillis));
}

void FiniteQueue::enqueue_many(api::EventBatch events) {
  const WakeAfterwards wake(threadManager_);
  queue_->enqueue_many(events);
  wake();
}

void FiniteQueue::enqueue_commit(api::EnqueueKey&& key) {
  const WakeAfterwards wake(threadManager_);
  queue_->enqueue_commit(std::move(key));
  wake();
}

bool FiniteQueue::enqueue_signal(api::EventPtr&& event) {
  const WakeAfterwards wake(threadManager_);
  return wake(queue_->enqueue_signal(std::move(event)));
}

api::EnqueueKey FiniteQueue::enqueue_prepare(api::EventBatch events) {
  return queue_->enqueue_prepare(events);
}
void FiniteQueue::enqueue_abort(api::EnqueueKey&& key) { queue_->enqueue_abort(std::move(key)); }
void FiniteQueue::setEnqueuePredicate(api::PredicatePtr predicate) {
  queue_->setEnqueuePredicate(std::move(predicate));
}
api::PredicatePtr FiniteQueue::getEnqueuePredicate() const { return queue_->getEnqueuePredicate(); }
int FiniteQueue::size() const { return queue_->size(); }
bool FiniteQueue::isClosed() const { return queue_->isClosed(); }
void FiniteQueue::close() { queue_->close(); }

api::EventPtr FiniteQueue::dequeue() { return queue_->dequeue(); }
std::vector<api::EventPtr> FiniteQueue::dequeue(int most) { return queue_->dequeue(most); }
std::vector<api::EventPtr> FiniteQueue::dequeue_all() { return queue_->dequeue_all(); }
api::EventPtr FiniteQueue::blocking_dequeue(int timeoutMillis) {
  return queue_->blocking_dequeue(timeoutMillis);
}

std::vector<api::EventPtr> FiniteQueue::blocking_dequeue(int timeoutMillis, int most) {
  return queue_->blocking_dequeue(timeoutMillis, most);
}

std::vector<api::EventPtr> FiniteQueue::dequeue(int count, bool mustReturnNum) {
  return blocking_dequeue(0, count, mustReturnNum);
}

std::vector<api::EventPtr> FiniteQueue::blocking_dequeue(int timeoutMillis, int count, bool mustReturnNum) {
  std::vector<api::EventPtr> events = queue_->dequeueAtLeast(mustReturnNum ? count : 1, count, timeoutMillis);
  return events.empty() && mustReturnNum && timeoutMillis != 0 ? queue_->dequeue(count) : std::move(events);
}

std::vector<api::EventPtr> FiniteQueue::blocking_dequeue_all(int timeoutMillis) {
  return queue_->blocking_dequeue_all(timeoutMillis);
}

}  // namespace seda::sandstorm::core
