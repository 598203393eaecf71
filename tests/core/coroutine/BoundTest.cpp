// What bounds suspended calls and their output, and what a stop does with them.
#include "Coroutines.h"

namespace test {
namespace {

constexpr int kBound = CoroutineHandler::kMostSuspended;

class Bounds : public Coroutines {
 protected:
  void addSleeper(const Strings& settings = {}) {
    add(
        "Sleeper",
        [&](EventPtr) -> Task<> {
          ++begun;
          co_await sleepFor(100ms);
        },
        settings);
  }

  /// It takes one event each 10 ms.
  void addSlowStage(const std::string& limit) {
    add("Slow",
        [&](EventPtr event) -> Task<> {
          seen.push_back(valueOf(event));
          co_await sleepFor(10ms);
        },
        {"maxInFlight=1", limit});
  }

  int begun = 0;
  std::vector<SinkPtr> listeners;
};

TEST_F(Bounds, SuspendedCallsAreBoundedByDefaultAndPauseTheSender) {
  harness.add("Source", onEvent([&](EventPtr event) { sink("Sleeper")->enqueue(std::move(event)); }));
  addSleeper({"queueCapacity=100"});
  sendNumbers("Source", kBound + 1000);
  harness.runUntilIdle();
  EXPECT_EQ(begun, kBound);
  EXPECT_EQ(sink("Sleeper")->size(), 101);
  harness.advance(200ms);
  EXPECT_EQ(harness.counts("Sleeper").handled, kBound + 1000U);
}

TEST_F(Bounds, EventThatAllTheSuspendedCallsWaitForGetsThroughInTheEnd) {
  add("Poll", [&](EventPtr event) -> Task<> {
    if (valueOf(event) < 0) {
      for (const SinkPtr& each : std::exchange(listeners, {})) each->enqueue(event);
      co_return;
    }
    CompletionQueue news;
    listeners.push_back(news.getSink());
    co_await news.next();
  });
  sendNumbers("Poll", kBound + 5);
  harness.send("Poll", number(-1));
  harness.advance(1999ms);
  EXPECT_EQ(sink("Poll")->size(), 6);
  harness.advance(1ms);
  EXPECT_EQ(harness.counts("Poll").handled, kBound + 6U);
  EXPECT_THAT(harness.log(), HasSubstr("none has ended for 2 s"));
  sendNumbers("Poll", kBound + 5);
  harness.runUntilIdle();
  EXPECT_EQ(sink("Poll")->size(), 5);
  harness.send("Poll", number(-1));
  harness.advance(4s);
}

TEST_F(Bounds, LargeEventsCountForMore) {
  addSleeper();
  for (int i = 0; i < 20; ++i) {
    const EventPtr event = number(i);
    event->setHeldBytes(32 << 20);
    harness.send("Sleeper", event);
  }
  harness.runUntilIdle();
  EXPECT_EQ(begun, 10);
}

TEST_F(Bounds, MaxInFlightLowersRaisesOrLiftsTheBound) {
  for (const int limit : {3, kBound + 10, -1}) {
    begun = 0;
    addSleeper({"maxInFlight=" + std::to_string(limit)});
    sendNumbers("Sleeper", kBound + 20);
    harness.runUntilIdle();
    EXPECT_EQ(begun, limit < 0 ? kBound + 20 : limit);
    harness.manager().destroyStage("Sleeper");
    EXPECT_EQ(begun, kBound + 20);
  }
}

TEST_F(Bounds, SendWaitsForASinkThatRefusesOrIsOverItsCapacity) {
  add("Source", [&](EventPtr) -> Task<> {
    for (int i = 0; i < 50; ++i) {
      co_await send(sink("Slow"), number(i));
      EXPECT_LE(sink("Slow")->size(), 5);
    }
  });
  for (const char* limit : {"queueThreshold=4", "queueCapacity=4"}) {
    seen.clear();
    addSlowStage(limit);
    sendNumbers("Source", 1);
    harness.advance(500ms);
    EXPECT_EQ(seen, upTo(50));
    harness.manager().destroyStage("Slow");
  }
}

TEST_F(Bounds, SendFailsAtItsTimeoutOrWhenTheSinkCloses) {
  add("Source", [&](const EventPtr& event) {
    return attempt(send(sink("Full"), event, valueOf(event) == 0 ? 20ms : 1h));
  });
  auto& full = harness.standIn("Full");
  full.setFull();
  sendNumbers("Source", 2);
  harness.advance(20ms);
  EXPECT_THAT(messages, ElementsAre("stage Full had no room within 20 ms"));
  full.close();
  harness.runUntilIdle();
  EXPECT_THAT(causes, ElementsAre(Cause::TimedOut, Cause::Refused));
}

TEST_F(Bounds, CallThatKeepsEnqueuingIsHeldBackInAPauseWhileOthersGoOn) {
  add("Source", [&](EventPtr event) -> Task<> {
    for (int i = 0; i < 100; ++i) {
      co_await sleepFor(1ms);
      valueOf(event) == 0 ? sink("Slow")->enqueue(number(i)) : void(++begun);
      EXPECT_LE(sink("Slow")->size(), 20 + 4);
    }
  });
  addSlowStage("queueCapacity=20");
  sendNumbers("Source", 2);
  harness.advance(100ms);
  EXPECT_EQ(begun, 100);
  harness.advance(1s);
  EXPECT_EQ(seen, upTo(100));
}

TEST_F(Bounds, CallsThatAreAlwaysReadyStarveNoEvent) {
  add("S", [&](EventPtr) -> Task<> {
    for (++begun; begun < 5;) co_await sleepFor(0ms);
  });
  sendNumbers("S", 5);
  harness.runUntilIdle(1000);
  EXPECT_EQ(harness.counts("S").handled, 5U);
}

TEST_F(Bounds, StopWaitsForSuspendedCallsAndFlushesWhatTheyWaitFor) {
  struct Batcher final : EventHandlerIF {
    void handleEvent(EventPtr event) override { held.push_back(std::move(event)); }
    void finishWork() override { std::ranges::for_each(std::exchange(held, {}), replyDouble); }
    std::vector<EventPtr> held;
  };
  harness.add<Batcher>("Batcher");
  add("S", [&](EventPtr) -> Task<> {
    co_await sleepFor(300ms);
    const EventPtr answer = co_await ask(sink("Batcher"), question(2), 200ms);
    seen.push_back(valueOf(answer));
  });
  sendNumbers("S", 2);
  EXPECT_EQ(harness.stop(), 0) << harness.log();
  EXPECT_THAT(seen, ElementsAre(4, 4));
}

class CoroutineStop : public UnderEachManager {};
RUN_UNDER_EACH_MANAGER(CoroutineStop);

TEST_P(CoroutineStop, TimeoutResumesEachCallWithAnErrorBeforeDestroy) {
  for (const bool wholeRuntime : {true, false}) {
    const auto unanswered = std::make_shared<FiniteQueue>();
    const auto frames = std::make_shared<int>();
    std::atomic<int> begun = 0;
    int errors = 0;
    Sandstorm sandstorm(config({"global.shutdownTimeout=50"}));
    const auto handler = coroutine([&](EventPtr event) -> Task<> {
      const auto frame = frames;  // NOLINT(performance-unnecessary-copy-initialization): it counts the frames
      ++begun;
      do {
        try {
          co_await whenAll(sleepFor(1h), ask(unanswered, question(), 1h));
        } catch (const AwaitException& error) {
          errors += error.getCause() == Cause::Stopped && valueOf(event) < 2 ? 1 : 0;
          if (valueOf(event) == 0) throw;
        }
      } while (valueOf(event) == 2);  // it never gives up
    });
    handler->onDestroy = [&] {
      EXPECT_EQ(errors, 2);
      EXPECT_EQ(frames.use_count(), 1);
    };
    const StagePtr stage = sandstorm.getManager().createStage("S", handler);
    for (int i = 0; i < 3; ++i) stage->getSink()->enqueue(number(i));
    await([&] { return begun == 3; });
    if (!wholeRuntime) stage->destroy();
    EXPECT_EQ(sandstorm.stop(), 1);
    EXPECT_EQ(errors, 2);
    EXPECT_EQ(countsOf(stage).handled, 1U);
    EXPECT_EQ(countsOf(stage).discarded, 2U);
    EXPECT_TRUE(mentions(log.text(), {"3 suspended calls are resumed with an error", "discarded 2 events"}));
    EXPECT_FALSE(event_cast<Question>(unanswered->dequeue())->reply());
  }
}

}  // namespace
}  // namespace test
