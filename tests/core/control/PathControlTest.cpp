#include "SimulatedPath.h"
#include "support/Testing.h"

namespace test {
namespace {

using Steps = std::vector<SimulatedPath::Step>;

constexpr double kPathTarget = 0.1;
constexpr int kTimer = SimulatedPath::kTimer;

double capacityOf(const Steps& steps) {
  double capacity = INFINITY;
  for (const SimulatedPath::Step& step : steps) capacity = std::min(capacity, step.threads / step.service);
  return capacity;
}

struct Shape {
  std::string name;
  Steps before;
  Steps after;
};

Steps eightWith(int slow, double service) {
  Steps steps(8, {0.001});
  steps[slow].service = service;
  return steps;
}

class PathShape : public ::testing::TestWithParam<Shape> {};
INSTANTIATE_TEST_SUITE_P(
    , PathShape,
    ::testing::Values(
        Shape{"LastToFirst", {{1e-4}, {1e-4}, {0.002}}, {{0.004}, {1e-4}, {1e-4}}},
        Shape{"SpeedsUp", {{1e-4}, {0.005}}, {{0.002}, {1e-4}}},
        Shape{"TimerFirst", {{0.05, kTimer}, {0.004}}, {{0.05, kTimer}, {0.002}}},
        Shape{"TimerGrows", {{0.002}, {0.01, kTimer}}, {{0.002}, {0.06, kTimer}}},
        Shape{"ManyThreads", {{1e-4}, {0.01, 4}}, {{1e-4}, {0.02, 4}}},
        Shape{"EightStages", eightWith(7, 0.002), eightWith(0, 0.004)},
        Shape{"Exponential", {{1e-4, 1, true}, {0.002, 1, true}}, {{0.003, 1, true}, {1e-4, 1, true}}}),
    [](const auto& run) { return run.param.name; });

TEST_P(PathShape, HoldsItsTargetFromAColdStartAndAfterAChange) {
  for (const double load : {2, 100}) {
    SimulatedPath path({"direct", {kPathTarget}}, GetParam().before);
    for (const auto& [steps, settling] : {std::pair(GetParam().before, 1.0), {GetParam().after, 0.5}}) {
      path.steps = steps;
      path.offer({load * capacityOf(steps)}, settling);
      const SimulatedPath::Tally steady = path.offer({load * capacityOf(steps)}, load > 2 ? 1 : 5).front();
      EXPECT_LE(steady.p90, kPathTarget) << load;
      EXPECT_GE(steady.inTime / capacityOf(steps), steps[0].exponential ? 0.85 : 0.95) << load;
    }
  }
}

TEST_P(PathShape, RefusesNothingThatFitsWhenColdOrAfterALullOrAnOverload) {
  SimulatedPath path({"direct", {kPathTarget}}, GetParam().before);
  const double capacity = capacityOf(path.steps);
  EXPECT_EQ(path.offer({0.7 * capacity}, 5).front().refused, 0);
  path.offer({0.02 * capacity}, 5);
  EXPECT_EQ(path.offer({0.7 * capacity}, 2).front().refused, 0);
  path.offer({5 * capacity}, 2);
  path.offer({0.7 * capacity}, 1);
  EXPECT_EQ(path.offer({0.7 * capacity}, 5).front().refused, 0);
}

TEST(PathControl, OverloadedRouteCostsAnotherClassNothingWhicheverRanksHigher) {
  for (const std::string type : {"direct", "multiclass"}) {
    for (const int slow : {0, 1}) {
      std::vector<std::vector<int>> routes{{0, 1}, {0, 1}};
      std::vector<double> rates{1400, 1400};
      routes[slow] = {0, 2};
      rates[slow] = 2000;
      SimulatedPath path({type, {kPathTarget, kPathTarget}}, {{1e-5}, {5e-4, 1, true}, {0.005}}, routes);
      EXPECT_EQ(path.offer(rates, 1)[1 - slow].refused, 0);
      const auto steady = path.offer(rates, 2);
      EXPECT_EQ(steady[1 - slow].refused, 0);
      EXPECT_LE(steady[slow].p90, kPathTarget);
      EXPECT_GE(steady[slow].inTime, 190);
    }
  }
}

TEST(PathControl, HigherClassGetsASharedBottleneckFirst) {
  SimulatedPath path({"multiclass", {kPathTarget, kPathTarget}}, {{1e-5}, {0.001, 1, true}},
                     {{0, 1}, {0, 1}});
  path.offer({5000, 600}, 1);
  const auto steady = path.offer({5000, 600}, 3);
  EXPECT_LT(steady[1].refused, 0.01 * steady[1].offered);
  EXPECT_LE(steady[1].p90, kPathTarget);
  EXPECT_GE(steady[0].inTime + steady[1].inTime, 950);
}

TEST(PathControl, RequestsThatNeverEndStopCountingOnceOthersOvertakeThem) {
  SimulatedPath path({"direct", {kPathTarget}}, {{0.001}});
  path.offer({500}, 1);
  while (path.control.admit(path.now(), 0, 1)) {
  }
  path.offer({500}, 5);
  EXPECT_EQ(path.offer({500}, 2).front().refused, 0);
  EXPECT_LT(path.control.outstanding(), 20);
}

TEST(PathControl, RequestsThatTheirClientsGiveUpDoNotPassForCapacity) {
  SimulatedPath path({"direct", {kPathTarget}}, {{0.005}});
  path.offer({2000}, 2);
  const TimePoint admittedAt = path.now() - 40ms;
  for (int i = 0; i < 1000; ++i) {
    const PathControl::Entry entry{admittedAt, 0, 1000};
    path.control.finished(path.now(), entry, admittedAt, PathControl::End::Cancelled);
  }
  EXPECT_LE(path.control.limitAt(path.now()).value_or(INFINITY), 1.1 * kPathTarget / 0.005);
}

TEST(PathControl, PathThatHangsIsOfferedOneRequestASecond) {
  SimulatedPath path({"direct", {kPathTarget}}, {{20e-6}});
  path.offer({2000}, 1);
  path.steps[0].service = 100;
  path.offer({2000}, 1);
  const int backlog = path.control.outstanding();
  EXPECT_LT(backlog, 500);
  path.offer({2000}, 3);
  EXPECT_NEAR(path.control.outstanding() - backlog, 3, 1);
}

}  // namespace
}  // namespace test
