#include "SimulatedStage.h"
#include "support/Testing.h"

namespace test {
namespace {

/// A type, a service time, and whether that is exponential. The target is 20 service times.
class Conditioning : public ::testing::TestWithParam<std::tuple<std::string, double, bool>> {
 protected:
  const std::string type = std::get<0>(GetParam());
  const double service = std::get<1>(GetParam());
  const double target = 20 * service;
  SimulatedStage stage{{type, {target}}, {service, std::get<2>(GetParam())}};

  /// Cheap events are simulated for less than the 3 s allowed, which is stricter and keeps the test quick.
  const double settling = std::min(std::max(3.0, 150 * service), 0.8 + 150 * service);
};

INSTANTIATE_TEST_SUITE_P(, Conditioning,
                         ::testing::Combine(::testing::Values("direct", "mm1", "pid", "multiclass"),
                                            ::testing::Values(50e-6, 50e-3), ::testing::Bool()),
                         [](const auto& run) {
                           return std::get<0>(run.param) +
                                  (std::get<1>(run.param) < 1e-3 ? "Cheap" : "Dear") +
                                  (std::get<2>(run.param) ? "Exponential" : "Constant");
                         });

TEST_P(Conditioning, HoldsTheTargetUnderOverloadAndLetsGoAfterIt) {
  const double load = service < 1e-3 ? 2 : 10;
  stage.offer({load}, settling);
  const SimulatedStage::Result steady = stage.offer({load}, 1000 * service);
  EXPECT_LE(steady.top().p90, 1.2 * target);
  EXPECT_GE(steady.goodput, type == "mm1" ? 0.8 : 0.95) << "the M/M/1 model leaves 13% spare at this target";
  EXPECT_LE(steady.mostOutstanding, 45);

  EXPECT_LT(stage.offer({0.5}, 2.5).top().lastRefusal, 2);
}

TEST_P(Conditioning, RefusesNothingAfterABurstAndSilence) {
  ASSERT_GT(stage.offer({10}, 500 * service).top().refusedShare(), 0.3);
  EXPECT_NE(stage.control.limitAt(stage.now()), std::nullopt);
  stage.rest(2);
  EXPECT_EQ(stage.control.limitAt(stage.now()), std::nullopt);
  EXPECT_EQ(stage.offer({0.65}, 500 * service).top().refused, 0);
  EXPECT_FALSE(stage.control.isShedding());
}

TEST_P(Conditioning, AdmitsALoadThatFitsFromAColdStart) {
  EXPECT_LT(stage.offer({0.69}, 5000 * service).top().refusedShare(), 0.001);
}

class EachType : public ::testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(, EachType, ::testing::Values("direct", "mm1", "pid", "multiclass"),
                         [](const auto& run) { return run.param; });

TEST_P(EachType, HandlerSlowerThanTheTargetKeepsATrickleAndRecovers) {
  SimulatedStage stage({GetParam(), {0.01}}, {0.05, true});
  stage.offer({5}, 10);
  const SimulatedStage::Result slow = stage.offer({5}, 30);
  EXPECT_GT(slow.goodput, 0.7);
  EXPECT_LE(slow.mostOutstanding, 2);

  stage.handler.service = 0.0005;
  stage.offer({0.6}, 2);
  EXPECT_EQ(stage.offer({0.6}, 1).top().refused, 0);
}

TEST_P(EachType, FollowsAChangeInServiceTime) {
  SimulatedStage stage({GetParam(), {0.04}}, {0.002, true});
  for (const double service : {0.002, 0.0004, 0.002}) {
    stage.handler.service = service;
    stage.offer({3}, 2);
    const SimulatedStage::Result steady = stage.offer({3}, 1);
    EXPECT_LE(steady.top().p90, 1.25 * 0.04) << service;
    EXPECT_GE(steady.goodput, 0.8) << service;
  }
}

TEST_P(EachType, HoldsTheTargetHalfASecondAfterItsHandlerTurnsSlow) {
  for (const double slow : {0.001, 0.005}) {
    SimulatedStage stage({GetParam(), {0.1}}, {20e-6});
    stage.offer({2000 * 20e-6}, 1);
    stage.handler.service = slow;
    EXPECT_LE(stage.offer({2000 * slow}, 0.5).mostOutstanding, 0.35 / slow) << slow;
    const SimulatedStage::Result after = stage.offer({2000 * slow}, 1);
    EXPECT_LE(after.top().p90, 0.1) << slow;
    EXPECT_GE(after.goodput, 0.8) << slow;
  }
}

TEST_P(EachType, RefusesSoonWhenAQuickHandlerHangs) {
  SimulatedStage stage({GetParam(), {0.1}}, {20e-6});
  stage.offer({2000 * 20e-6}, 1);
  stage.handler.service = 10;
  EXPECT_LE(stage.offer({2000 * 10}, 5).mostOutstanding, 500);
}

TEST_P(EachType, RefusesNothingForOnePauseOfTheMachine) {
  SimulatedStage stage({GetParam(), {0.1}}, {100e-6, true});
  stage.offer({0.5}, 1);
  ASSERT_TRUE(stage.control.admit(stage.now(), 0, 1));
  stage.control.completed(stage.now(), {.admittedAt = stage.now(), .response = 0.05, .service = 0.05});
  EXPECT_EQ(stage.offer({0.5}, 1).top().refused, 0);
}

TEST_P(EachType, UsesEveryThread) {
  SimulatedStage stage({GetParam(), {0.2}}, {0.01, true, 8});
  stage.offer({4}, 3);
  const SimulatedStage::Result steady = stage.offer({4}, 2);
  EXPECT_LE(steady.top().p90, 1.2 * 0.2);
  EXPECT_GE(steady.goodput, 0.9);
}

TEST(AdmissionControl, IdleStageAdmitsEvenABatchTooLargeForTheTarget) {
  AdmissionControl control({"direct", {0.001}});
  EXPECT_TRUE(control.admit(at(0), 0, 100'000));
  EXPECT_FALSE(control.admit(at(0), 0, 1));
  control.forget(100'000);
  EXPECT_TRUE(control.admit(at(0), 0, 1));
}

TEST(AdmissionControl, HandlerThatNeverReturnsBoundsTheBacklog) {
  AdmissionControl control({"direct", {0.1}});
  for (int i = 0; i < 10'000; ++i) control.admit(at(i * 1e-5), 0, 1);
  EXPECT_LE(control.load().outstanding, 129);
}

TEST(AdmissionControl, OneCallThatIsStuckKeepsNothingFromTheOtherThreads) {
  SimulatedStage stage({"direct", {0.1}}, {0.001, false, 4});
  stage.offer({0.01}, 5);
  ASSERT_TRUE(stage.control.admit(stage.now(), 0, 1));
  stage.rest(5);
  EXPECT_EQ(stage.offer({0.01}, 5).top().refused, 0);
}

// Alone, its p90 would be 11.5 service times.
TEST(Multiclass, TopClassThatBarelyFitsMeetsItsTarget) {
  constexpr double kService = 50e-6;
  SimulatedStage stage({"multiclass", {20 * kService, 20 * kService}}, {kService, true});
  stage.offer({2, 0.8}, 0.5);
  const SimulatedStage::Result steady = stage.offer({2, 0.8}, 8);
  EXPECT_LE(steady.top().p90, 0.82 * 20 * kService);
  EXPECT_GE(steady.goodput, 0.93);
}

TEST(Multiclass, TopClassThatFitsMeetsItsTargetAndLosesNothing) {
  for (const double service : {200e-6, 50e-3}) {
    SimulatedStage stage({"multiclass", {20 * service, 20 * service}}, {service, true});
    EXPECT_LT(stage.offer({5, 0.6}, 500 * service).top().refusedShare(), 0.01) << "as the overload begins";
    stage.offer({5, 0.6}, 0.5);
    const SimulatedStage::Result steady = stage.offer({5, 0.6}, 2000 * service);
    EXPECT_LT(steady.top().refusedShare(), 0.01);
    EXPECT_LE(steady.top().p90, 20 * service);
    EXPECT_GT(steady.byClass[0].refusedShare(), 0.9);
    EXPECT_GE(steady.goodput, 0.95) << "the lower class gets what is left";
  }
}

TEST(Multiclass, ClassesAreShedFromTheBottomAndTheTopOneLast) {
  SimulatedStage stage({"multiclass", {0.1, 0.1, 0.05}}, {0.001, true});
  stage.offer({2, 2, 0.3}, 3);
  const SimulatedStage::Result middleTooMuch = stage.offer({2, 2, 0.3}, 3);
  EXPECT_GT(middleTooMuch.byClass[0].refusedShare(), 0.98);
  EXPECT_NEAR(middleTooMuch.byClass[1].refusedShare(), 0.65, 0.05);
  EXPECT_EQ(middleTooMuch.top().refused, 0);

  stage.offer({1, 1, 3}, 3);
  const SimulatedStage::Result topTooMuch = stage.offer({1, 1, 3}, 3);
  EXPECT_LE(topTooMuch.top().p90, 1.2 * 0.05);
  EXPECT_NEAR(topTooMuch.top().refusedShare(), 0.67, 0.05);
}

}  // namespace
}  // namespace test
