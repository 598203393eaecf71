#include <sys/syscall.h>
#include <unistd.h>

#include <list>

#include "support/Testing.h"

namespace test {
namespace {

/// A thread in blocking_enqueue. The constructor returns once it is asleep.
class BlockedThread {
 public:
  BlockedThread(const SinkPtr& sink, EventPtr event)
      : thread_([this, sink, event = std::move(event)] {
          id_ = gettid();
          admitted = sink->blocking_enqueue(event, -1);
          done = true;
        }) {
    // A system call's number comes first in that file.
    await([this] {
      return done || (id_ != 0 && readFile("/proc/self/task/" + std::to_string(id_) + "/syscall")
                                      .starts_with(std::to_string(SYS_futex) + " "));
    });
  }

  std::atomic<bool> admitted{false};
  std::atomic<bool> done{false};

 private:
  std::atomic<pid_t> id_{0};
  std::jthread thread_;
};

class BlockingEnqueue : public UnderEachManager {
 protected:
  StagePtr stage(HandlerPtr handler, const Strings& settings = {}) {
    return sandstorm.getManager().createStage("s", std::move(handler), settings);
  }

  /// One that holds its first event until the gate opens.
  SinkPtr gatedStage(const Strings& settings) {
    SinkPtr sink = stage(onEvent([this](EventPtr event) {
                           valueOf(event) < 0 ? gate.pass() : out->enqueue(std::move(event));
                         }),
                         settings)
                       ->getSink();
    sink->enqueue(number(-1));
    gate.awaitArrivals(1);
    return sink;
  }

  void TearDown() override { gate.open(); }

  Gate gate;
  const std::shared_ptr<FiniteQueue> out = std::make_shared<FiniteQueue>();
  Sandstorm sandstorm{config({"global.TPPTM.maxThreads=4"})};
};
RUN_UNDER_EACH_MANAGER(BlockingEnqueue);

TEST_P(BlockingEnqueue, ThreadsAreServedInOrder) {
  const SinkPtr sink = gatedStage({"queueThreshold=4"});
  std::list<BlockedThread> threads;
  for (int i = 0; i < 16; ++i) threads.emplace_back(sink, number(i));
  gate.open();
  EXPECT_EQ(valuesOf(receive(*out, 16)), upTo(16));
}

TEST_P(BlockingEnqueue, ThreadThatAPredicateNeverAdmitsHoldsUpNoOther) {
  struct OnlyFrom final : EnqueuePredicateIF {
    bool accept(const QueueElementIF& event) override { return event_cast<Number>(event)->value >= least; }
    std::atomic<int> least{9};
  };
  const auto predicate = std::make_shared<OnlyFrom>();
  out->setEnqueuePredicate(predicate);
  const BlockedThread hopeless(out, number(0));
  const BlockedThread hopeful(out, number(1));
  predicate->least = 1;
  EXPECT_THAT(valuesOf(receive(*out, 1)), ElementsAre(1));
  out->close();
}

TEST_P(BlockingEnqueue, OwnThreadWaitsAtTheCapacityAndIsNeverRefused) {
  const SinkPtr sink = gatedStage({"queueCapacity=2"});
  for (int i = 0; i < 3; ++i) sink->enqueue(number(i));
  EXPECT_TRUE(sink->blocking_enqueue(number(3), 1));
  const BlockedThread waiting(sink, number(4));
  EXPECT_FALSE(waiting.done);
  gate.open();
  EXPECT_EQ(valuesOf(receive(*out, 5)), upTo(5));
}

TEST_P(BlockingEnqueue, HandlerThatSendsWithoutEndInOneCallStaysBounded) {
  Occupancy inFlight;
  const StagePtr last = stage(onEvent([&](const EventPtr&) { inFlight.leave(); }), {"queueCapacity=10"});
  stage(onEvent([&](const EventPtr&) {
    for (int i = 0; i < 2000; ++i) {
      inFlight.enter();
      last->getSink()->blocking_enqueue(number(i), -1);
    }
  }))
      ->getSink()
      ->enqueue(number(0));
  await([&] { return countsOf(last).handled == 2000; });
  EXPECT_LT(inFlight.most(), 30);
}

TEST_P(BlockingEnqueue, MoreWaitingStagesThanThePoolHasThreadsDoNotStarveTheirReceiver) {
  const StagePtr store =
      stage(onEvent([](const EventPtr&) { std::this_thread::sleep_for(100us); }), {"queueThreshold=2"});
  std::vector<SinkPtr> clients(40);
  for (SinkPtr& client : clients)
    client = stage(onEvent([&](EventPtr event) {
               store->getSink()->blocking_enqueue(std::move(event), -1);
             }))->getSink();
  for (int i = 0; i < 120; ++i) clients[i % 40]->enqueue(number(i));
  await([&] { return countsOf(store).handled == 120; });
  EXPECT_EQ(sandstorm.stop(), 0);
}

TEST_P(BlockingEnqueue, InitMayOverfillAStageThatStartsLaterEvenThroughAnother) {
  for (const char* first : {"Later", "Earlier"}) {
    SandstormConfig settings = config();
    SinkPtr later;
    const auto find = [](ConfigDataIF& data, const char* name) {
      return data.getManager().getStage(name)->getSink();
    };
    addScriptedStage(settings, "Earlier",
                     {.init = [&](ConfigDataIF& data) { later = find(data, "Later"); },
                      .event = [&](EventPtr event) { later->blocking_enqueue(std::move(event), -1); }});
    addScriptedStage(settings, "Seeder", {.init = [&](ConfigDataIF& data) {
                       for (EventPtr& event : numbers(50))
                         find(data, first)->blocking_enqueue(std::move(event), -1);
                     }});
    addScriptedStage(settings, "Later", {.event = [&](EventPtr event) { out->enqueue(std::move(event)); }});
    settings.putInt("stages.Earlier.queueThreshold", 3);
    settings.putInt("stages.Later.queueThreshold", 3);
    const Sandstorm started(settings);
    EXPECT_EQ(valuesOf(receive(*out, 50)), upTo(50));
  }
  EXPECT_THAT(log.text(), HasSubstr("would wait for ever"));
}

TEST_P(BlockingEnqueue, AbortedKeyWakesASenderOfASealedQueue) {
  Sandstorm stopping(config({"global.shutdownTimeout=2000"}));
  const SinkPtr full =
      stopping.getManager().createStage("full", forwardTo(out), {"queueThreshold=1"})->getSink();
  EnqueueKey key = full->enqueue_prepare(number(0));
  stopping.getManager()
      .createStage("sender", onEvent([&](EventPtr event) { full->blocking_enqueue(std::move(event), -1); }))
      ->getSink()
      ->enqueue(number(1));
  stopping.getManager().shutdown();
  await([&] { return full->isClosed(); });  // to this thread
  std::this_thread::sleep_for(50ms);        // the seal has woken the sender, which has to be waiting again
  full->enqueue_abort(std::move(key));
  EXPECT_EQ(stopping.wait(), 0);
  EXPECT_THAT(valuesOf(out->dequeue_all()), ElementsAre(1));
}

TEST(AbortedKey, RefundsThePredicateThatAdmittedIt) {
  const auto queue = std::make_shared<FiniteQueue>();
  const auto earlier = std::make_shared<RateLimitingPredicate>(queue, 0, 5);
  const auto later = std::make_shared<RateLimitingPredicate>(queue, 0, 5);
  queue->setEnqueuePredicate(earlier);
  EnqueueKey key = queue->enqueue_prepare(number(0));
  queue->setEnqueuePredicate(later);
  queue->enqueue(number(1));
  queue->enqueue_abort(std::move(key));
  EXPECT_EQ(earlier->getBucketSize(), 5);
  EXPECT_EQ(later->getBucketSize(), 4);
}

TEST_P(BlockingEnqueue, ThreadLeavesASourceThePlaceThatItWasWokenFor) {
  const SinkPtr sink = gatedStage({"queueThreshold=2"});
  const auto source = sandstorm.getManager().getStage("s")->getWrapper()->getSource();
  for (EventPtr& event : numbers(2)) sink->enqueue(std::move(event));
  RoomWaiter waiter(sink, [] {});
  waiter.awaitAdmission();
  const BlockedThread later(sink, number(3));
  source->dequeue();
  EXPECT_TRUE(waiter.isDue());
  EXPECT_TRUE(sink->enqueue_lossy(number(2)));
  waiter.leave();
  gate.open();
  EXPECT_THAT(valuesOf(receive(*out, 3)), ElementsAre(1, 2, 3));
}

TEST_P(BlockingEnqueue, NeitherAStageNorTheTimerThreadWaitsAtACapacity) {
  const SinkPtr sink = gatedStage({"queueCapacity=1"});
  sink->enqueue(number(0));
  const BlockedThread waiting(sink, number(3));
  ssTimer timer;
  const auto send = [&](EventPtr event) { sink->blocking_enqueue(std::move(event), -1); };
  stage(onEvent([&](EventPtr event) {
    send(std::move(event));
    timer.registerEvent(0, number(2), makeSink(send));
  }))
      ->getSink()
      ->enqueue(number(1));
  await([&] { return sink->size() == 3; });
  EXPECT_EQ(log.text(), "");  // no stall has let them through
  gate.open();
  EXPECT_EQ(valuesOf(receive(*out, 4)), upTo(4));
  sandstorm.stop();
}

}  // namespace
}  // namespace test
