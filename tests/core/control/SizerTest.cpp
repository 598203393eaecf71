// The controllers of pool and batch, on a simulated clock.
#include <sandstorm/core/control/BatchSizer.h>
#include <sandstorm/core/control/PoolSizer.h>
#include <sandstorm/core/exec/DelayedAllocation.h>

#include "SimulatedStage.h"
#include "support/Testing.h"

namespace test {
namespace {

/// Events as a fluid: each takes a thread for `service`, and no more than `cores` threads make progress.
struct SimulatedPool {
  explicit SimulatedPool(const PoolSizer::Settings& settings) : sizer(settings, at(0)) {}

  /// Returns the mean size.
  double run(double rate, double seconds) {
    constexpr double kDelay = 0.1;
    const int steps = static_cast<int>(seconds / kDelay);
    double sizes = 0;
    for (int step = 0; step < steps; ++step) {
      now += kDelay;
      offered += rate * kDelay;
      const double jitter = std::normal_distribution(1.0, 0.03)(random);
      const double done = std::min(waiting(), std::min(sizer.size(), cores) * kDelay / service * jitter);
      finished += done;
      const int running =
          waiting() >= 1 ? sizer.size() : static_cast<int>(std::ceil(done * service / kDelay));
      sizes +=
          sizer.update({at(now), static_cast<std::uint64_t>(offered), static_cast<std::uint64_t>(finished),
                        static_cast<std::size_t>(waiting()), std::min(running, sizer.size())});
    }
    return sizes / steps;
  }

  [[nodiscard]] double waiting() const { return offered - finished; }

  PoolSizer sizer;
  double service = 0.02;
  int cores = 1000;
  double now = 0;
  double offered = 0;
  double finished = 0;
  std::mt19937 random{1};
};

TEST(PoolSizer, KeepsUpWithASleepingHandlerAndShrinksAfterwards) {
  for (const bool autoMaxDetect : {false, true}) {
    SimulatedPool pool({.most = 20, .autoMaxDetect = autoMaxDetect});
    pool.run(500, 3);
    EXPECT_LT(pool.waiting(), 10) << autoMaxDetect;
    EXPECT_LE(pool.run(500, 5), 14) << autoMaxDetect;
    EXPECT_LT(pool.waiting(), 10) << autoMaxDetect;
    pool.run(0, 2.5);
    EXPECT_EQ(pool.sizer.size(), 1) << autoMaxDetect;
  }
}

TEST(PoolSizer, HonoursItsBoundsAndItsThreshold) {
  SimulatedPool pool({.least = 2, .most = 6, .initial = 3, .threshold = 1000});
  EXPECT_EQ(pool.run(500, 2), 3) << "the queue is below the threshold";
  pool.run(500, 5);
  EXPECT_EQ(pool.sizer.size(), 6);
  pool.run(0, 20);
  EXPECT_EQ(pool.sizer.size(), 2);
}

TEST(PoolSizer, AutoMaxDetectSettlesNearTheCoresAndFollowsThem) {
  SimulatedPool pool({.most = 200, .autoMaxDetect = true});
  pool.service = 0.001;
  for (const int cores : {2, 12, 4}) {
    pool.cores = cores;
    pool.run(50'000, 40);
    const double size = pool.run(50'000, 30);
    EXPECT_GE(size, 0.9 * cores);
    EXPECT_LE(size, 1.35 * cores);
  }
}

TEST(PoolSizer, AutoMaxDetectJudgesTrialsThatSpanSeveralBursts) {
  SimulatedPool pool({.most = 200, .autoMaxDetect = true});
  pool.service = 0.001;
  pool.cores = 2;
  for (int burst = 0; burst < 60; ++burst) {
    pool.run(8000, 0.11);
    pool.run(0, 0.71);
  }
  EXPECT_LE(pool.sizer.size(), 4);
}

TEST(PoolSizer, WithoutAutoMaxDetectABacklogTakesItToTheMaximum) {
  SimulatedPool pool({.most = 20});
  pool.cores = 2;
  pool.run(500, 3);
  EXPECT_EQ(pool.sizer.size(), 20);
}

/// A saturated handler whose turn takes `fixed`, and `each` for every event.
struct SimulatedBatches {
  /// Returns the throughput as a share of the largest batch's.
  double run(double fixed, double each, double seconds) {
    double events = 0;
    const double began = now;
    while (now < began + seconds) {
      const double pause = std::bernoulli_distribution(0.002)(random) ? 0.004 : 0;
      const double turn =
          (fixed + each * static_cast<double>(next)) * std::normal_distribution(1.0, 0.05)(random);
      now += turn;
      events += static_cast<double>(next);
      next = sizer.record(at(now), next, fromMillis(1000 * (turn + pause)));
    }
    return events / (now - began) * (fixed / 1024 + each);
  }

  BatchSizer sizer{{.least = 1, .most = 1024}, at(0)};
  std::size_t next = 1024;
  double now = 0;
  std::mt19937 random{1};
};

TEST(BatchSizer, FindsTheSmallestBatchThatKeepsTheThroughput) {
  SimulatedBatches batches;
  for (const auto& [fixed, largest] : {std::pair{50e-6, 200U}, std::pair{0.0, 8U}, std::pair{200e-6, 600U}}) {
    batches.run(fixed, 10e-6, 4);
    EXPECT_GE(batches.run(fixed, 10e-6, 1), 0.92) << fixed;
    EXPECT_LE(batches.sizer.size(), largest) << fixed;
  }
}

TEST(BatchSizer, StaysWithinItsBounds) {
  BatchSizer sizer({.least = 16, .most = 64}, at(0));
  std::size_t next = 64;
  for (int turn = 0; turn < 5000; ++turn) {
    next = sizer.record(at(turn * 1e-3), next, next * 10us);
    ASSERT_GE(next, 16U);
    ASSERT_LE(next, 64U);
  }
  EXPECT_EQ(sizer.size(), 16U);
}

TEST(BatchSizer, GrowsAgainFromJustAboveItsLeast) {
  SimulatedBatches batches{{{.least = 16, .most = 1024}, at(0)}};
  batches.run(7e-6, 10e-6, 6);
  ASSERT_LT(batches.sizer.size(), 21U);
  batches.run(500e-6, 10e-6, 6);
  EXPECT_GT(batches.sizer.size(), 300U);
}

TEST(BatchSizer, LightLoadLeavesRoomForABurst) {
  BatchSizer sizer({.least = 1, .most = 256}, at(0));
  for (int turn = 0; turn < 1000; ++turn) sizer.record(at(turn * 1e-2), 1, 100us);
  EXPECT_EQ(sizer.size(), 256U);
}

TEST(DelayedAllocation, EachEventThatOutlastsTheDelayEarnsOneThread) {
  DelayedAllocation allocation(1, 10ms);
  const auto quick = allocation.begin(at(0));
  EXPECT_FALSE(allocation.grant(at(0.009), 1));
  allocation.end(quick);

  const auto slow = allocation.begin(at(1));
  EXPECT_EQ(allocation.nextChance(at(1)), at(1) + 10ms);
  EXPECT_TRUE(allocation.grant(at(1.011), 1));
  EXPECT_FALSE(allocation.grant(at(5), 2));
  EXPECT_EQ(allocation.needed(), 2);
  allocation.end(slow);
  EXPECT_EQ(allocation.needed(), 1);
  EXPECT_FALSE(allocation.grant(at(6), 1));
}

}  // namespace
}  // namespace test
