#include "RequestFixture.h"

namespace test {
namespace {

const Strings kPathTarget{"rtController.enable=true", "rtController.scope=path",
                          "rtController.targetResponseTime=100"};

TEST_F(Requests, MoreThanMaxInFlightWaitInTheQueueUntilEveryBranchHasFinished) {
  const Witness& door = add("Door", {"maxInFlight=2"}, [&](const EventPtr& event) {
    after(10ms, "Last")(event);
    after(30ms, "Last")(event);
  });
  add("Last");
  sendNumbers("Door", 5);
  harness.advance(29ms);
  EXPECT_THAT(door.values(), ElementsAre(0, 1));
  EXPECT_EQ(sink("Door")->size(), 3);
  harness.advance(1ms);
  EXPECT_THAT(door.values(), ElementsAre(0, 1, 2, 3));
  harness.advance(1s);
  EXPECT_EQ(door.values(), upTo(5));
}

TEST_F(Requests, ReplyPassesTheFullQueueThatWaitsForIt) {
  const Witness& caller = add("Caller", {"maxInFlight=1", "queueThreshold=3"}, [&](EventPtr event) {
    if (valueOf(event) < 100) to("Service")(std::move(event));
  });
  add("Service", {}, [&](const EventPtr& event) {
    EXPECT_TRUE(sink("Caller")->enqueue_lossy(number(100 + valueOf(event))));
  });
  sendNumbers("Caller", 3);
  harness.step();
  harness.send("Caller", number(3));
  EXPECT_FALSE(sink("Caller")->enqueue_lossy(number(4)));
  harness.runUntilIdle();
  EXPECT_THAT(caller.values(), ElementsAre(0, 100, 1, 101, 2, 102, 3, 103));
}

TEST_F(Requests, DownstreamThatHangsPausesTheSendersAndIsNotPausedItself) {
  const Witness& source = add("Source", {}, to("Caller"));
  const Witness& caller = add("Caller", {"maxInFlight=2", "queueCapacity=4"}, [&](const EventPtr& event) {
    if (valueOf(event) >= 0) after(500ms, "Service")(event);
  });
  add("Service", {}, [&](const EventPtr&) { sink("Caller")->enqueue(number(-1)); });
  sendNumbers("Source", 20);
  harness.advance(400ms);
  EXPECT_LE(source.handled.size(), 7U);
  harness.advance(4600ms);
  EXPECT_EQ(caller.handled.size(), 40U);
}

TEST_F(Requests, PlaceComesBackHoweverItsRequestEnds) {
  std::vector<ssTimer::Handle> timers;
  const Witness& door = add("Door", {"maxInFlight=1"}, [&](const EventPtr& event) {
    if (valueOf(event) == 0) throw std::runtime_error("no");
    if (valueOf(event) == 1) sink("Full")->enqueue_lossy(event);
    if (valueOf(event) == 2) sendWithin(0ms, "Last", 0);
    if (valueOf(event) == 3) timers.push_back(timer.registerEvent(1h, event, sink("Last")));
  });
  add("Full", {"queueThreshold=0"});
  add("Last");
  EventPtr aborted = number(9);
  sink("Door")->enqueue_abort(sink("Door")->enqueue_prepare({&aborted, 1}));
  sendNumbers("Door", 5);
  EXPECT_THROW(harness.runUntilIdle(), std::runtime_error);
  harness.runUntilIdle();
  EXPECT_EQ(door.values(), upTo(4));
  timer.cancelEvent(timers.at(0));
  harness.runUntilIdle();
  EXPECT_EQ(door.values(), upTo(5));
}

TEST_F(Requests, EventsThatWaitForAPlaceExpireOnTime) {
  const Witness& door = add("Door", {"maxInFlight=1", "deadline=50"}, after(1h, "Door"));
  sendNumbers("Door", 3);
  harness.advance(20ms);
  harness.send("Door", number(3));
  harness.advance(30ms);
  EXPECT_EQ(door.expired.size(), 2U);
  harness.advance(20ms);
  EXPECT_EQ(door.expired.size(), 3U);
  EXPECT_EQ(sink("Door")->size(), 0);
  expectCleanStop();
}

TEST_F(Requests, EventExpiresOnTimeBehindOneThatNeverDoes) {
  const Witness& door = add("Door", {"maxInFlight=1"}, after(1h, "Door"));
  sendNumbers("Door", 2);
  sendWithin(30ms, "Door", 2);
  sendWithin(10ms, "Door", 3);
  harness.advance(10ms);
  EXPECT_EQ(door.expired.size(), 1U);
  harness.advance(20ms);
  EXPECT_EQ(door.expired.size(), 2U);
}

TEST_F(Requests, HeartbeatAndPreparedRepliesPassAPredicateThatTheBacklogHasClosed) {
  std::vector<RequestContext> unfinished;
  SinkPtr self;
  const auto script = [&](EventPtr event) {
    if (valueOf(event) >= 0) return unfinished.push_back(RequestContext::current());
    if (valueOf(event) == -2) return;
    timer.registerEvent(10ms, std::move(event), self);
    for (const RequestContext& context : std::exchange(unfinished, {})) {
      const RequestScope scope(context);
      EventPtr reply = number(-2);
      self->enqueue_commit(self->enqueue_prepare({&reply, 1}));
    }
  };
  harness.add("Batcher",
              handler({.init =
                           [&](ConfigDataIF& config) {
                             self = config.getStage()->getSink();
                             self->setEnqueuePredicate(std::make_shared<QueueThresholdPredicate>(self, 3));
                             timer.registerEvent(10ms, number(-1), self);
                           },
                       .event = script}),
              {"maxInFlight=1"});
  harness.send("Batcher", number(0));
  harness.runUntilIdle();
  sendNumbers("Batcher", 3);
  harness.advance(40ms);
  EXPECT_EQ(harness.counts("Batcher").handled, 12U);
  expectCleanStop();
}

TEST_F(Requests, StopHandlesWhatWaitsForAPlaceThatNeverComesFree) {
  std::vector<RequestContext> kept;
  const Witness& door =
      add("Door", {"maxInFlight=1"}, [&](const EventPtr&) { kept.push_back(RequestContext::current()); });
  sendNumbers("Door", 4);
  harness.runUntilIdle();
  expectCleanStop();
  EXPECT_EQ(door.values(), upTo(4));
}

TEST_F(Requests, PathTargetAtTheDoorHoldsWhenTheLastStageIsOverloaded) {
  add("Door", kPathTarget, to("Middle"));
  add("Middle", kPathTarget, to("Slow"));  // it would throw if it refused
  add("Slow", {"maxInFlight=1"}, after(2ms, "Last"));
  std::vector<std::chrono::nanoseconds> latencies;
  add("Last", {},
      [&](const EventPtr& event) { latencies.push_back(event_cast<TimeStampedEvent>(event)->age()); });
  struct Stamped final : TimeStampedEvent {};
  const auto offerFor = [&](std::chrono::milliseconds span) {
    latencies.clear();
    for (auto left = span / 500us; left > 0; --left) {
      sink("Door")->enqueue_lossy(makeEvent<Stamped>());
      harness.advance(500us);
    }
  };
  offerFor(1s);
  offerFor(1s);
  EXPECT_GE(latencies.size(), 495U);
  EXPECT_LE(std::ranges::max(latencies), 100ms);
  EXPECT_GT(harness.manager().getStage("Door")->getWrapper()->getStats()->get90thRT(), 50);
  EXPECT_EQ(harness.stop(), 0);
  EXPECT_EQ(harness.counts("Last").handled, harness.counts("Door").accepted);
}

class RequestStress : public UnderEachManager {};
RUN_UNDER_EACH_MANAGER(RequestStress);

TEST_P(RequestStress, EveryEventIsHandledOrExpiredAndTheLimitHolds) {
  constexpr int kEach = 1500;
  constexpr int kLimit = 8;
  struct Job final : QueueElementIF {
    explicit Job(Occupancy& given) : inside(given) { inside.enter(); }
    ~Job() override { inside.leave(); }
    Occupancy& inside;
  };
  for (Strings settings : kEachPool) {
    settings.emplace_back("global.trace.sampleRate=0.1");
    Occupancy inside;
    ssTimer timer;
    Sandstorm sandstorm(config(settings));
    ManagerIF& manager = sandstorm.getManager();
    std::atomic<SinkIF*> back{nullptr};
    const StagePtr batch = manager.createStage(
        "Batch", handler({.batch = [&](EventBatch events) { back.load()->enqueue_many(events); }}));
    const auto work = [&](const EventPtr& event) {
      if (event_cast<Job>(event) != nullptr) return;
      const auto job = makeEvent<Job>(inside);
      const DeadlineScope scope(valueOf(event) % 3 == 0 ? 50us : 1h);
      batch->getSink()->enqueue(job);
      if (valueOf(event) % 5 == 0) timer.registerEvent(10us, job, batch->getSink());
    };
    const StagePtr caller = manager.createStage(
        "Caller", onEvent(work), {"maxInFlight=8", "queueCapacity=32", "threadPool.initialThreads=3"});
    back = caller->getSink().get();
    Strings doorSettings = kPathTarget;
    doorSettings.emplace_back("deadline=20");
    const StagePtr door = manager.createStage("Door", forwardTo(caller->getSink()), doorSettings);

    std::vector<std::jthread> senders;
    for (const StagePtr& target : {door, door, caller}) {
      senders.emplace_back([target] {
        for (int i = 0; i < kEach; ++i)
          ASSERT_TRUE(target->getSink()->blocking_enqueue(number(i), kPatienceMillis));
      });
    }
    senders.clear();
    await([&] { return countsOf(door).finished() == 2 * kEach && caller->getSink()->size() == 0; });
    EXPECT_LE(inside.most(), kLimit);
    EXPECT_EQ(sandstorm.stop(), 0) << log.text();
    EXPECT_EQ(inside.now(), 0);
    for (const StagePtr& stage : {door, caller, batch})
      EXPECT_EQ(countsOf(stage).handled + countsOf(stage).expired, countsOf(stage).accepted);
  }
}

}  // namespace
}  // namespace test
