#include <sandstorm/core/observe/TraceStore.h>

#include "RequestFixture.h"

namespace test {
namespace {

const std::string kTraceId = "0af7651916cd43dd8448eb211c80319c";
const std::string kCaller = "b7ad6b7169203331";
const std::string kSampledParent = "00-" + kTraceId + "-" + kCaller + "-01";

std::string stateOf(const std::string& given) {
  return RequestContext({.traceParent = kSampledParent, .traceState = given}).getTraceState();
}

TEST(TraceContext, ValidParentsAreReadAndPassedOnInVersionZero) {
  const std::string ids = "-" + kTraceId + "-" + kCaller;
  for (const std::string& text : {kSampledParent, " \t" + kSampledParent + " ", "00" + ids + "-ff",
                                  "cc" + ids + "-01", "cc" + ids + "-01-what-the-future-holds"})
    EXPECT_EQ(RequestContext({.traceParent = text}).getTraceParent(), kSampledParent) << text;
  EXPECT_FALSE(RequestContext({.traceParent = "00" + ids + "-02"}).isSampled());
}

TEST(TraceContext, InvalidParentIsIgnoredWithItsState) {
  const std::string ids = "-" + kTraceId + "-" + kCaller;
  for (const std::string& text :
       {std::string(), "ff" + ids + "-01", "0" + ids + "-01", "00" + ids + "-1", "00" + ids + "-01-",
        "00" + ids + "-0g", "cc" + ids + "-01.more", "cc" + ids + "-01-a, cc" + ids + "-01",
        kSampledParent + ", " + kSampledParent, "00-" + std::string(32, '0') + "-" + kCaller + "-01",
        "00-" + kTraceId + "-" + std::string(16, '0') + "-01",
        "00-0AF7651916CD43DD8448EB211C80319C-" + kCaller + "-01"}) {
    const RequestContext context({.traceParent = text, .traceState = "a=1"});
    EXPECT_EQ(context.getTraceId() + context.getTraceParent() + context.getTraceState(), "") << text;
  }
}

TEST(TraceContext, StateIsKeptInOrderOrDroppedOrCutByWholeMembers) {
  EXPECT_EQ(stateOf("b=1, ,\ta@vendor= x y ,,b=2"), "b=1,a@vendor= x y");
  for (const char* bad : {"a", "A=1", "a=", "a=1=2", "a b=1", "ok=1,a=\r\nInjected: 1", "a=\xc3\xa9"})
    EXPECT_EQ(stateOf(bad), "") << bad;

  std::string members = "k0=1";
  for (int i = 1; i < 32; ++i) members += ",k" + std::to_string(i) + "=1";
  EXPECT_EQ(stateOf(members), members);
  EXPECT_EQ(stateOf(members + ",more=1"), "");
  const std::string large(250, 'x');
  EXPECT_EQ(stateOf("a=" + large + ",b=" + large + ",c=" + large + ",d=1"),
            "a=" + large + ",b=" + large + ",d=1");
}

class Traces : public Requests {
 protected:
  explicit Traces(const std::string& rate = "1") : Requests({"global.trace.sampleRate=" + rate}) {}

  void sendFor(const std::string& traceParent, const std::string& name) {
    const RequestScope scope(RequestContext({.traceParent = traceParent, .traceState = "a=1"}));
    harness.send(name, number(0));
  }
};

TEST_F(Traces, EachStageHasASpanWithItsWaitingPausedAndServiceTime) {
  FiniteQueue nothing;
  add("Door", {}, to("Slow"));
  add("Slow", {"queueCapacity=1", "maxInFlight=1"}, [&](EventPtr event) {
    nothing.blocking_dequeue(3);
    after(7ms, "Last")(std::move(event));
  });
  add("Last");
  sendNumbers("Door", 5);
  harness.advance(1s);

  const std::vector<Trace> traces = harness.traces();
  ASSERT_EQ(traces.size(), 5U);
  const Trace& last = traces.back();
  EXPECT_EQ(last.path, "Door");
  EXPECT_NE(last.id, traces.front().id);
  EXPECT_DOUBLE_EQ(last.seconds, 0.05);
  ASSERT_EQ(last.spans.size(), 3U);
  const Trace::Span& door = last.spans[0];
  const Trace::Span& slow = last.spans[1];
  EXPECT_GE(door.paused, 0.01);
  EXPECT_EQ(door.waiting + door.service + slow.paused, 0);
  EXPECT_NEAR(door.paused + slow.waiting, 0.04, 1e-9);
  EXPECT_DOUBLE_EQ(slow.service, 0.003);
  EXPECT_DOUBLE_EQ(last.spans[2].start, 0.05);
  EXPECT_EQ(door.parent, last.span);
  EXPECT_EQ(slow.parent, door.id);
  EXPECT_EQ(last.spans[2].parent, slow.id);
}

TEST_F(Traces, CallersTraceIsJoinedAndLogLinesCarryItsId) {
  std::string onward;
  add("Door", {}, [&](const EventPtr&) {
    harness.manager().getStage("Door")->getLogger().warn("working");
    onward = RequestContext::current().getTraceParent();
    sendWithin(0ms, "Late", 0);
    throw std::runtime_error("broken");
  });
  add("Late");
  sendFor(kSampledParent, "Door");
  EXPECT_THROW(harness.runUntilIdle(), std::runtime_error);
  harness.runUntilIdle();

  const Trace trace = harness.traces().at(0);
  EXPECT_EQ(trace.id, kTraceId);
  EXPECT_EQ(trace.parent, kCaller);
  EXPECT_EQ(trace.state, "a=1");
  EXPECT_EQ(trace.spans.at(0).outcome, "failed");
  EXPECT_EQ(trace.spans.at(1).outcome, "expired");
  EXPECT_EQ(onward, "00-" + kTraceId + "-" + trace.spans[0].id + "-01");
  EXPECT_TRUE(mentions(harness.log(), {"working trace_id=" + kTraceId, "broken trace_id=" + kTraceId}));
}

TEST_F(Traces, CallerThatDoesNotSampleIsFollowed) {
  const Witness& door = add("Door");
  sendFor("00-" + kTraceId + "-" + kCaller + "-00", "Door");
  harness.runUntilIdle();
  EXPECT_EQ(door.handled.at(0).traceId, kTraceId);
  EXPECT_THAT(harness.traces(), IsEmpty());
}

TEST_F(Traces, RequestThatGoesRoundHasABoundedTrace) {
  int hops = 0;
  add("Ping", {}, to("Pong"));
  add("Pong", {}, [&](EventPtr event) {
    if (++hops < 500) to("Ping")(std::move(event));
  });
  harness.send("Ping", number(0));
  harness.runUntilIdle();
  EXPECT_EQ(harness.traces().at(0).spans.size(), 256U);
  EXPECT_EQ(harness.traces().at(0).spansLeftOut, 1000 - 256);
}

class FewTraces : public Traces {
 protected:
  FewTraces() : Traces("0.1") {}
};

TEST_F(FewTraces, ThatShareOfRequestsIsSampledEachFromItsStart) {
  add("Door", {}, after(1ms, "Middle"));
  add("Middle", {}, to("Last"));
  add("Last");
  sendNumbers("Door", 4000);
  harness.advance(1s);
  const std::vector<Trace> traces = harness.traces();
  EXPECT_NEAR(traces.size(), 400, 130);  // nearly seven standard deviations
  for (const Trace& trace : traces) ASSERT_EQ(trace.spans.size(), 3U);
}

class RareTraces : public Traces {
 protected:
  RareTraces() : Traces("1e-15") {}
};

TEST_F(RareTraces, CallersFlagForcesNoMoreThanTheLimit) {
  std::string onward;
  add("Door", {}, [&](const EventPtr&) { onward = RequestContext::current().getTraceParent(); });
  for (const std::size_t expected : {10, 20}) {
    for (int i = 0; i < 100; ++i) sendFor(kSampledParent, "Door");
    harness.advance(1s);
    EXPECT_EQ(harness.traces().size(), expected);
  }
  EXPECT_THAT(onward,
              ::testing::AllOf(HasSubstr(kTraceId), ::testing::EndsWith("-00"), Not(HasSubstr(kCaller))));
}

TEST(TraceStore, GivesPercentilesAndTheSlowestAndForgetsThemAfterAMinute) {
  TraceStore store;
  const TimePoint start;
  for (int i = 0; i < 100; ++i) {
    Trace trace;
    trace.path = "Door";
    trace.seconds = (i * 37) % 100 + 1;
    store.add(start + i * 500ms, trace);
  }
  Report report;
  store.describe(start + 50s, report);
  const PathReport& path = report.paths.at(0);
  EXPECT_THAT((std::vector{path.p50, path.p90, path.p99}), ElementsAre(50, 90, 99));
  ASSERT_EQ(path.slowest.size(), 5U);
  EXPECT_EQ(path.slowest.front().seconds, 100);
  EXPECT_EQ(path.slowest.back().seconds, 96);

  Report later;
  store.describe(start + 110s, later);
  EXPECT_THAT(later.paths, IsEmpty());
}

}  // namespace
}  // namespace test
