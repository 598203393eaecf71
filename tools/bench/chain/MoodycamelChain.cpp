// A thread per stage on moodycamel's blocking queue: tokens, bulk calls, large blocks, pooled events, and no
// spinning, which only takes the CPU from other stages when threads outnumber cores.
#include <concurrentqueue/blockingconcurrentqueue.h>

#include <deque>
#include <thread>

#include "Chain.h"

namespace bench {
namespace {

struct Traits : moodycamel::ConcurrentQueueDefaultTraits {
  static const std::size_t BLOCK_SIZE = 256;
  static const int MAX_SEMA_SPINS = 0;
};
using Queue = moodycamel::BlockingConcurrentQueue<EventPtr, Traits>;

class MoodycamelChain final : public Chain {
 public:
  explicit MoodycamelChain(Course& course) : queues_(course.stages), entrance_(queues_.front()) {
    for (std::size_t i = 0; i < course.stages; ++i) {
      threads_.emplace_back([this, &course, i] { serve(course, queues_[i], queues_[course.after(i)]); });
    }
  }

  ~MoodycamelChain() override {
    for (Queue& queue : queues_) queue.enqueue(nullptr);
  }

  void send(std::int64_t hops, Clock::time_point sentAt) override {
    queues_.front().enqueue(entrance_, newEvent(Allocation::Pooled, hops, sentAt));
  }

 private:
  static void serve(Course& course, Queue& own, Queue& next) {
    moodycamel::ConsumerToken consumer(own);
    const moodycamel::ProducerToken producer(next);
    std::vector<EventPtr> batch(1024);
    while (true) {
      const std::span events(batch.data(), own.wait_dequeue_bulk(consumer, batch.begin(), batch.size()));
      bool onward = false;
      for (EventPtr& event : events) {
        if (!event) return;
        onward = course.visit(event);
        if (!onward) event.reset();
      }
      if (onward) next.enqueue_bulk(producer, std::make_move_iterator(events.begin()), events.size());
    }
  }

  std::deque<Queue> queues_;
  moodycamel::ProducerToken entrance_;
  std::vector<std::jthread> threads_;
};

const Contestant<MoodycamelChain> kMoodycamel("moodycamel");

}  // namespace
}  // namespace bench
