#include <sandstorm/core/base/Threads.h>
#include <sandstorm/core/stage/CostModel.h>
#include <sandstorm/core/stage/HandlerTraits.h>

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

/// Two chains of events, each of which computes for `work`, until two calls have been seen to run at once.
void awaitOverlap(const Sandstorm& sandstorm, std::chrono::nanoseconds work) {
  const auto inside = std::make_shared<Occupancy>();
  for (const std::string chain : {"a", "b"}) {
    for (const auto& [name, next] :
         {std::pair{chain + "1", chain + "2"}, std::pair{chain + "2", chain + "1"}}) {
      ManagerIF& manager = sandstorm.getManager();
      manager.createStage(name, onEvent([&manager, inside, work, next = next](EventPtr event) {
                            inside->enter();
                            spinFor(work);
                            inside->leave();
                            if (inside->most() < 2)
                              manager.getStage(next)->getSink()->enqueue(std::move(event));
                          }));
    }
  }
  // From one handler, so that both begin on one worker.
  sandstorm.getManager()
      .createStage("start", onEvent([&](const EventPtr& /*event*/) {
                     for (const char* name : {"a1", "b1"})
                       sandstorm.getManager().getStage(name)->getSink()->enqueue(number(0));
                   }))
      ->getSink()
      ->enqueue(number(0));
  await([&] { return inside->most() == 2; }, "two chains to run at once");
}

TEST(SharedPool, IndependentChainsRunAtOnce) {
  for (const std::chrono::nanoseconds work : {0us, 2us, 200us})
    awaitOverlap(Sandstorm(SandstormConfig(Strings{"global.TPPTM.numCpus=2"})), work);
}

TEST(SharedPool, HundredsOfBlockedStagesLeaveAnotherItsTurn) {
  constexpr int kBlocked = 300;
  Gate gate;
  const auto out = std::make_shared<FiniteQueue>();
  Sandstorm sandstorm(SandstormConfig(Strings{"global.TPPTM.numCpus=2"}));
  for (int i = 0; i < kBlocked; ++i)
    sandstorm.getManager()
        .createStage("s", onEvent([&](const EventPtr&) { gate.pass(); }))
        ->getSink()
        ->enqueue(number(i));
  sandstorm.getManager().createStage("other", forwardTo(out))->getSink()->enqueue(number(7));
  EXPECT_EQ(valueOf(out->blocking_dequeue(kPatienceMillis)), 7);
  gate.awaitArrivals(kBlocked);
  gate.open();
  EXPECT_EQ(sandstorm.stop(), 0);
}

TEST(SharedPool, SpinningWorkerIsNeverWokenAndStillStops) {
  const auto out = std::make_shared<FiniteQueue>();
  Sandstorm sandstorm(
      SandstormConfig(Strings{"global.TPPTM.numCpus=1", "global.TPPTM.spinMicros=2000000000"}));
  const auto sleepsSoFar = [&](const EventPtr&) {
    out->enqueue(number(static_cast<int>(ThreadUsage::now().sleeps)));
  };
  const SinkPtr sink = sandstorm.getManager().createStage("s", onEvent(sleepsSoFar))->getSink();
  std::vector<int> sleeps;
  for (int i = 0; i < 100; ++i) {
    sink->enqueue(number(i));
    await([&] { return out->size() > 0; });
    sleeps.push_back(valueOf(out->dequeue()));
    std::this_thread::sleep_for(200us);
  }
  EXPECT_LT(sleeps.back() - sleeps.front(), 50) << "a lock may put it to sleep now and then";
  EXPECT_EQ(sandstorm.stop(), 0);
}

TEST(CostModel, LongCallsKeepTheirOutputOnlyIfTheyHaveAllSentLast) {
  CostModel cost(false);
  cost.record(100, 500us);
  EXPECT_EQ(cost.kindOfLongTurn(false), LongTurn::OfShortCalls);
  EXPECT_EQ(cost.kindOfLongTurn(true), LongTurn::SendsEarly);
  cost.record(1, 1ms);
  cost.recordTimeAfterSending(1us);
  EXPECT_EQ(cost.kindOfLongTurn(false), LongTurn::SendsLast);
  cost.recordTimeAfterSending(900us);
  cost.recordTimeAfterSending(1us);
  EXPECT_EQ(cost.kindOfLongTurn(false), LongTurn::SendsEarly);
}

TEST(CostModel, SamplesTheUsageOfSteadyComputationAndReadsThatOfAnyOtherLongTurn) {
  CostModel cost(false);
  const auto readingsIn = [&](int turns, std::chrono::microseconds length, long sleeps) {
    int readings = 0;
    for (; turns > 0; --turns) {
      const bool reads = cost.wantsUsage();
      cost.record(1, length);
      if (reads) cost.recordUsage(length, sleeps > 0 ? 0us : length, sleeps);
      readings += reads ? 1 : 0;
    }
    return readings;
  };
  EXPECT_EQ(readingsIn(65, 200us, 0), 5);
  EXPECT_EQ(readingsIn(10, 5ms, 1), 9);
  EXPECT_TRUE(cost.blocks());
  EXPECT_EQ(readingsIn(10, 5ms, 0), 10);
  EXPECT_EQ(readingsIn(20, 200us, 1), 20);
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
