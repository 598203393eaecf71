// A thread per stage.
#include <deque>
#include <thread>

#include "Chain.h"
#include "SwapQueue.h"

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
  using Queue = SwapQueue<EventPtr>;

  static void serve(Course& course, Queue& own, Queue& next) {
    for (std::vector<EventPtr> batch;; batch.clear()) {
      own.takeAll(batch);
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
