#include <gtest/gtest.h>

#include "simulation/Simulation.h"

namespace test {
namespace {

using namespace std::chrono_literals;

/// The cores' worth of work that gets done, once the scheduler has settled.
double coresAtWork(Simulation& simulation, Nanos work, int events, int stages, Nanos settling, Nanos span) {
  for (int event = 0; event < events; ++event) simulation.send(event % stages, UINT64_MAX);
  simulation.runFor(settling);
  const std::uint64_t before = simulation.totals().steps;
  simulation.runFor(span);
  return static_cast<double>(simulation.totals().steps - before) * toSeconds(work) / toSeconds(span);
}

TEST(SimulatedScheduler, RandomLoadsAllFinishAndThenEveryThreadSleeps) {
  for (unsigned seed = 1; seed <= 200; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto oneOf = [&](const auto& choices) { return choices[random() % choices.size()]; };
    const int stages = 1 + static_cast<int>(random() % 40);
    Simulation simulation(oneOf(std::array{1, 2, 3, 16, 64}), {},
                          {.graph = randomGraph(stages, seed),
                           .work = oneOf(std::array<Nanos, 5>{0ns, 300ns, 2us, 30us, 150us}),
                           .blockingShare = oneOf(std::array{0.0, 0.0, 0.01, 0.5}),
                           .seed = seed});
    Simulation::Totals expected;
    for (int burst = 0; burst < 6; ++burst) {
      for (auto count = random() % 12; count > 0; --count, ++expected.finishedEvents) {
        const std::uint64_t steps = 1 + random() % 60;
        simulation.send(static_cast<int>(random() % stages), steps);
        expected.steps += steps;
      }
      ASSERT_NO_THROW(simulation.runFor(oneOf(std::array<Nanos, 4>{1us, 40us, 300us, 5ms})));
    }
    ASSERT_NO_THROW(simulation.runFor(5s));
    ASSERT_EQ(simulation.totals().finishedEvents, expected.finishedEvents);
    ASSERT_EQ(simulation.totals().steps, expected.steps);
    ASSERT_TRUE(simulation.isAsleep());
  }
}

TEST(SimulatedScheduler, EachChainGetsACoreAndLeavesThePoolsLockAlone) {
  for (const int cpus : {2, 16, 64}) {
    Simulation simulation(cpus, {}, {.graph = separateChains(cpus), .work = 5us});
    EXPECT_GT(coresAtWork(simulation, 5us, cpus, cpus, 3ms, 2ms), 0.95 * cpus);
    const std::uint64_t locks = simulation.totals().poolLocks;
    simulation.runFor(2ms);
    EXPECT_LE(simulation.totals().poolLocks - locks, 6U) << "only the monitor takes it";
  }
}

TEST(SimulatedScheduler, TwoEventsInOneGraphKeepTwoCoresBusy) {
  Simulation simulation(2, {}, {.graph = randomGraph(40, 7), .work = 5us});
  EXPECT_GT(coresAtWork(simulation, 5us, 2, 40, 1ms, 20ms), 1.8);
}

TEST(SimulatedScheduler, OneEventWakesOneWorker) {
  for (const Nanos work : {200ns, 5000ns, 200'000ns}) {
    Simulation simulation(16, {}, {.graph = randomGraph(20, 3), .work = work});
    simulation.runFor(1ms);
    simulation.send(0, UINT64_MAX);
    simulation.runFor(10ms);
    EXPECT_EQ(simulation.totals().wakeUps, 1U);
    EXPECT_EQ(simulation.mostAtOnce(), 1);
  }
}

TEST(SimulatedScheduler, CheapEventsGetASecondCoreOnlyIfItHelps) {
  const Simulation::Costs farApart{.transfer = 400ns};
  Simulation separate(2, farApart, {.graph = separateChains(2), .work = 300ns});
  EXPECT_GT(coresAtWork(separate, 300ns, 2, 2, 20ms, 20ms), 1.6);

  Simulation entangled(2, farApart, {.graph = randomGraph(5, 1), .work = 300ns});
  EXPECT_GT(coresAtWork(entangled, 300ns, 4, 5, 20ms, 20ms), 0.88);
  EXPECT_EQ(entangled.width(), 1);
}

/// Ticks every millisecond, with workers that always have more to share.
struct TunedLoad {
  /// Returns the share of the ticks that were spent at `expected`.
  double shareAt(int expected, const std::function<double(int)>& eventsEachTick, int ticks) {
    int hits = 0;
    for (int tick = 0; tick < ticks; ++tick) {
      events += static_cast<std::uint64_t>(eventsEachTick(width));
      width = tuner.update({.now = now += 1ms, .events = events, .cheapWorkers = width, .crowded = true});
      hits += width == expected ? 1 : 0;
    }
    return static_cast<double>(hits) / ticks;
  }

  WidthTuner tuner{64};
  TimePoint now;
  std::uint64_t events = 0;
  int width = 1;
};

TEST(WidthTuner, FindsTheBestWidthFollowsAChangeAndSeldomLeavesIt) {
  TunedLoad load;
  for (const int best : {16, 2, 64, 1}) {
    const auto peaked = [best](int width) {
      return 10'000.0 * std::min(width, best) * best / std::max(width, best);
    };
    load.shareAt(best, peaked, 1500);
    EXPECT_GT(load.shareAt(best, peaked, 3000), 0.97) << best;
  }
}

TEST(WidthTuner, NoiseAloneSeldomEarnsAnotherWorker) {
  TunedLoad load;
  std::mt19937 random(1);
  std::uniform_real_distribution<double> noise(8'000, 12'000);
  EXPECT_GT(load.shareAt(1, [&](int /*width*/) { return noise(random); }, 100'000), 0.9);
}

}  // namespace
}  // namespace test
