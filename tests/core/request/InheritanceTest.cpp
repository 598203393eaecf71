#include <sandstorm/lib/aDisk/aDisk.h>

#include "RequestFixture.h"

namespace test {
namespace {

struct Beat final : QueueElementIF {};

TEST_F(Requests, GraphThatUsesNoneOfItHasNoRequests) {
  add("A", {}, to("B"));
  const Witness& last = add("B");
  harness.send("A", makeEvent<Classed>(3));
  harness.runUntilIdle();
  EXPECT_FALSE(last.handled.at(0).hasRequest);
  EXPECT_FALSE(RequestContext::current());
}

TEST_F(Requests, DeadlineAndClassPassThroughEveryWayOfSending) {
  add("Door", {"deadline=100"}, [&](const EventPtr&) {
    const SinkPtr next = sink("Middle");
    next->enqueue(number(0));
    next->enqueue_lossy(number(1));
    next->blocking_enqueue(number(2), -1);
    std::vector<EventPtr> many{number(3), number(4)};
    next->enqueue_many(many);
    EventPtr prepared = number(5);
    next->enqueue_commit(next->enqueue_prepare({&prepared, 1}));
    next->enqueue_signal(number(6));
    timer.registerEvent(30ms, number(7), next);
  });
  add("Middle", {}, [&](const EventPtr& event) { sink("Last")->enqueue(number(valueOf(event))); });
  const Witness& last = add("Last");
  harness.send("Door", makeEvent<Classed>(4));
  harness.advance(50ms);

  ASSERT_EQ(last.values(), upTo(8));
  for (const Sighting& seen : last.handled) {
    EXPECT_EQ(seen.timeLeft, seen.value == 7 ? 70ms : 100ms) << seen.value;
    EXPECT_EQ(seen.requestClass, 4) << seen.value;
  }
}

TEST_F(Requests, ScopesTightenAndDetachOnlyWithinTheirBlock) {
  add("Door", {"deadline=100"}, [&](const EventPtr&) {
    for (const auto asked : {20ms, 500ms}) {
      const DeadlineScope scope(asked);
      sink("Last")->enqueue(number(0));
    }
    {
      const DetachedScope scope;
      sink("Last")->enqueue(number(0));
    }
    sink("Last")->enqueue(number(0));
  });
  const Witness& last = add("Last");
  harness.send("Door", number(0));
  harness.runUntilIdle();
  ASSERT_EQ(last.handled.size(), 4U);
  EXPECT_EQ(last.handled[0].timeLeft, 20ms);
  EXPECT_EQ(last.handled[1].timeLeft, 100ms);
  EXPECT_FALSE(last.handled[2].hasRequest);
  EXPECT_EQ(last.handled[3].timeLeft, 100ms);
}

TEST_F(Requests, LongestAndNegativeDeadlinesDoNotOverflow) {
  const DeadlineScope far(std::chrono::hours::max());
  EXPECT_GT(RequestContext::current().getTimeLeft(), std::chrono::years(50));
  const DeadlineScope past(std::chrono::hours::min());
  EXPECT_TRUE(RequestContext::current().isExpired());
}

TEST_F(Requests, EventsThatABatchHandlerPassesOnKeepTheirOwnAndNewOnesGetTheLatest) {
  harness.add("Batch", handler({.batch = [&](EventBatch events) {
                std::ranges::reverse(events);
                EXPECT_EQ(RequestContext::of(*events[0]).getTimeLeft(), 20ms);
                sink("Last")->enqueue(events[0]);
                sink("Last")->enqueue_many(events.subspan(1, 1));
                events[2] = nullptr;
                sink("Last")->enqueue(number(9));  // it may well get the address of that
              }}));
  const Witness& last = add("Last");
  for (const int millis : {10, 30, 20}) sendWithin(std::chrono::milliseconds(millis), "Batch", millis);
  harness.runUntilIdle();
  ASSERT_THAT(last.values(), ElementsAre(20, 30, 9));
  EXPECT_EQ(last.handled[0].timeLeft, 20ms);
  EXPECT_EQ(last.handled[1].timeLeft, 30ms);
  EXPECT_EQ(last.handled[2].timeLeft, 30ms);
}

TEST_F(Requests, EventWithNoRequestGetsNoneFromItsBatch) {
  harness.add("Batch", handler({.batch = [&](EventBatch events) { sink("Last")->enqueue_many(events); }}));
  const Witness& last = add("Last");
  sendWithin(10ms, "Batch", 0);
  harness.send("Batch", number(1));
  harness.runUntilIdle();
  EXPECT_EQ(last.handled.at(0).timeLeft, 10ms);
  EXPECT_FALSE(last.handled.at(1).hasRequest);
}

TEST_F(Requests, DefaultHandleEventsRunsEachEventInItsOwnRequest) {
  struct Overriding final : EventHandlerIF {
    void handleEvents(EventBatch events) override { EventHandlerIF::handleEvents(events); }
    void handleEvent(EventPtr /*event*/) override { seen.push_back(RequestContext::current().getTimeLeft()); }
    std::vector<std::optional<std::chrono::nanoseconds>> seen;
  };
  const auto batch = harness.add<Overriding>("Batch");
  sendWithin(10ms, "Batch", 0);
  harness.send("Batch", number(1));
  sendWithin(30ms, "Batch", 2);
  harness.runUntilIdle();
  EXPECT_THAT(batch->seen, ElementsAre(10ms, std::nullopt, 30ms));
}

TEST_F(Requests, EventsGatheredOverManyCallsKeepTheirOwnAndThenKeepTheirRequestsOpen) {
  std::vector<EventPtr> held;
  add("Door", {"maxInFlight=200"}, to("Gather"));
  add("Gather", {}, [&](EventPtr event) {
    if (event_cast<Beat>(event) == nullptr) return held.push_back(std::move(event));
    sink("Last")->enqueue_many(held);
    held.clear();
  });
  const Witness& last = add("Last");
  for (int i = 1; i <= 250; ++i) sendWithin(std::chrono::milliseconds(i), "Door", i);
  harness.runUntilIdle();
  harness.send("Gather", makeEvent<Beat>());
  harness.runUntilIdle();
  ASSERT_EQ(last.handled.size(), 250U);
  for (const Sighting& seen : last.handled) EXPECT_EQ(seen.timeLeft, std::chrono::milliseconds(seen.value));

  sendNumbers("Door", 250);
  harness.runUntilIdle();
  EXPECT_EQ(held.size(), 200U);
  held.clear();
  harness.runUntilIdle();
  EXPECT_EQ(held.size(), 50U);
}

TEST_F(Requests, ForwardedEventKeepsItsRequestOpenAlongAnyChain) {
  const Witness& door = add("Door", {"maxInFlight=1"}, to("A"));
  add("A", {}, to("B"));
  add("B", {}, to("C"));
  add("C", {}, after(10ms, "Last"));
  add("Last");
  sendNumbers("Door", 10);
  for (std::size_t round = 1; round <= 10; ++round) {
    harness.runUntilIdle();
    EXPECT_EQ(door.handled.size(), round);
    harness.advance(10ms);
  }
}

TEST_F(Requests, EventThatAPoolLendsGoesWithTheRequestThatAsksForIt) {
  EventPtr token = makeEvent<Beat>();
  add("Door", {"maxInFlight=1", "deadline=10"}, to("Pool"));
  add("Pool", {}, [&](EventPtr event) {
    event_cast<Beat>(event) != nullptr ? void(token = std::move(event)) : to("User")(std::move(token));
  });
  const Witness& user = add("User", {}, to("Pool"));
  for (int i = 0; i < 300; ++i) {
    harness.send("Door", number(i));
    harness.advance(1s);
  }
  EXPECT_EQ(user.handled.size(), 300U);
}

TEST_F(Requests, CachedEventGoesWithTheRequestThatAsksForIt) {
  EventPtr cached;
  add("Cache", {"maxInFlight=1"},
      [&](EventPtr event) { cached ? sink("Last")->enqueue(cached) : void(cached = std::move(event)); });
  const Witness& last = add("Last");
  sendWithin(10ms, "Cache", 7);
  harness.advance(1s);
  for (int i = 0; i < 3; ++i) sendWithin(50ms, "Cache", i);
  harness.runUntilIdle();
  EXPECT_THAT(last.values(), ElementsAre(7, 7, 7));
  EXPECT_EQ(last.handled.back().timeLeft, 50ms);
}

TEST_F(Requests, KeptContextHoldsItsRequestOpenAndResumesIt) {
  std::vector<RequestContext> kept;
  const Witness& door = add("Door", {"maxInFlight=1", "deadline=100"},
                            [&](const EventPtr&) { kept.push_back(RequestContext::current()); });
  const Witness& last = add("Last");
  sendNumbers("Door", 2);
  harness.advance(40ms);
  ASSERT_EQ(door.handled.size(), 1U);
  {
    const RequestScope scope(std::exchange(kept.front(), {}));
    harness.send("Last", number(0));
  }
  harness.runUntilIdle();
  EXPECT_EQ(last.handled.at(0).timeLeft, 60ms);
  EXPECT_EQ(door.handled.size(), 2U);
}

TEST_F(Requests, HeartbeatBegunByARequestOutlivesItAndHoldsNothingOpen) {
  for (const auto period : {10ms, 2000ms}) {
    const std::string name = "Every" + std::to_string(period.count());
    harness.standIn(name + "Kept");
    const auto beats = std::make_shared<int>(0);
    const Witness& stage = add(name, {"maxInFlight=1", "deadline=50"}, [=, this](EventPtr event) {
      if (event_cast<Beat>(event) != nullptr) {
        ++*beats;
        timer.registerEvent(period, std::move(event), sink(name));
      } else if (valueOf(event) == 0) {
        timer.registerEvent(period, makeEvent<Beat>(), sink(name));
        sink(name + "Kept")->enqueue(std::move(event));
      }
    });
    sendNumbers(name, 2);
    harness.advance(20 * period);
    EXPECT_EQ(*beats, 20) << name;
    EXPECT_THAT(stage.expired, IsEmpty()) << name;
    EXPECT_FALSE(stage.handled.back().hasRequest) << name;
  }
  expectCleanStop();
}

TEST_F(Requests, RetriesKeepTheirRequestUntilItExpires) {
  struct Retry final : QueueElementIF {
    explicit Retry(EventPtr given) : wrapped(std::move(given)) {}
    EventPtr wrapped;
  };
  const Witness& same = add("Same", {"deadline=250"}, after(10ms, "Same"));
  const Witness& wrapping = add("Wrapping", {"deadline=45"}, [&](EventPtr event) {
    if (event_cast<Retry>(event) == nullptr) event = makeEvent<Retry>(std::move(event));
    timer.registerEvent(10ms, std::move(event), sink("Wrapping"));
  });
  harness.send("Same", number(0));
  harness.send("Wrapping", number(0));
  harness.advance(1s);
  EXPECT_EQ(same.handled.size(), 25U);
  EXPECT_EQ(same.expired.size(), 1U);
  EXPECT_EQ(wrapping.handled.size(), 5U);
  EXPECT_EQ(wrapping.expired.size(), 1U);
}

TEST_F(Requests, StageThatFeedsItselfHoldsNothingOpen) {
  for (const bool ownEvent : {true, false}) {
    const std::string name = ownEvent ? "Own" : "Accepted";
    const auto rounds = std::make_shared<int>(0);
    const Witness& stage = add(name, {"maxInFlight=1", "deadline=100"}, [=, this](EventPtr event) {
      if (event_cast<Number>(event) != nullptr && valueOf(event) == 1) return;
      if (++*rounds < 100) sink(name)->enqueue(ownEvent ? makeEvent<Beat>() : std::move(event));
    });
    sendNumbers(name, 2);
    harness.runUntilIdle();
    const std::vector<int> values = stage.values();
    EXPECT_LT(std::ranges::find(values, 1) - values.begin(), 15) << name;
    EXPECT_EQ(stage.handled.at(5).timeLeft, 100ms) << "a few steps are still the request's";
    EXPECT_EQ(stage.handled.back().timeLeft.has_value(), !ownEvent);
  }
}

TEST_F(Requests, FileCompletionBelongsToTheRequestThatAsked) {
  const TempDir dir;
  std::shared_ptr<seda::sandstorm::lib::aDisk::AFile> file;
  add("Door", {}, [&](const EventPtr& event) {
    valueOf(event) % 2 == 0 ? file->read(makeEvent<BufferElement>(1), 0)
                            : file->write(makeEvent<BufferElement>("x"), 0);
  });
  const Witness& done = add("Done");
  file = seda::sandstorm::lib::aDisk::AFile::create(dir.write("f", "abc"), sink("Done"), false, false);
  for (const int millis : {10, 21, 30}) sendWithin(std::chrono::milliseconds(millis), "Door", millis);
  harness.send("Door", number(1));
  harness.runUntil([&] { return done.handled.size() == 4; });
  EXPECT_EQ(done.handled[0].timeLeft, 10ms);
  EXPECT_EQ(done.handled[1].timeLeft, 21ms);
  EXPECT_EQ(done.handled[2].timeLeft, 30ms);
  EXPECT_FALSE(done.handled[3].hasRequest);
}

TEST_F(Requests, StageMadeDuringARequestStartsOutsideIt) {
  std::optional<bool> initHadRequest;
  add("Door", {"deadline=10"}, [&](const EventPtr&) {
    harness.manager().createStage("New", handler({.init = [&](ConfigDataIF&) {
                                    initHadRequest = static_cast<bool>(RequestContext::current());
                                  }}));
    EXPECT_TRUE(RequestContext::current());
  });
  harness.send("Door", number(0));
  harness.runUntilIdle();
  EXPECT_EQ(initHadRequest, false);
}

TEST_F(Requests, RateLimitFurtherOnSeesTheInheritedClass) {
  add("Door", {"deadline=10"}, [&](const EventPtr&) { sink("Limited")->enqueue_lossy(number(0)); });
  add("Limited", {"rateLimit.multiclass.class0Rate=0", "rateLimit.multiclass.class1Rate=1000"});
  for (const int requestClass : {0, 1, 1}) harness.send("Door", makeEvent<Classed>(requestClass));
  harness.runUntilIdle();
  EXPECT_EQ(harness.counts("Limited").handled, 2U);
}

}  // namespace
}  // namespace test
