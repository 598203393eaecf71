// A thread for each actor, with messages by value, on either of two queues.
#include <concurrentqueue/blockingconcurrentqueue.h>

#include <deque>
#include <thread>

#include "Actors.h"
#include "SwapQueue.h"

namespace bench {
namespace {

/// With no spinning, which only takes the CPU from other actors when threads outnumber cores.
class MoodycamelQueue {
 public:
  void push(Message&& message) { queue_.enqueue(message); }

  void takeAll(std::vector<Message>& batch) { queue_.wait_dequeue_bulk(std::back_inserter(batch), 1024); }

 private:
  struct Traits : moodycamel::ConcurrentQueueDefaultTraits {
    static const int MAX_SEMA_SPINS = 0;
  };
  moodycamel::BlockingConcurrentQueue<Message, Traits> queue_;
};

template <class Queue>
class ThreadActors final : public ActorSystem {
 public:
  ~ThreadActors() override {
    for (Box& box : boxes_) box.queue.push({.kind = kLast});
    for (int running = running_; running > 0; running = running_) std::this_thread::yield();
  }

  void send(Address to, Message message) override { static_cast<Box*>(to)->queue.push(Message(message)); }
  void retire(Address self) override { send(self, {.kind = kLast}); }

 private:
  static constexpr std::int32_t kLast = -1;

  struct Box {
    std::unique_ptr<Actor> actor;
    Queue queue;
  };

  Address adopt(std::unique_ptr<Actor> actor) override {
    Box& box = boxes_.emplace_back();
    box.actor = std::move(actor);
    ++running_;
    std::thread([this, &box] {
      serve(box);
      --running_;
    }).detach();
    return &box;
  }

  static void serve(Box& box) {
    for (std::vector<Message> batch;; batch.clear()) {
      box.queue.takeAll(batch);
      for (const Message& message : batch) {
        if (message.kind == kLast) return;
        box.actor->receive(message);
      }
    }
  }

  std::deque<Box> boxes_;
  std::atomic<int> running_{0};
};

const SystemEntry<ThreadActors<SwapQueue<Message>>> kThreads("threads");
const SystemEntry<ThreadActors<MoodycamelQueue>> kMoodycamel("moodycamel");

}  // namespace
}  // namespace bench
