// A thread per stage, with a mutex and a condition variable. A thread takes its whole queue with one swap,
// and a sender notifies only when the queue was empty, after unlocking.
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "Chain.h"

namespace bench {
namespace {

class ThreadChain final : public Chain {
 public:
  ThreadChain(Course& course, Allocation allocation) : allocation_(allocation), queues_(course.stages) {
    for (std::size_t i = 0; i < course.stages; ++i) {
      threads_.emplace_back([this, &course, i] { serve(course, queues_[i], queues_[course.after(i)]); });
    }
  }

  ~ThreadChain() override {
    for (Queue& queue : queues_) queue.push(nullptr);
  }

  void send(std::int64_t hops, Clock::time_point sentAt) override {
    queues_.front().push(newEvent(allocation_, hops, sentAt));
  }

 private:
  struct alignas(64) Queue {
    void push(EventPtr&& event) {
      std::unique_lock lock(mutex);
      events.push_back(std::move(event));
      const bool wasEmpty = events.size() == 1;
      lock.unlock();
      if (wasEmpty) filled.notify_one();
    }

    std::mutex mutex;
    std::condition_variable filled;
    std::vector<EventPtr> events;
  };

  static void serve(Course& course, Queue& own, Queue& next) {
    for (std::vector<EventPtr> batch;; batch.clear()) {
      {
        std::unique_lock lock(own.mutex);
        own.filled.wait(lock, [&] { return !own.events.empty(); });
        batch.swap(own.events);
      }
      for (EventPtr& event : batch) {
        if (!event) return;
        if (course.visit(event)) next.push(std::move(event));
      }
    }
  }

  const Allocation allocation_;
  std::deque<Queue> queues_;
  std::vector<std::jthread> threads_;
};

const Contestant<ThreadChain> kPlain("threads", Allocation::MakeShared);
const Contestant<ThreadChain> kPooled("threads-pooled", Allocation::Pooled);

}  // namespace
}  // namespace bench
