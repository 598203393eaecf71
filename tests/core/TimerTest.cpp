#include <random>

#include "support/Testing.h"

namespace test {
namespace {

class Timer : public ::testing::Test {
 protected:
  std::shared_ptr<FiniteQueue> out = std::make_shared<FiniteQueue>();
  ssTimer timer;
};

TEST_F(Timer, DeliversTheVeryObjectAndNotEarly) {
  const EventPtr event = number(1);
  const auto start = std::chrono::steady_clock::now();
  const auto handle = timer.registerEvent(20, event, out);
  EXPECT_EQ(receive(*out, 1)[0], event);
  EXPECT_GE(std::chrono::steady_clock::now() - start, 20ms);
  EXPECT_EQ(timer.size(), 0);
  EXPECT_FALSE(timer.cancelEvent(handle));
  EXPECT_FALSE(timer.cancelEvent(nullptr));
}

TEST_F(Timer, EqualDatesKeepTheirOrderAndPastOnesAreDue) {
  const auto date = std::chrono::system_clock::now() + 10ms;
  timer.registerEvent(-5000, number(0), out);
  for (int i = 1; i < 100; ++i) timer.registerEvent(date, number(i), out);
  timer.registerEvent(INT64_MAX, number(-1), out);
  EXPECT_EQ(valuesOf(receive(*out, 100)), upTo(100));
  EXPECT_EQ(timer.size(), 1);
}

TEST_F(Timer, CancellingLetsGoOfTheEvent) {
  EventPtr event = number(1);
  const std::weak_ptr<QueueElementIF> watched = event;
  const auto handle = timer.registerEvent(1h, std::move(event), out);
  EXPECT_FALSE(ssTimer().cancelEvent(handle));
  timer.cancelAll();
  EXPECT_TRUE(watched.expired());
  EXPECT_FALSE(timer.cancelEvent(handle));
  EXPECT_EQ(timer.size(), 0);
  timer.doneWithTimer();
  EXPECT_THROW(timer.registerEvent(1, number(1), out), std::logic_error);
}

TEST_F(Timer, FullSinkDelaysItsOwnEventsOnly) {
  const auto full = std::make_shared<FiniteQueue>();
  const auto room = std::make_shared<QueueThresholdPredicate>(full, 0);
  full->setEnqueuePredicate(room);
  const auto doomed = timer.registerEvent(0, number(-1), full);
  for (int i = 0; i < 20; ++i) timer.registerEvent(0, number(i), full);
  timer.registerEvent(1, number(0), out);
  receive(*out, 1);
  EXPECT_EQ(timer.size(), 21);
  EXPECT_TRUE(timer.cancelEvent(doomed));
  room->setThreshold(2);
  EXPECT_EQ(valuesOf(receive(*full, 20)), upTo(20));
}

TEST_F(Timer, ClosedSinkEndsTheRegistration) {
  out->close();
  timer.registerEvent(0, number(1), out);
  EXPECT_NO_THROW(await([&] { return timer.size() == 0; }));
}

TEST_F(Timer, TenThousandCancelledNearExpiryAreCancelledOrDeliveredOnce) {
  constexpr int kTimers = 10'000;
  std::vector<int> outcomes(kTimers);
  std::mt19937 random(1);
  int delivered = 0;
  for (int i = 0; i < kTimers; ++i) {
    const auto handle = timer.registerEvent(std::chrono::microseconds(random() % 40), number(i), out);
    const auto until = std::chrono::steady_clock::now() + std::chrono::microseconds(random() % 120);
    while (std::chrono::steady_clock::now() < until) std::this_thread::yield();
    ++(timer.cancelEvent(handle) ? outcomes[i] : delivered);
  }
  for (const int i : valuesOf(receive(*out, delivered))) ++outcomes.at(i);
  timer.doneWithTimer();
  EXPECT_EQ(out->size(), 0);
  EXPECT_EQ(std::count(outcomes.begin(), outcomes.end(), 1), kTimers);
}

TEST_F(Timer, StagesShareOneThreadWhichStopsWithTheRuntime) {
  std::array<ssTimer, 50> timers;
  std::atomic<int> ticks{0};
  Sandstorm sandstorm;
  std::optional<int> threads;
  for (ssTimer& own : timers) {
    const auto self = std::make_shared<SinkPtr>();
    const auto arm = [&own, self] { own.registerEvent(1, number(0), *self); };
    sandstorm.getManager().createStage("s", handler({.init =
                                                         [=](ConfigDataIF& data) {
                                                           *self = data.getStage()->getSink();
                                                           arm();
                                                         },
                                                     .event =
                                                         [&ticks, arm](const EventPtr&) {
                                                           ++ticks;
                                                           arm();
                                                         }}));
    if (!threads) threads = threadCount();
  }
  EXPECT_LT(threadCount(), *threads + 25);
  await([&] { return ticks > 200; });
  EXPECT_EQ(sandstorm.stop(), 0);
  for (const ssTimer& own : timers) EXPECT_EQ(own.size(), 0);
}

}  // namespace
}  // namespace test
