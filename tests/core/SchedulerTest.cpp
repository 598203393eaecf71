#include <sandstorm/core/stage/CostModel.h>
#include <sandstorm/core/stage/HandlerTraits.h>

#include <random>
#include <set>

#include "support/Testing.h"

namespace test {
namespace {

using Scheduling = UnderEachManager;
RUN_UNDER_EACH_MANAGER(Scheduling);

TEST_P(Scheduling, ChainOfHandlersThatEachWaitForTheNextCompletes) {
  constexpr int kLength = 24;
  std::array<Gate, kLength + 1> hasRun;
  const Sandstorm sandstorm(config({"global.TPPTM.numCpus=2"}));
  SinkPtr next;
  for (int i = kLength - 1; i >= 0; --i) {
    next = sandstorm.getManager()
               .createStage("link", onEvent([&hasRun, i, next](EventPtr event) {
                              if (next) {
                                next->enqueue(std::move(event));
                                hasRun.at(i + 1).pass();
                              }
                              hasRun.at(i).open();
                            }))
               ->getSink();
  }
  next->enqueue(number(0));
  hasRun[0].pass();
  EXPECT_EQ(log.text(), "");
}

TEST_P(Scheduling, EndlessPingPongStarvesNobody) {
  std::atomic<bool> over{false};
  const auto out = std::make_shared<FiniteQueue>();
  const Sandstorm sandstorm(config({"global.TPPTM.numCpus=1", "global.TPPTM.maxThreads=1"}));
  ManagerIF& manager = sandstorm.getManager();
  for (const auto& [name, peer] :
       {std::pair{"ping", "pong"}, std::pair{"pong", "ping"}, std::pair{"self", "self"}}) {
    manager.createStage(name, onEvent([&, peer = peer](EventPtr event) {
                          if (!over) manager.getStage(peer)->getSink()->enqueue(std::move(event));
                        }));
  }
  manager.getStage("ping")->getSink()->enqueue(number(0));
  manager.getStage("self")->getSink()->enqueue(number(0));
  const SinkPtr other = manager.createStage("other", forwardTo(out))->getSink();
  for (int i = 0; i < 20; ++i) {
    other->enqueue(number(i));
    EXPECT_EQ(valueOf(out->blocking_dequeue(kPatienceMillis)), i);
  }
  over = true;
}

TEST_P(Scheduling, LongComputationsOnEveryWorkerStarveNobody) {
  std::atomic<bool> over{false};
  std::atomic<int> computing{0};
  const Sandstorm sandstorm(config({"global.TPPTM.numCpus=2"}));
  for (int i = 0; i < 4; ++i) {
    sandstorm.getManager()
        .createStage("hog", onEvent([&](const EventPtr&) {
                       for (++computing; !over;) {
                       }
                     }))
        ->getSink()
        ->enqueue(number(0));
  }
  await([&] { return computing == 4; });
  sandstorm.getManager()
      .createStage("other", onEvent([&](const EventPtr&) { over = true; }))
      ->getSink()
      ->enqueue(number(0));
  EXPECT_NO_THROW(await([&] { return over.load(); }));
  over = true;
}

TEST_P(Scheduling, ExtraThreadsEndWhenIdleAndComeBack) {
  std::array<Gate, 2> gates;
  const Sandstorm sandstorm(
      config({"global.TPPTM.numCpus=1", "global.threadPool.sizeController.idleTimeThreshold=5"}));
  sandstorm.getManager().createStage("first", handler({}));
  const int before = threadCount();
  const SinkPtr sink =
      sandstorm.getManager()
          .createStage("s", onEvent([&](const EventPtr& event) { gates.at(valueOf(event)).pass(); }),
                       {"threadPool.initialThreads=6"})
          ->getSink();
  for (int round = 0; round < 2; ++round) {
    for (int i = 0; i < 6; ++i) sink->enqueue(number(round));
    gates.at(round).awaitArrivals(6);
    EXPECT_GE(threadCount(), before + 5);
    gates.at(round).open();
    await([&] { return threadCount() <= before + (GetParam() == "TPSTM" ? 1 : 0); }, "threads to end");
  }
}

// Events wander at random among stages of both managers and several limits, some of which sleep.
TEST(Scheduler, MixedGraphLosesNothingAndKeepsEveryLimit) {
  constexpr int kStages = 12;
  constexpr int kEvents = 400;
  std::array<SinkPtr, kStages> sinks;
  std::array<Occupancy, kStages> inside;
  std::atomic<int> finished{0};
  Sandstorm sandstorm(SandstormConfig(Strings{"global.TPPTM.numCpus=3"}));
  for (int i = 0; i < kStages; ++i) {
    const auto wander = [&, i](EventPtr event) {
      inside.at(i).enter();
      const int left = --event_cast<Number>(event)->value;
      const auto choice = std::minstd_rand(left * 7919 + i + 1)() / 16;
      if (choice % 199 == 0) std::this_thread::sleep_for(300us);
      inside.at(i).leave();
      left > 0 ? sinks.at(choice % kStages)->enqueue(std::move(event)) : void(++finished);
    };
    sinks.at(i) = sandstorm.getManager()
                      .createStage("s", onEvent(wander),
                                   {i % 4 == 0 ? "threadManager=TPSTM" : "threadManager=TPPTM",
                                    "threadPool.initialThreads=" + std::to_string(1 + i % 3)})
                      ->getSink();
  }
  for (int i = 0; i < kEvents; ++i) sinks.at(i % kStages)->enqueue(number(i + 1));
  await([&] { return finished == kEvents; });
  EXPECT_EQ(sandstorm.stop(), 0);
  for (int i = 0; i < kStages; ++i) EXPECT_LE(inside.at(i).most(), 1 + i % 3);
}

TEST(SharedPool, ManyStagesNeedNoMoreThreadsThanOne) {
  const Sandstorm sandstorm;
  sandstorm.getManager().createStage("first", handler({}));
  const int threads = threadCount();
  for (int i = 0; i < 1000; ++i) sandstorm.getManager().createStage("s", handler({}));
  EXPECT_EQ(threadCount(), threads);
}

TEST(SharedPool, EnqueueNeverRunsAHandlerAndOneWorkerServesAll) {
  std::set<std::thread::id> threads;
  bool sending = false;
  int nested = 0;
  Sandstorm sandstorm(SandstormConfig(Strings{"global.TPPTM.numCpus=1", "global.TPPTM.maxThreads=1"}));
  SinkPtr next;
  for (int i = 0; i < 5; ++i) {
    next = sandstorm.getManager()
               .createStage("s", onEvent([&, next](EventPtr event) {
                              threads.insert(std::this_thread::get_id());
                              nested += std::exchange(sending, true) ? 1 : 0;
                              if (next) next->enqueue(std::move(event));
                              std::this_thread::sleep_for(3ms);
                              sending = false;
                            }))
               ->getSink();
  }
  for (int i = 0; i < 3; ++i) next->enqueue(number(i));
  sandstorm.stop();
  EXPECT_EQ(nested, 0);
  EXPECT_EQ(threads.size(), 1U);
}

TEST(CostModel, SizesTurnsByMeasuredCostAndTimesFewCheapOnes) {
  CostModel cost(false);
  EXPECT_EQ(cost.batchLimit(), 1U);
  EXPECT_TRUE(cost.wantsSample(cost.expected(1)));
  cost.record(10, 50us);
  EXPECT_EQ(cost.batchLimit(), 100U);
  int timed = 0;
  for (int turn = 0; turn < 1280; ++turn) {
    if (!cost.wantsSample(cost.expected(1))) {
      cost.countUntimed();
      continue;
    }
    ++timed;
    cost.record(1, 5us);
  }
  EXPECT_EQ(timed, 10);
  cost.record(1, 20ms);
  EXPECT_EQ(cost.batchLimit(), 1U);
  cost.recordUsage(20ms, 1ms, 0);
  EXPECT_FALSE(cost.blocks()) << "waiting for a CPU is not blocking";
  cost.recordUsage(20ms, 1ms, 1);
  EXPECT_TRUE(cost.blocks());
}

TEST(HandlerTraits, TellsWhetherHandleEventsIsOverridden) {
  struct Plain : SingleThreadedEventHandlerIF, virtual EventHandlerIF {
    void handleEvent(EventPtr /*event*/) override {}
  };
  struct Batched : Plain {
    void handleEvents(EventBatch /*events*/) override {}
  };
  EXPECT_FALSE(takesBatches(Plain()));
  EXPECT_FALSE(takesBatches(*handler({})));
  EXPECT_TRUE(takesBatches(Batched()));
}

}  // namespace
}  // namespace test
