#include "Coroutines.h"

namespace test {
namespace {

Task<int> valueAfter(std::chrono::milliseconds delay, int value) {
  co_await sleepFor(delay);
  if (value < 0) throw std::runtime_error(std::to_string(value));
  co_return value;
}

Task<int> depthOf(int levels) {
  if (levels == 0) co_return 0;
  const int below = co_await depthOf(levels - 1);
  co_return below + 1;
}

TEST_F(Coroutines, OtherEventsAreHandledWhileOneSleepsAndItCountsWhenItEnds) {
  add("S", [&](EventPtr event) -> Task<> {
    const int value = co_await valueAfter(10ms * (3 - valueOf(event)), valueOf(event));
    seen.push_back(value);
  });
  sendNumbers("S", 3);
  harness.advance(9ms);
  EXPECT_EQ(harness.counts("S").finished(), 0U);
  harness.advance(21ms);
  EXPECT_THAT(seen, ElementsAre(2, 1, 0));
  EXPECT_EQ(harness.counts("S").handled, 3U);
}

TEST_F(Coroutines, AWaitMayStandInAConditionOrBesideTemporaries) {
  struct Parcel {
    std::string text;
    std::shared_ptr<int> shared;
  };
  const auto open = [](const Parcel& parcel) {
    return valueAfter(1ms, *parcel.shared + std::stoi(parcel.text));
  };
  const auto call = [](const auto& function) { return valueAfter(1ms, function()); };
  const auto shared = std::make_shared<int>(5);
  add("S", [&](EventPtr) -> Task<> {
    if (co_await valueAfter(1ms, 1) == 1) seen.push_back(1);
    seen.push_back(co_await open({.text = "2", .shared = shared}));
    seen.push_back(co_await call([shared] { return *shared; }));
  });
  sendNumbers("S", 1);
  harness.advance(3ms);
  EXPECT_THAT(seen, ElementsAre(1, 7, 5));
  EXPECT_EQ(shared.use_count(), 1);
}

TEST_F(Coroutines, LongLoopsAndDeepCallsTakeNoStack) {
  add("S", [&](EventPtr) -> Task<> {
    int total = 0;
    for (int i = 0; i < 200'000; ++i) {
      const int one = co_await depthOf(1);
      total += one;
    }
    const int depth = co_await depthOf(200'000);
    seen = {total, depth};
  });
  sendNumbers("S", 1);
  harness.runUntilIdle();
  EXPECT_THAT(seen, ElementsAre(200'000, 200'000));
}

TEST_F(Coroutines, WhenAllOverlapsItsWaitsAndKeepsTheirOrder) {
  add("S", [&](EventPtr) -> Task<> {
    const auto [first, nothing, second, third] =
        co_await whenAll(valueAfter(20ms, 1), sleepFor(5ms), valueAfter(10ms, 2), depthOf(3));
    seen = {first, second, third};
    std::vector<Task<int>> many;
    many.reserve(100);
    for (int i = 0; i < 100; ++i) many.push_back(valueAfter(1ms * (i % 7), i));
    const std::vector<int> all = co_await whenAll(std::move(many));
    EXPECT_EQ(all, upTo(100));
    co_await whenAll(std::vector<Task<>>());
  });
  sendNumbers("S", 1);
  harness.advance(20ms);
  EXPECT_THAT(seen, ElementsAre(1, 2, 3));
  harness.advance(6ms);
  EXPECT_EQ(harness.counts("S").handled, 1U);
}

TEST_F(Coroutines, WhenAllWaitsForAllAndThrowsForTheFirstInOrder) {
  add("S", [&](EventPtr) -> Task<> {
    co_await whenAll(valueAfter(20ms, -1), valueAfter(10ms, -2), valueAfter(30ms, 3));
  });
  sendNumbers("S", 1);
  harness.advance(29ms);
  EXPECT_EQ(messageOf<std::runtime_error>([&] { harness.advance(1ms); }), "-1");
  EXPECT_EQ(harness.counts("S").failed, 1U);
}

TEST_F(Coroutines, MisuseThrows) {
  const auto twice = coroutine([&](EventPtr) -> Task<> {
    Task<int> task = depthOf(0);
    co_await task;
    co_await task;
  });
  harness.add("Twice", twice);
  add("Plain", [&](EventPtr event) -> Task<> { co_await ask(sink("Twice"), event); });
  add("AtOnce", [&](EventPtr) -> Task<> {
    const EventPtr shared = question();
    co_await whenAll(ask(sink("Keeper"), shared, 1ms), ask(sink("Keeper"), shared, 1ms));
  });
  harness.standIn("Keeper");
  sendNumbers("Twice", 1);
  EXPECT_THAT(messageOf<std::logic_error>([&] { harness.runUntilIdle(); }), HasSubstr("awaited already"));
  sendNumbers("Plain", 1);
  EXPECT_THROW(harness.runUntilIdle(), BadQueueElementException);
  sendNumbers("AtOnce", 1);
  EXPECT_THROW(harness.advance(1ms), AwaitException);
  EXPECT_EQ(harness.counts("Keeper").accepted, 1U);
  EXPECT_THROW(twice->handleEvent(number(0)), std::logic_error);
}

TEST_F(Coroutines, RequestAndScopesLastAcrossWaitsAndStayWithTheirBranch) {
  const auto timeLeft = [] {
    return static_cast<int>(RequestContext::current().getTimeLeft().value_or(-1ms) / 1ms);
  };
  const auto within = [&](std::chrono::milliseconds deadline) -> Task<> {
    const DeadlineScope scope(deadline);
    co_await sleepFor(10ms);
    seen.push_back(timeLeft());
  };
  const auto detached = [&]() -> Task<> {
    const DetachedScope scope;
    co_await sleepFor(10ms);
    seen.push_back(timeLeft());
  };
  add("S",
      [&](EventPtr) -> Task<> {
        co_await whenAll(within(50ms), detached(), within(1h));
        seen.push_back(timeLeft());
      },
      {"deadline=200"});
  sendNumbers("S", 1);
  harness.runUntilIdle();
  EXPECT_FALSE(RequestContext::current());
  harness.advance(10ms);
  EXPECT_THAT(seen, ElementsAre(40, -1, 190, 190));
}

TEST_F(Coroutines, KeyIsHeldAcrossWaitsWhileOthersPass) {
  add("S", [&](EventPtr event) -> Task<> {
    const Keyed& keyed = *event_cast<Keyed>(event);
    co_await sleepFor(keyed.key == 1 ? 100ms : 1ms);
    seen.push_back(keyed.value);
  });
  for (int i = 0; i < 6; ++i) harness.send("S", keyed(1 + i % 2, i));
  harness.advance(200ms);
  EXPECT_THAT(seen, ElementsAre(1, 3, 5, 0, 2));
  EXPECT_EQ(harness.stop(), 0);
  EXPECT_EQ(seen.back(), 4);
}

TEST_F(Coroutines, ReceiptIsSettledWhenTheCallEnds) {
  add("S",
      [&](EventPtr event) -> Task<> { co_await valueAfter(10ms, valueOf(std::exchange(event, nullptr))); });
  std::vector<Receipt::Fate> fates;
  for (const int value : {1, -1})
    harness.send("S", Receipt::attach(number(value), [&](Receipt::Fate fate) { fates.push_back(fate); }));
  harness.runUntilIdle();
  EXPECT_THAT(fates, IsEmpty());
  EXPECT_THROW(harness.advance(10ms), std::runtime_error);
  EXPECT_THAT(fates, ElementsAre(Receipt::Fate::Handled, Receipt::Fate::Failed));
}

TEST(CoroutineTraces, SpanCoversTheWaits) {
  seda::sandstorm::testing::Harness harness(SandstormConfig(Strings{"global.trace.sampleRate=1"}));
  harness.add("S", coroutine([](const EventPtr&) { return sleepFor(30ms); }));
  harness.send("S", number(0));
  harness.advance(30ms);
  ASSERT_EQ(harness.traces().size(), 1U);
  EXPECT_DOUBLE_EQ(harness.traces().front().spans.at(0).service, 0.03);
}

TEST_F(Coroutines, CompletionQueueGivesEventsInOrderOrNullAtItsTimeout) {
  CompletionQueue queue;
  add("S", [&](EventPtr) -> Task<> {
    for (int i = 0; i < 4; ++i) {
      const EventPtr event = co_await queue.next(10ms);
      seen.push_back(event ? valueOf(event) : -1);
    }
  });
  queue.getSink()->enqueue(number(1));
  sendNumbers("S", 1);
  harness.advance(15ms);
  queue.getSink()->enqueue(number(2));
  queue.getSink()->enqueue(number(3));
  harness.runUntilIdle();
  EXPECT_THAT(seen, ElementsAre(1, -1, 2, 3));
}

TEST_F(Coroutines, CompletionQueueThatGoesClosesItsSinkAndReleasesWhatIsUnread) {
  auto queue = std::make_unique<CompletionQueue>();
  const SinkPtr completions = queue->getSink();
  EventPtr event = number(1);
  const std::weak_ptr unread(event);
  completions->enqueue(std::move(event));
  EXPECT_FALSE(unread.expired());
  queue = nullptr;
  EXPECT_TRUE(unread.expired());
  EXPECT_TRUE(completions->isClosed());
  EXPECT_THROW(completions->enqueue(number(2)), SinkClosedException);
}

}  // namespace
}  // namespace test
