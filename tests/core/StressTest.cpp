// The shared pool with fewer workers than cores, as many, and more. Locks may be biased.
#include <sandstorm/core/base/BiasedLock.h>

#include <random>

#include "support/Testing.h"

namespace test {
namespace {

class Stress : public ::testing::TestWithParam<Strings> {
  void SetUp() override { BiasedLock::allowBias(); }
};
INSTANTIATE_TEST_SUITE_P(, Stress, ::testing::ValuesIn(kEachPool));

// Events wander at random among stages of both managers and several limits, some of which sleep.
TEST_P(Stress, MixedGraphLosesNothingAndKeepsEveryLimit) {
  constexpr int kStages = 12;
  constexpr int kEvents = 400;
  std::array<SinkPtr, kStages> sinks;
  std::array<Occupancy, kStages> inside;
  std::atomic<int> finished{0};
  Sandstorm sandstorm{SandstormConfig(GetParam())};
  for (int i = 0; i < kStages; ++i) {
    const auto wander = [&, i](EventPtr event) {
      inside.at(i).enter();
      const int left = --event_cast<Number>(event)->value;
      const auto choice = std::minstd_rand(left * 7919 + i + 1)() / 16;
      if (choice % 199 == 0) std::this_thread::sleep_for(300us);
      inside.at(i).leave();
      left > 0 ? sinks.at(choice % kStages)->enqueue(std::move(event)) : void(++finished);
    };
    sinks.at(i) = sandstorm.getManager()
                      .createStage("s", onEvent(wander),
                                   {i % 4 == 0 ? "threadManager=TPSTM" : "threadManager=TPPTM",
                                    "threadPool.initialThreads=" + std::to_string(1 + i % 3)})
                      ->getSink();
  }
  for (int i = 0; i < kEvents; ++i) sinks.at(i % kStages)->enqueue(number(i + 1));
  await([&] { return finished == kEvents; });
  EXPECT_EQ(sandstorm.stop(), 0);
  for (int i = 0; i < kStages; ++i) EXPECT_LE(inside.at(i).most(), 1 + i % 3);
}

// Enough cheap events for the width to be tuned. An outside thread adds more, and reads the counts,
// throughout.
TEST_P(Stress, CheapEventsFromEachSenderKeepTheirOrder) {
  constexpr int kStages = 6;
  constexpr int kOutside = kStages;
  struct Numbered final : QueueElementIF {
    int from = 0;
    int sequence = 0;
    int hopsLeft = 0;
  };
  std::array<StagePtr, kStages> stages;
  std::array<std::array<int, kStages>, kStages + 1> sent{};
  std::array<std::array<int, kStages + 1>, kStages> received{};
  std::atomic<int> outOfOrder{0};
  std::atomic<int> finished{0};
  const auto send = [&](int from, int to, int hops) {
    auto event = makeEvent<Numbered>();
    event->from = from;
    event->sequence = sent.at(from).at(to)++;
    event->hopsLeft = hops;
    stages.at(to)->getSink()->enqueue(std::move(event));
  };
  Sandstorm sandstorm{SandstormConfig(GetParam())};
  for (int i = 0; i < kStages; ++i) {
    stages.at(i) = sandstorm.getManager().createStage(
        "s", onEvent([&, i, random = std::minstd_rand(i + 1)](const EventPtr& event) mutable {
          const Numbered& got = *event_cast<Numbered>(event);
          if (got.sequence != received.at(i).at(got.from)++) ++outOfOrder;
          got.hopsLeft > 0 ? send(i, static_cast<int>(random() / 16 % kStages), got.hopsLeft - 1)
                           : void(++finished);
        }));
  }
  constexpr int kEvents = 200;
  for (int i = 0; i < kEvents; ++i) {
    send(kOutside, i % kStages, 500);
    EXPECT_EQ(countsOf(stages.at(i % kStages)).failed, 0U);
    if (i % 20 == 0) await([&] { return finished > i - 30; });
  }
  EXPECT_EQ(sandstorm.stop(), 0);
  EXPECT_EQ(finished, kEvents);
  EXPECT_EQ(outOfOrder, 0);
}

// Each event finds the workers somewhere else on their way to sleep.
TEST_P(Stress, NoWakeUpIsLostAtAnyGapBetweenEvents) {
  const auto out = std::make_shared<FiniteQueue>();
  Sandstorm sandstorm{SandstormConfig(GetParam())};
  const SinkPtr blocker = sandstorm.getManager()
                              .createStage("blocks", onEvent([&](EventPtr event) {
                                             const BlockingScope blocking;
                                             out->enqueue(std::move(event));
                                           }))
                              ->getSink();
  const std::array sinks{blocker, sandstorm.getManager().createStage("a", forwardTo(out))->getSink(),
                         sandstorm.getManager().createStage("b", forwardTo(blocker))->getSink()};
  std::mt19937 random(1);
  for (int round = 0; round < 1000; ++round) {
    const std::size_t count = 1 + random() % 3;
    for (std::size_t i = 0; i < count; ++i) sinks.at(random() % sinks.size())->enqueue(number(round));
    ASSERT_EQ(valuesOf(receive(*out, count)), std::vector(count, round));
    spinFor(1us * (random() % 70));
  }
  EXPECT_EQ(sandstorm.stop(), 0);
}

TEST_P(Stress, TimersOfManyStagesEachKeepTheirOrder) {
  constexpr int kStages = 20;
  constexpr int kEach = 50;
  std::array<ssTimer, kStages> timers;
  std::array<std::shared_ptr<FiniteQueue>, kStages> outs;
  Sandstorm sandstorm{SandstormConfig(GetParam())};
  for (int i = 0; i < kStages; ++i) {
    outs.at(i) = std::make_shared<FiniteQueue>();
    const auto setTimers = [&, i](const EventPtr& /*event*/) {
      const auto deadline = ssTimer::now() + 1ms;
      for (int value = 0; value < kEach; ++value)
        timers.at(i).registerEvent(deadline, number(value), outs.at(i));
    };
    sandstorm.getManager().createStage("s", onEvent(setTimers))->getSink()->enqueue(number(0));
  }
  for (const auto& out : outs) EXPECT_EQ(valuesOf(receive(*out, kEach)), upTo(kEach));
  EXPECT_EQ(sandstorm.stop(), 0);
}

TEST(BiasedLock, ExcludesWhileItsBiasIsEarnedAndRevoked) {
  if (!BiasedLock::allowBias()) GTEST_SKIP() << "the kernel has no membarrier";
  std::array<BiasedLock, 2> locks;
  std::array<long, 2> counts{};
  std::atomic<long> taken{0};
  const std::uint64_t before = BiasedLock::counts().revocations;
  const auto takeInStreaks = [&](unsigned seed) {
    std::mt19937 random(seed);
    for (int streak = 0; streak < 12; ++streak) {
      const std::size_t which = random() % locks.size();
      const auto length = static_cast<long>(random() % 8000);
      for (long i = 0; i < length; ++i) {
        const std::lock_guard lock(locks.at(which));
        ++counts.at(which);
      }
      taken += length;
      std::this_thread::sleep_for(1us * (random() % 300));
    }
  };
  for (unsigned round = 0; round < 4; ++round) {  // later threads inherit the biases of those that have ended
    const std::jthread one(takeInStreaks, 3 * round);
    const std::jthread other(takeInStreaks, 3 * round + 1);
    takeInStreaks(3 * round + 2);
  }
  EXPECT_EQ(counts[0] + counts[1], taken);
  EXPECT_GT(BiasedLock::counts().revocations, before);
}

TEST(BiasedLock, OneThreadSoonNeedsNoAtomicInstruction) {
  if (!BiasedLock::allowBias()) GTEST_SKIP() << "the kernel has no membarrier";
  const std::uint64_t before = BiasedLock::counts().atomicLocks;
  std::jthread([] {
    BiasedLock lock;
    for (int i = 0; i < 100'000; ++i) const std::lock_guard held(lock);
  }).join();
  EXPECT_LT(BiasedLock::counts().atomicLocks - before, 100U);
}

}  // namespace
}  // namespace test
