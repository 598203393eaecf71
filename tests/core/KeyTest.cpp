#include <sandstorm/testing/testing.h>

#include <map>
#include <random>

#include "support/Testing.h"

namespace test {
namespace {

class Keys : public UnderEachManager {
 protected:
  SinkPtr start(const Strings& settings, Script script) {
    stage = sandstorm.getManager().createStage("Keyed", handler(std::move(script)), settings);
    return stage->getSink();
  }

  Sandstorm sandstorm{config()};
  StagePtr stage;
};
RUN_UNDER_EACH_MANAGER(Keys);

TEST_P(Keys, EqualKeysAreHandledInOrderAndOneAtATime) {
  for (const Strings& more : std::vector<Strings>{{}, {"maxInFlight=3"}, {"queueCapacity=8"}}) {
    for (const bool inBatches : {false, true}) {
      constexpr int kKeys = 5;
      std::array<std::vector<int>, kKeys> seen;  // with no lock
      std::array<std::vector<int>, kKeys> sent;
      const auto take = [&](const EventPtr& event) {
        const Keyed& keyed = *event_cast<Keyed>(event);
        if (keyed.value % 7 == 0) std::this_thread::yield();
        seen.at(keyed.key).push_back(keyed.value);
      };
      Script script{.event = take};
      if (inBatches) script.batch = [&](EventBatch events) { std::ranges::for_each(events, take); };
      Strings settings = more;
      settings.emplace_back("threadPool.initialThreads=8");
      const SinkPtr sink = start(settings, script);
      std::mt19937 random(7);
      for (int i = 0; i < 2000; ++i) {
        const auto key = static_cast<int>(random() % kKeys);
        sent.at(key).push_back(i);
        sink->blocking_enqueue(keyed(key, i), -1);
      }
      await([&] { return countsOf(stage).handled == 2000; });
      stage->destroy();
      EXPECT_EQ(seen, sent);
    }
  }
}

TEST_P(Keys, SlowKeyDelaysNoOtherAndTakesOnePlace) {
  Gate gate;
  const SinkPtr sink =
      start({"threadPool.initialThreads=2", "maxInFlight=2"}, {.event = [&](const EventPtr& event) {
              const auto* keyed = event_cast<Keyed>(event);
              if (keyed != nullptr && keyed->key == 0) gate.pass();
            }});
  for (int i = 0; i < 300; ++i) sink->enqueue(keyed(1, i));  // the stage learns that its events are cheap
  await([&] { return countsOf(stage).handled == 300; });
  std::vector<EventPtr> events;
  events.reserve(100);
  for (int i = 0; i < 100; ++i) events.push_back(keyed(i % 10, i));
  sink->enqueue_many(events);
  await([&] { return countsOf(stage).handled == 390; });
  EXPECT_EQ(sink->size(), 9);
  gate.open();
  await([&] { return countsOf(stage).handled == 400; });
}

TEST_P(Keys, KeyGoesOnAfterAnExceptionOrAnExpiry) {
  std::vector<int> seen;
  const SinkPtr sink = start({"threadPool.initialThreads=4"}, {.event = [&](const EventPtr& event) {
                               seen.push_back(event_cast<Keyed>(event)->value);
                               if (seen.size() == 1) throw std::runtime_error("no");
                             }});
  sink->enqueue(keyed(1, 0));
  {
    const DeadlineScope expired(0ms);
    sink->enqueue(keyed(1, 1));
  }
  sink->enqueue(makeEvent<Keyed>(Keyed(1, 2)));
  stage->destroy();
  EXPECT_THAT(seen, ElementsAre(0, 2));
}

TEST_P(Keys, CopyOfAnEventIsKeyedToo) {
  Gate gate;
  std::atomic<int> unkeyed = 0;
  const SinkPtr sink = start({"threadPool.initialThreads=4"}, {.event = [&](const EventPtr& event) {
                               event_cast<Keyed>(event) != nullptr ? gate.pass() : void(++unkeyed);
                             }});
  const Keyed original(1, 0);
  for (int i = 0; i < 3; ++i) sink->enqueue(makeEvent<Keyed>(original));
  gate.awaitArrivals(1);
  sink->enqueue(number(0));
  await([&] { return unkeyed == 1; });
  EXPECT_EQ(sink->size(), 2);
  gate.open();
  stage->destroy();
}

TEST_P(Keys, EventsThatWaitForTheirKeyAreReportedAtTheStopsTimeout) {
  Gate gate;
  Sandstorm hurried(config({"global.shutdownTimeout=20"}));
  const StagePtr slow = hurried.getManager().createStage(
      "Slow", onEvent([&](const EventPtr&) { gate.pass(); }), {"threadPool.initialThreads=4"});
  for (int i = 0; i < 5; ++i) slow->getSink()->enqueue(keyed(1, i));
  gate.awaitArrivals(1);
  hurried.getManager().shutdown();
  await([&] { return countsOf(slow).discarded == 4; });
  gate.open();
  EXPECT_EQ(hurried.wait(), 1);
  EXPECT_EQ(countsOf(slow).handled, 1U);
}

TEST(KeysAndPlaces, ReplyIsNotHeldBehindAnEventOfItsKeyThatWaitsForAPlace) {
  seda::sandstorm::testing::Harness harness;
  std::vector<int> seen;
  const auto send = [&](const char* stage, EventPtr event) { harness.send(stage, std::move(event)); };
  harness.add("Caller", onEvent([&](const EventPtr& event) {
                seen.push_back(event_cast<Keyed>(event)->value);
                if (seen.back() < 100) send("Service", number(seen.back()));
              }),
              {"maxInFlight=1", "threadPool.initialThreads=2"});
  harness.add("Service",
              onEvent([&](const EventPtr& event) { send("Caller", keyed(1, 100 + valueOf(event))); }));
  for (int i = 0; i < 3; ++i) send("Caller", keyed(1, i));
  harness.runUntilIdle();
  EXPECT_THAT(seen, ElementsAre(0, 100, 1, 101, 2, 102));
}

}  // namespace
}  // namespace test
