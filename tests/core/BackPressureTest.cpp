#include <random>

#include "support/Testing.h"

namespace test {
namespace {

/// Settings that between them cover both thread managers, pools of any size and every model.
const std::vector<Strings> kEachModel{
    {"global.TPPTM.numCpus=1"},
    {"global.TPPTM.numCpus=2"},
    {"global.TPPTM.numCpus=16"},
    {"global.defaultThreadManager=TPSTM"},
    {"global.threadPool.allocation=onDemand", "global.threadPool.maxThreads=3"},
    {"global.threadPool.allocation=delayed", "global.threadPool.maxThreads=3"},
    {"global.threadPool.sizeController.enable=true", "global.threadPool.maxThreads=3",
     "global.batchController.enable=true"}};

class BackPressureInModel : public ::testing::TestWithParam<Strings> {
 protected:
  void start(Strings settings) {
    settings.insert(settings.end(), GetParam().begin(), GetParam().end());
    sandstorm.emplace(log.config(settings));
  }
  StagePtr stage(HandlerPtr handler, const Strings& settings = {}) {
    return sandstorm->getManager().createStage("s", std::move(handler), settings);
  }

  CapturedLog log;
  std::optional<Sandstorm> sandstorm;
};
INSTANTIATE_TEST_SUITE_P(, BackPressureInModel, ::testing::ValuesIn(kEachModel));

TEST_P(BackPressureInModel, SelfFeedingSourceThroughADiamondStaysBounded) {
  constexpr int kEvents = 600;
  Occupancy inFlight;
  std::atomic<int> made{0};
  std::atomic<int> arrived{0};
  start({"global.queueCapacity=8"});
  const SinkPtr slow = stage(onEvent([&](const EventPtr&) {
                         std::this_thread::sleep_for(50us);
                         inFlight.leave();
                         ++arrived;
                       }))->getSink();
  const std::array sides{stage(forwardTo(slow))->getSink(), stage(forwardTo(slow))->getSink()};
  SinkPtr source;
  source = stage(onEvent([&](EventPtr event) {
             for (const SinkPtr& side : sides) {
               inFlight.enter();
               side->enqueue(number(0));
             }
             if (++made < kEvents) source->enqueue(std::move(event));
           }))->getSink();
  source->enqueue(number(0));
  await([&] { return arrived == 2 * kEvents; });
  EXPECT_EQ(sandstorm->stop(), 0);
  EXPECT_LT(inFlight.most(), 100);
}

/// Each event goes on along random edges, for a few hops. Handlers sleep, wait for room, and destroy other
/// stages.
TEST_P(BackPressureInModel, RandomGraphsNeverDeadlockAndAccountForEveryEvent) {
  for (unsigned seed = 1; seed <= 12; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    std::mt19937 random(seed);
    const std::size_t count = 2 + random() % 7;
    std::vector<StagePtr> stages(count);
    std::atomic<int> unfinished{0};
    std::atomic<unsigned> calls{0};
    const auto send = [&](std::size_t to, int hops, bool waits) {
      ++unfinished;
      const SinkPtr sink = stages[to]->getSink();
      if (!(waits ? sink->blocking_enqueue(number(hops), -1) : sink->enqueue_lossy(number(hops))))
        --unfinished;
    };

    start({});
    for (StagePtr& each : stages) {
      std::vector<std::size_t> edges(1 + random() % 2);
      for (std::size_t& to : edges) to = random() % count;
      const bool waits = random() % 2 == 0;
      const bool sleeps = random() % 4 == 0;
      const std::size_t victim = random() % count;
      const unsigned victimEvery = seed % 2 == 0 ? 100 + random() % 200 : UINT32_MAX;
      const auto action = [&, edges, waits, sleeps, victim, victimEvery](const EventPtr& event) {
        if (sleeps) std::this_thread::sleep_for(20us);
        if (++calls % victimEvery == 0) stages[victim]->destroy();
        for (const std::size_t to : edges) {
          if (valueOf(event) > 0) send(to, valueOf(event) - 1, waits);
        }
        --unfinished;
      };
      const std::string limit = random() % 4 == 0 ? "queueThreshold=" : "queueCapacity=";
      each = stage(onEvent(action), {limit + std::to_string(1 + random() % 6),
                                     "threadPool.initialThreads=" + std::to_string(1 + random() % 2)});
    }
    for (int i = 0; i < 40; ++i) send(random() % count, 5, i % 2 == 0);
    await([&] { return unfinished == 0; }, "the end of seed " + std::to_string(seed));
    EXPECT_EQ(sandstorm->stop(), 0);
    for (const StagePtr& each : stages) EXPECT_EQ(countsOf(each).accepted, countsOf(each).handled);
    sandstorm.reset();
  }
  EXPECT_THAT(log.text(), Not(HasSubstr("has taken no event")));  // no circle was left for the clock to break
}

using BackPressureUnder = UnderEachManager;
RUN_UNDER_EACH_MANAGER(BackPressureUnder);

TEST_P(BackPressureUnder, CallThatSendsFarPastTheCapacityIsItsStagesLast) {
  constexpr int kEach = 5000;
  Gate gate;
  std::atomic<int> calls{0};
  Sandstorm sandstorm(config());
  const StagePtr receiver =
      sandstorm.getManager().createStage("receiver", onEvent([&](const EventPtr&) { gate.pass(); }),
                                         {"queueCapacity=10", "batchController.maxBatch=1"});
  const StagePtr sender = sandstorm.getManager().createStage("sender", onEvent([&](const EventPtr& event) {
                                                               ++calls;
                                                               for (int i = 0; i < kEach; ++i)
                                                                 receiver->getSink()->enqueue(event);
                                                             }));
  for (int i = 0; i < 2; ++i) sender->getSink()->enqueue(number(i));
  await([&] { return countsOf(sender).handled == 1; });
  EXPECT_EQ(calls, 1);
  gate.open();
  EXPECT_EQ(sandstorm.stop(), 0);
  EXPECT_EQ(countsOf(receiver).handled, 2U * kEach);
}

TEST_P(BackPressureUnder, PausedStageGetsNotEvenTheRestOfItsBatch) {
  Gate gate;
  Sandstorm sandstorm(config());
  const auto waitOnZero = onEvent([&](const EventPtr& event) {
    if (valueOf(event) == 0) gate.pass();
  });
  const StagePtr last = sandstorm.getManager().createStage("last", waitOnZero, {"queueCapacity=10"});
  const StagePtr first = sandstorm.getManager().createStage("first", onEvent([&](EventPtr event) {
                                                              if (valueOf(event) > 0)
                                                                last->getSink()->enqueue(std::move(event));
                                                            }));
  for (int i = 0; i < 5000; ++i)
    first->getSink()->enqueue(number(-1));  // cheap ones, so that its batches are large
  last->getSink()->enqueue(number(0));
  gate.awaitArrivals(1);
  await([&] { return countsOf(first).handled == 5000; });
  std::vector<EventPtr> events(500, number(1));
  first->getSink()->enqueue_many(events);
  await([&] { return countsOf(first).handled >= 5011; });
  EXPECT_EQ(last->getSink()->size(), 11);
  EXPECT_EQ(first->getSink()->size(), 489);
  gate.open();
  EXPECT_EQ(sandstorm.stop(), 0);
}

/// The most events that a stage with that `limit` holds, if it is paused at each event and kept full.
int longestBacklogWhilePausing(const SandstormConfig& config, const std::string& limit) {
  Sandstorm sandstorm(config);
  const auto slow = onEvent([](const EventPtr&) { std::this_thread::sleep_for(1ms); });
  const SinkPtr last = sandstorm.getManager().createStage("last", slow, {"queueCapacity=1"})->getSink();
  std::atomic<int> calls{0};
  int held = 1;  // in its queue or its turn
  int longest = 0;
  SinkPtr first;
  const auto refillAndSend = onEvent([&](EventPtr event) {
    if (++calls > 200) return;
    while (RoomWaiter::hasRoom(*first) && first->enqueue_lossy(number(0))) ++held;
    longest = std::max(longest, held--);
    last->enqueue(std::move(event));
  });
  first = sandstorm.getManager().createStage("first", refillAndSend, {limit})->getSink();
  first->enqueue(number(0));
  await([&] { return calls > 200; });
  EXPECT_EQ(sandstorm.stop(), 0);
  return longest;
}

TEST_P(BackPressureUnder, EventsThatAPausedStagePutsBackNeverTakeItPastTwiceItsLimit) {
  EXPECT_LE(longestBacklogWhilePausing(config(), "queueThreshold=4"), 8);
  EXPECT_LE(longestBacklogWhilePausing(config(), "queueCapacity=4"), 8);
}

TEST_P(BackPressureUnder, ReceiverThatWaitsForItsSenderToFinishStillDoes) {
  Gate senderDone;
  Sandstorm sandstorm(config());
  const StagePtr last =
      sandstorm.getManager().createStage("last", onEvent([&](const EventPtr&) { senderDone.pass(); }),
                                         {"queueCapacity=20", "batchController.maxBatch=1"});
  const StagePtr first = sandstorm.getManager().createStage("first", onEvent([&](const EventPtr& event) {
                                                              last->getSink()->enqueue(event);
                                                              if (valueOf(event) == 29) senderDone.open();
                                                            }));
  for (EventPtr& event : numbers(30)) first->getSink()->enqueue(std::move(event));
  await([&] { return countsOf(last).handled == 30; });
  EXPECT_TRUE(mentions(log.text(), {"stage last has taken no event", "stage first waits"}));
}

TEST_P(BackPressureUnder, TurnEndsByTheClockWhenEventsTurnSlow) {
  Sandstorm sandstorm(config());
  std::atomic<int> slowOnes{0};
  std::atomic<bool> seen{false};
  SinkPtr sink;
  sink = sandstorm.getManager()
             .createStage("s", onEvent([&](const EventPtr& event) {
                            if (valueOf(event) < 0 || seen) return;
                            std::this_thread::sleep_for(5ms);
                            ++slowOnes;
                            seen = sink->size() > 250;
                          }))
             ->getSink();
  for (int i = 0; i < 20'000; ++i) sink->blocking_enqueue(number(-1), -1);
  await([&] { return sink->size() == 0; });
  std::vector<EventPtr> events = numbers(500);
  sink->enqueue_many(events);
  EXPECT_EQ(sandstorm.stop(), 0);
  EXPECT_TRUE(seen) << slowOnes << " slow events were in one turn, and not in size()";
}

}  // namespace
}  // namespace test
