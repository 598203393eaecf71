#include <random>

#include "RequestFixture.h"

namespace test {
namespace {

TEST_F(Requests, ExpiredEventGoesToHandleExpiredAndIsCounted) {
  add("Door", {"deadline=100"}, [&](EventPtr event) {
    const std::chrono::milliseconds delay(valueOf(event));
    after(delay, "Last")(std::move(event));
  });
  const Witness& last = add("Last", {"deadline=1000"});
  for (const int delay : {99, 100, 300}) harness.send("Door", number(delay));
  harness.advance(1s);
  EXPECT_THAT(last.values(), ElementsAre(99));
  EXPECT_EQ(last.expired.size(), 2U);
  const EventCounts counts = harness.counts("Last");
  EXPECT_EQ(counts.expired, 2U);
  EXPECT_EQ(counts.handled, 1U);
  EXPECT_EQ(counts.finished(), counts.accepted);
  expectCleanStop();
  EXPECT_THAT(harness.log(), HasSubstr("Last: 2 events expired in all"));
}

TEST_F(Requests, LaterStagesDeadlineCountsOnlyIfItIsSooner) {
  add("Door", {"deadline=100"}, after(30ms, "Middle"));
  add("Middle", {"deadline=80"}, to("Last"));
  const Witness& last = add("Last", {"deadline=20"});
  harness.send("Door", number(0));
  harness.advance(1s);
  EXPECT_EQ(last.handled.at(0).timeLeft, 20ms);
  EXPECT_THAT(last.expired, IsEmpty());
}

TEST_F(Requests, WhatHandleExpiredSendsIsHandledAndWhatItThrowsIsReported) {
  Witness& first = add("First");
  const Witness& fallback = add("Fallback");
  first.onExpired = [&](EventPtr event) {
    to("Fallback")(std::move(event));
    throw std::runtime_error("oops");
  };
  sendWithin(0ms, "First", 5);
  EXPECT_THROW(harness.runUntilIdle(), std::runtime_error);
  harness.runUntilIdle();
  EXPECT_THAT(fallback.values(), ElementsAre(5));
  EXPECT_EQ(harness.counts("First").expired, 1U);
  EXPECT_THAT(harness.log(), HasSubstr("handleExpired threw"));
}

TEST_F(Requests, BatchHandlerGetsOnlyWhatHasNotExpired) {
  std::vector<std::vector<int>> batches;
  harness.add("Batch", handler({.batch = [&](EventBatch events) {
                batches.push_back(valuesOf({events.begin(), events.end()}));
                EXPECT_EQ(RequestContext::of(*events[0]).getTimeLeft(), 10ms);
              }}));
  for (const int millis : {0, 10, 0}) sendWithin(std::chrono::milliseconds(millis), "Batch", millis);
  harness.send("Batch", number(7));
  harness.runUntilIdle();
  sendWithin(0ms, "Batch", 0);
  harness.runUntilIdle();
  EXPECT_THAT(batches, ElementsAre(ElementsAre(10, 7)));
  EXPECT_EQ(harness.counts("Batch").expired, 3U);
}

TEST_F(Requests, SignalNeverExpiresAndAReceiptTellsOfExpiry) {
  const Witness& stage = add("Stage");
  std::optional<Receipt::Fate> fate;
  {
    const DeadlineScope scope(0ms);
    sink("Stage")->enqueue_signal(number(1));
    sink("Stage")->enqueue(Receipt::attach(number(2), [&](Receipt::Fate given) { fate = given; }));
  }
  harness.runUntilIdle();
  EXPECT_THAT(stage.values(), ElementsAre(1));
  EXPECT_EQ(fate, Receipt::Fate::Expired);
}

TEST_F(Requests, CancelledRequestExpiresInEveryBranch) {
  RequestContext context;
  add("Door", {"deadline=100"}, [&](const EventPtr&) {
    context = RequestContext::current();
    const DeadlineScope scope(50ms);
    after(10ms, "Last")(number(0));
  });
  const Witness& last = add("Last");
  harness.send("Door", number(0));
  harness.runUntilIdle();
  context.cancel();
  harness.advance(20ms);
  EXPECT_EQ(last.expired.size(), 1U);
}

TEST_F(Requests, BranchThatExpiresTakesNothingFromOneThatKeepsUp) {
  add("Door", {"deadline=100"}, [&](const EventPtr& event) {
    to("Slow")(event);
    after(90ms, "Quick")(event);
  });
  add("Slow", {"maxInFlight=1"}, after(30ms, "Last"));
  add("Last");
  const Witness& quick = add("Quick");
  for (int round = 0; round < 10; ++round) {
    sendNumbers("Door", 10);
    harness.advance(50ms);
  }
  harness.advance(1s);
  EXPECT_GT(harness.counts("Slow").expired, 50U);
  EXPECT_EQ(quick.handled.size(), 100U);
}

TEST_F(Requests, OwnTimerThatExpiresWithItsRequestIsPointedOut) {
  struct Flush final : QueueElementIF {};
  add("Batcher", {"deadline=5"}, [&](const EventPtr&) { after(10ms, "Batcher")(makeEvent<Flush>()); });
  sendNumbers("Batcher", 3);
  harness.advance(20ms);
  EXPECT_EQ(occurrences(harness.log(), "set it in a DetachedScope"), 1);
}

TEST(Deadline, KeysAreChecked) {
  for (const std::string setting :
       {"deadline=0", "deadline=-0.5", "maxInFlight=0", "rtController.scope=graph"}) {
    EXPECT_THAT(
        messageOf<ConfigException>([&] {
          Sandstorm(SandstormConfig(Strings{"global." + setting})).getManager().createStage("S", handler({}));
        }),
        HasSubstr(setting.substr(0, setting.find('='))));
  }
}

/// The bottleneck does one request at a time, in 2 ms on average. The rest of the path takes the parameter.
class DeadlineAlone : public Requests, public ::testing::WithParamInterface<int> {};
INSTANTIATE_TEST_SUITE_P(, DeadlineAlone, ::testing::Values(0, 30, 70));

TEST_P(DeadlineAlone, AnswersMostOfCapacityInTimeAtFourTimesAsMuch) {
  std::mt19937 random(1);
  std::exponential_distribution<double> service(1 / 2e6);
  add("Door", {"deadline=100"}, to("Bottleneck"));
  // A timed wait in the handler lets the harness's time pass.
  FiniteQueue nothing;
  add("Bottleneck", {"queueCapacity=-1"}, [&](EventPtr event) {
    nothing.blocking_dequeue(static_cast<int>(std::lround(service(random) / 1e6)));
    after(std::chrono::milliseconds(GetParam()), "Last")(std::move(event));
  });
  const Witness& last = add("Last");
  harness.start();
  for (int i = 0; i < 8000; ++i) timer.registerEvent(i * 500us, number(i), sink("Door"));
  harness.advance(5s);
  EXPECT_GE(last.handled.size(), 0.85 * 2000);
  EXPECT_EQ(harness.counts("Bottleneck").finished(), 8000U);
}

}  // namespace
}  // namespace test
