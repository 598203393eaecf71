#pragma once

#include <sandstorm/api/ProfilerIF.h>
#include <sandstorm/api/QueueIF.h>
#include <sandstorm/api/internal/ThreadManagerIF.h>

#include <string>

namespace seda::sandstorm::core {

class EventQueue;

/// A queue that belongs to no stage, for getting events out to a thread of your own. It is bounded only by
/// its predicate. Any number of threads may share it. Make it with std::make_shared to use it as a SinkPtr.
class FiniteQueue : public virtual api::QueueIF, public virtual api::ProfilableIF {
 public:
  FiniteQueue() : FiniteQueue(nullptr, "") {}
  explicit FiniteQueue(const std::string& name) : FiniteQueue(nullptr, name) {}

  /// `name` appears in exceptions. The wake() of `threadManager`, held weakly, follows each enqueue.
  explicit FiniteQueue(api::PredicatePtr predicate, const std::string& name = "",
                       const std::shared_ptr<api::ThreadManagerIF>& threadManager = nullptr);
  FiniteQueue(const FiniteQueue&) = delete;
  FiniteQueue& operator=(const FiniteQueue&) = delete;
  ~FiniteQueue() override;

  using SinkIF::blocking_enqueue;
  using SinkIF::enqueue;
  using SinkIF::enqueue_lossy;
  using SinkIF::enqueue_prepare;
  void enqueue(api::EventPtr&& event) override;
  bool enqueue_lossy(api::EventPtr&& event) override;
  bool blocking_enqueue(api::EventPtr&& event, int timeoutMillis) override;
  void enqueue_many(api::EventBatch events) override;
  api::EnqueueKey enqueue_prepare(api::EventBatch events) override;
  void enqueue_commit(api::EnqueueKey&& key) override;
  void enqueue_abort(api::EnqueueKey&& key) override;
  bool enqueue_signal(api::EventPtr&& event) override;
  void setEnqueuePredicate(api::PredicatePtr predicate) override;
  [[nodiscard]] api::PredicatePtr getEnqueuePredicate() const override;
  [[nodiscard]] int size() const override;
  [[nodiscard]] bool isClosed() const override;

  api::EventPtr dequeue() override;
  std::vector<api::EventPtr> dequeue(int most) override;
  std::vector<api::EventPtr> dequeue_all() override;
  api::EventPtr blocking_dequeue(int timeoutMillis) override;
  std::vector<api::EventPtr> blocking_dequeue(int timeoutMillis, int most) override;
  std::vector<api::EventPtr> blocking_dequeue_all(int timeoutMillis) override;

  /// With `mustReturnNum` they take `count` events or none. But the second, once it has waited in vain or the
  /// queue is closed, takes what there is.
  std::vector<api::EventPtr> dequeue(int count, bool mustReturnNum);
  std::vector<api::EventPtr> blocking_dequeue(int timeoutMillis, int count, bool mustReturnNum);

  int profileSize() override { return size(); }

  /// Refuses further events and wakes every waiter. What is queued can still be dequeued.
  void close();

 private:
  friend class RoomWaiter;

  std::shared_ptr<EventQueue> queue_;
  std::weak_ptr<api::ThreadManagerIF> threadManager_;
};

}  // namespace seda::sandstorm::core
