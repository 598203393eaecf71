// Timers that repeat, and timers that call a function.
#include "request/RequestFixture.h"

namespace test {
namespace {

using TimerCalls = Requests;

TEST_F(TimerCalls, PeriodicEventKeepsItsBeatUntilItIsCancelled) {
  const Witness& stage = add("S");
  const ssTimer::Handle handle = timer.registerPeriodicEvent(10ms, number(1), sink("S"));
  harness.advance(105ms);
  EXPECT_EQ(stage.handled.size(), 10U);
  EXPECT_EQ(timer.size(), 1);
  EXPECT_TRUE(timer.cancelEvent(handle));
  EXPECT_FALSE(timer.cancelEvent(handle));
  harness.advance(1s);
  EXPECT_EQ(stage.handled.size(), 10U);
  EXPECT_THROW(timer.registerPeriodicEvent(0ms, number(1), sink("S")), std::invalid_argument);
}

TEST_F(TimerCalls, TicksDoNotPileUpBehindASlowCallOrAFullSink) {
  const auto never = std::make_shared<FiniteQueue>();
  const Witness& slow = add("Slow", {}, [&](const EventPtr& event) {
    if (valueOf(event) == 0) never->blocking_dequeue(1005);
  });
  auto& full = harness.standIn("Full");
  full.setFull();
  timer.registerPeriodicEvent(10ms, number(1), sink("Slow"));
  timer.registerPeriodicEvent(10ms, number(1), sink("Full"));
  harness.send("Slow", number(0));
  harness.runUntilIdle();
  full.setFull(false);
  harness.runUntilIdle();
  EXPECT_THAT(slow.values(), ElementsAre(0, 1));
  EXPECT_EQ(full.events().size(), 1U);
  harness.advance(5ms);
  EXPECT_EQ(full.events().size(), 2U);
}

TEST_F(TimerCalls, TicksGoOnWhileEventsWaitForAPlaceAndAfterASinkHasThrown) {
  add("S", {"maxInFlight=1"}, after(1h, "S"));
  sendNumbers("S", 2);
  int ticks = 0;
  timer.registerPeriodicCall(10ms, [&] { ++ticks; }, sink("S"));
  timer.registerPeriodicEvent(
      10ms, number(0), makeSink([&](const EventPtr&) { throw std::range_error(std::to_string(++ticks)); }));
  harness.advance(30ms);
  EXPECT_EQ(ticks, 6);
  timer.cancelAll();
}

TEST_F(TimerCalls, RetryThatAPeriodicFunctionSetsIsNoHeartbeat) {
  bool retried = false;
  add("S");
  harness.start();
  timer.registerPeriodicCall(1s, [&] { timer.registerCall(100ms, [&] { retried = true; }); }, sink("S"));
  harness.advance(1s);
  EXPECT_EQ(harness.stop(), 0);
  EXPECT_TRUE(retried);
}

TEST_F(TimerCalls, PeriodicTimerBelongsToNoRequestAndDelaysNoStop) {
  int ticks = 0;
  add("S", {"deadline=1000", "maxInFlight=1"}, [&](const EventPtr&) {
    timer.registerPeriodicCall(10ms, [&] {
      EXPECT_FALSE(RequestContext::current());
      ++ticks;
    });
  });
  sendNumbers("S", 2);
  harness.advance(50ms);
  EXPECT_EQ(harness.stop(), 0);
  EXPECT_EQ(ticks, 10);
  EXPECT_EQ(harness.log(), "");
}

TEST_F(TimerCalls, FunctionRunsInItsPlaceAmongABatchsEventsAndWithinItsRequest) {
  Strings calls;
  const auto never = std::make_shared<FiniteQueue>();
  harness.add("S", handler({.batch = [&](EventBatch events) {
                calls.push_back("batch of " + std::to_string(events.size()));
                if (calls.size() > 1) return;
                sendNumbers("S", 2);
                timer.registerCall(
                    1ms, [&] { calls.emplace_back(RequestContext::current() ? "in request" : "lost"); });
                never->blocking_dequeue(2);
                sendNumbers("S", 3);
              }}));
  sendWithin(100ms, "S", 0);
  harness.runUntilIdle();
  EXPECT_THAT(calls, ElementsAre("batch of 1", "batch of 2", "in request", "batch of 3"));
}

TEST_F(TimerCalls, CallThatIsCancelledInTheQueueIsNeverMade) {
  const auto never = std::make_shared<FiniteQueue>();
  int made = 0;
  add("S", {}, [&](const EventPtr&) {
    const ssTimer::Handle cancelled = timer.registerCall(1ms, [&] { made += 1; });
    timer.registerCall(1ms, [&] { made += 10; });
    ssTimer shortLived;
    shortLived.registerCall(1ms, [&] { made += 100; });
    never->blocking_dequeue(2);
    EXPECT_EQ(sink("S")->size(), 3);
    EXPECT_FALSE(shortLived.cancelEvent(cancelled));
    EXPECT_TRUE(timer.cancelEvent(cancelled));
  });
  sendNumbers("S", 1);
  harness.runUntilIdle();
  EXPECT_EQ(made, 10);
}

TEST_F(TimerCalls, FunctionForAnotherStageBypassesItsHandlerAndItsExceptionIsCounted) {
  const Witness& stage = add("S");
  harness.start();
  const ssTimer::Handle handle = timer.registerCall(1ms, [] { throw std::runtime_error("no"); }, sink("S"));
  EXPECT_THROW(harness.advance(1ms), std::runtime_error);
  EXPECT_FALSE(timer.cancelEvent(handle));
  EXPECT_THAT(stage.handled, IsEmpty());
  EXPECT_EQ(harness.counts("S").failed, 1U);
  EXPECT_THROW(timer.registerCall(1ms, [] {}), std::invalid_argument);
  EXPECT_THROW(timer.registerCall(1ms, [] {}, std::make_shared<FiniteQueue>()), std::invalid_argument);
}

TEST_F(TimerCalls, StopWaitsForAFunctionThatHoldsAnEvent) {
  add("S", {}, [&](const EventPtr& event) { timer.registerCall(1500ms, [&, event] { to("Last")(event); }); });
  const Witness& last = add("Last");
  sendNumbers("S", 1);
  EXPECT_EQ(harness.stop(), 0);
  EXPECT_EQ(last.handled.size(), 1U);
}

class TimerCallsOnThreads : public UnderEachManager {};
RUN_UNDER_EACH_MANAGER(TimerCallsOnThreads);

TEST_P(TimerCallsOnThreads, PeriodicFunctionNeverRunsBesideItself) {
  Occupancy inside;
  std::atomic<int> calls = 0;
  Sandstorm sandstorm(config());
  ssTimer timer;
  const StagePtr stage =
      sandstorm.getManager().createStage("S", handler({}), {"threadPool.initialThreads=4"});
  timer.registerPeriodicCall(
      100us,
      [&] {
        inside.enter();
        std::this_thread::sleep_for(1ms);
        inside.leave();
        ++calls;
      },
      stage->getSink());
  await([&] { return calls > 20; });
  timer.cancelAll();
  EXPECT_EQ(sandstorm.stop(), 0);
  EXPECT_EQ(inside.most(), 1);
}

}  // namespace
}  // namespace test
