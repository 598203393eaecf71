#pragma once

#include <sandstorm/api/EnqueueKey.h>
#include <sandstorm/api/Exceptions.h>
#include <sandstorm/api/QueueElementIF.h>

#include <concepts>
#include <utility>

namespace seda::sandstorm::api {

/// The end of a queue that events go into. Any number of threads may share a sink.
///
/// Pass an event as a copy or, faster, with std::move. A refused event or batch stays with the caller; an
/// admitted one has been moved from. No method runs the receiving handler.
///
/// To implement a sink, derive from core::SimpleSink and override `enqueue(EventPtr&&)`, moving from the
/// event only once it is admitted. `using SinkIF::enqueue;` keeps the copying forms visible in your class.
class SinkIF {
 public:
  virtual ~SinkIF() = default;

  /// Throws SinkFullException, SinkClosedException, or BadQueueElementException for a null event.
  virtual void enqueue(EventPtr&& event) = 0;

  /// Returns false when the sink is full or closed. A refusal costs no more than an admission.
  virtual bool enqueue_lossy(EventPtr&& event) = 0;

  /// Waits up to `timeoutMillis` for room (0 polls, -1 waits for ever), and says whether the event went in.
  /// Closing the sink ends the wait with false; isClosed() tells the two apart. The default polls enqueue().
  virtual bool blocking_enqueue(EventPtr&& event, int timeoutMillis);

  /// Admits all of `events`, in order, or throws as enqueue() does and admits none.
  virtual void enqueue_many(EventBatch events) = 0;

  /// Reserves room for all of `events` and moves them into the key, or throws as enqueue() does. They count
  /// in size() at once, and can be dequeued after enqueue_commit().
  virtual EnqueueKey enqueue_prepare(EventBatch events) = 0;

  /// Never refused. If the stage has been destroyed meanwhile, the events are reported as discarded.
  /// Throws std::invalid_argument for a key that is spent or another sink's.
  virtual void enqueue_commit(EnqueueKey&& key) = 0;

  /// Gives the room back and drops the events. Throws as enqueue_commit() does.
  virtual void enqueue_abort(EnqueueKey&& key) = 0;

  /// How signals arrive. Queues admit the event whatever their threshold and predicate say, and return
  /// false only when closed. The default is enqueue_lossy().
  virtual bool enqueue_signal(EventPtr&& event) { return enqueue_lossy(std::move(event)); }

  /// Replaces the predicate; null removes it. A stage's `queueThreshold` applies as well.
  virtual void setEnqueuePredicate(PredicatePtr predicate) = 0;

  /// Null if none is set.
  [[nodiscard]] virtual PredicatePtr getEnqueuePredicate() const = 0;

  /// Events waiting, and prepared ones. Events that a handler has been given no longer count.
  [[nodiscard]] virtual int size() const = 0;

  /// Whether the sink will never take an event from this thread again.
  [[nodiscard]] virtual bool isClosed() const { return false; }

  void enqueue(const EventPtr& event) { enqueue(EventPtr(event)); }
  EnqueueKey enqueue_prepare(const EventPtr& event) {
    EventPtr copy = event;
    return enqueue_prepare(EventBatch(&copy, 1));
  }
  bool enqueue_lossy(const EventPtr& event) { return enqueue_lossy(EventPtr(event)); }
  bool blocking_enqueue(const EventPtr& event, int timeoutMillis) {
    return blocking_enqueue(EventPtr(event), timeoutMillis);
  }

  // A pointer to a derived type would be emptied by its conversion to EventPtr. These keep the promise
  // that a refused event stays with the caller.
  template <std::derived_from<QueueElementIF> T>
  void enqueue(std::shared_ptr<T>&& event) {
    enqueue(Loan<T>(event).take());
  }
  template <std::derived_from<QueueElementIF> T>
  bool enqueue_lossy(std::shared_ptr<T>&& event) {
    return enqueue_lossy(Loan<T>(event).take());
  }
  template <std::derived_from<QueueElementIF> T>
  bool blocking_enqueue(std::shared_ptr<T>&& event, int timeoutMillis) {
    return blocking_enqueue(Loan<T>(event).take(), timeoutMillis);
  }

 private:
  /// Holds the event as an EventPtr for one call, and hands it back if the sink left it.
  template <class T>
  class Loan {
   public:
    explicit Loan(std::shared_ptr<T>& owner)
        : owner_(owner), object_(owner.get()), event_(std::move(owner)) {}
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan() {
      if (event_) owner_ = std::shared_ptr<T>(std::move(event_), object_);
    }
    EventPtr&& take() { return std::move(event_); }

   private:
    std::shared_ptr<T>& owner_;
    T* object_;
    EventPtr event_;
  };
};

}  // namespace seda::sandstorm::api
