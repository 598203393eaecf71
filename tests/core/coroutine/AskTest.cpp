#include "Coroutines.h"

namespace test {
namespace {

class Asks : public Coroutines {
 protected:
  /// It keeps its own pointer to each question, as a caller that will retry does.
  void addAsker(const Strings& settings = {}) {
    add(
        "Asker",
        [&](EventPtr event) -> Task<> {
          const EventPtr asked = question(valueOf(event));
          co_await attempt(ask(sink("Service"), asked, 200ms));
        },
        settings);
  }
};

TEST_F(Asks, ReplyComesBackThroughAnyNumberOfStages) {
  add("Asker", [&](EventPtr event) -> Task<> {
    const EventPtr answer = co_await ask(sink("Relay"), question(valueOf(event)));
    seen.push_back(valueOf(answer));
  });
  harness.add("Relay", onEvent([&](EventPtr event) { sink("Service")->enqueue(std::move(event)); }));
  add("Service", [&](EventPtr event) -> Task<> {
    co_await sleepFor(5ms);
    replyDouble(event);
  });
  sendNumbers("Asker", 3);
  harness.advance(5ms);
  EXPECT_THAT(seen, ElementsAre(0, 2, 4));
}

TEST_F(Asks, QuestionThatIsDroppedFailedOrThrownOnFailsItsAskerAtOnce) {
  addAsker();
  harness.add("Service", onEvent([&](const EventPtr& event) {
                auto* asked = event_cast<Question>(event);
                if (asked->value == 1) asked->fail("out of stock");
                if (asked->value == 3) kept.push_back(event);
                if (asked->value == 2 || asked->value == 3) throw std::runtime_error("broken");
                if (asked->value == 4) sink("Further")->enqueue(event);
              }));
  harness.add("Further", onEvent([](const EventPtr&) { throw std::runtime_error("broken too"); }));
  sendNumbers("Asker", 5);
  for (int i = 0; i < 3; ++i) EXPECT_THROW(harness.runUntilIdle(), std::runtime_error);
  harness.runUntilIdle();
  EXPECT_THAT(causes,
              ElementsAre(Cause::Dropped, Cause::Failed, Cause::Failed, Cause::Failed, Cause::Failed));
  EXPECT_THAT(messages, ElementsAre("stage Service dropped the question with no reply", "out of stock",
                                    "stage Service threw std::runtime_error: broken",
                                    "stage Service threw std::runtime_error: broken",
                                    HasSubstr("stage Further threw")));
}

TEST_F(Asks, CoroutineOrBatchThatThrowsFailsTheAsker) {
  addAsker();
  harness.add("Service", onEvent([&](const EventPtr& event) {
                sink(event_cast<Question>(event)->value == 0 ? "Batch" : "Waiter")->enqueue(event);
              }));
  harness.add("Batch", handler({.batch = [](EventBatch) { throw std::runtime_error("whole"); }}));
  add("Waiter", [](EventPtr) -> Task<> {
    co_await sleepFor(0ms);
    throw std::runtime_error("later");
  });
  sendNumbers("Asker", 2);
  for (int i = 0; i < 2; ++i) EXPECT_THROW(harness.runUntilIdle(), std::runtime_error);
  harness.runUntilIdle();
  EXPECT_THAT(messages, ElementsAre("stage Batch threw std::runtime_error: whole",
                                    "stage Waiter threw std::runtime_error: later"));
}

TEST_F(Asks, RefusalFailsAtOnce) {
  addAsker();
  auto& service = harness.standIn("Service");
  service.setFull();
  sendNumbers("Asker", 1);
  harness.runUntilIdle();
  service.close();
  sendNumbers("Asker", 1);
  harness.runUntilIdle();
  EXPECT_THAT(causes, ElementsAre(Cause::Refused, Cause::Refused));
  EXPECT_THAT(messages,
              ElementsAre("stage Service refused the question: it is full", HasSubstr("it is closed")));
}

TEST_F(Asks, LateOrSecondReplyIsHarmless) {
  addAsker();
  auto& service = harness.standIn("Service");
  sendNumbers("Asker", 2);
  harness.advance(199ms);
  const auto answered = service.take<Question>();
  const auto late = service.take<Question>();
  EXPECT_TRUE(answered->reply());
  EXPECT_FALSE(answered->reply(number(1)));
  EXPECT_TRUE(late->isAwaited());
  harness.advance(1ms);
  EXPECT_THAT(messages, ElementsAre("stage Service did not reply within 200 ms"));
  EXPECT_FALSE(late->isAwaited());
  EXPECT_EQ(harness.stop(), 0);
  EXPECT_FALSE(late->reply(number(1)));
  EXPECT_FALSE(Question(1).fail("nobody has asked"));
}

TEST_F(Asks, DroppingAnEarlierTryDoesNotFailTheRetry) {
  add("Asker", [&](EventPtr) -> Task<> {
    const EventPtr asked = question(4);
    co_await attempt(ask(sink("Service"), asked, 10ms));
    const EventPtr answer = co_await ask(sink("Service"), asked, 10ms);
    seen.push_back(valueOf(answer));
  });
  auto& service = harness.standIn("Service");
  sendNumbers("Asker", 1);
  harness.advance(10ms);
  service.take<Question>();
  harness.runUntilIdle();
  replyDouble(service.take<Question>());
  harness.runUntilIdle();
  EXPECT_THAT(seen, ElementsAre(8));
}

TEST_F(Asks, DeadlineEndsTheWaitAndTheEventCountsAsExpired) {
  add("Asker", [&](EventPtr) -> Task<> { co_await ask(sink("Service"), question(), 1h); }, {"deadline=50"});
  harness.standIn("Service");
  sendNumbers("Asker", 1);
  harness.advance(50ms);
  EXPECT_EQ(harness.counts("Asker").expired, 1U);
  EXPECT_EQ(harness.log(), "");
}

TEST_F(Asks, QuestionThatExpiresInItsQueueTellsTheAsker) {
  addAsker();
  harness.add("Service", onEvent([&](const EventPtr& event) {
                const DeadlineScope scope(0ms);
                sink("Late")->enqueue(event);
              }));
  harness.standIn("Late");
  sendNumbers("Asker", 1);
  harness.runUntilIdle();
  EXPECT_THAT(causes, ElementsAre(Cause::Expired));
}

class AskingThreads : public UnderEachManager {};
RUN_UNDER_EACH_MANAGER(AskingThreads);

TEST_P(AskingThreads, RepliesRaceTimeoutsAndEachKeyKeepsItsOrder) {
  for (const int threads : {1, 4}) {
    constexpr int kKeys = 16;
    constexpr int kEvents = 3000;
    const auto elsewhere = std::make_shared<FiniteQueue>();
    std::array<std::vector<int>, kKeys> seen;  // with no lock
    Occupancy inside;
    Sandstorm sandstorm(config());
    ManagerIF& manager = sandstorm.getManager();
    const SinkPtr service =
        manager.createStage("Service", onEvent(replyDouble), {"threadPool.initialThreads=2"})->getSink();
    const auto branch = [&](SinkPtr sink, int value, int& sum) -> Task<> {
      try {
        const EventPtr answer = co_await ask(sink, question(value), value % 3 == 0 ? 20us : 30s);
        EXPECT_EQ(valueOf(answer), 2 * value);
      } catch (const AwaitException& error) {
        EXPECT_EQ(error.getCause(), value % 3 == 0 ? Cause::TimedOut : Cause::Refused);
      }
      inside.enter();
      ++sum;
      inside.leave();
    };
    const StagePtr asker = manager.createStage("Asker", coroutine([&](EventPtr event) -> Task<> {
                                                 const Keyed& keyed = *event_cast<Keyed>(event);
                                                 int sum = 0;
                                                 co_await whenAll(branch(service, keyed.value, sum),
                                                                  branch(elsewhere, keyed.value, sum));
                                                 EXPECT_EQ(sum, 2);
                                                 seen.at(keyed.key).push_back(keyed.value);
                                               }),
                                               {"threadPool.initialThreads=" + std::to_string(threads)});
    const std::jthread replier([&] {
      for (int i = 0; i < kEvents; ++i) replyDouble(receive(*elsewhere, 1).front());
    });
    for (int i = 0; i < kEvents; ++i) asker->getSink()->blocking_enqueue(keyed(i % kKeys, i), -1);
    await([&] { return countsOf(asker).handled == kEvents; });
    EXPECT_EQ(sandstorm.stop(), 0);
    EXPECT_LE(inside.most(), threads);
    for (const std::vector<int>& values : seen) EXPECT_TRUE(std::ranges::is_sorted(values));
  }
}

}  // namespace
}  // namespace test
