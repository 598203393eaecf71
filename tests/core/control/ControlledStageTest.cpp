// The controllers on real stages. How well they steer is tested on a simulated clock.
#include "support/Testing.h"

namespace test {
namespace {

using Controlled = UnderEachManager;
RUN_UNDER_EACH_MANAGER(Controlled);

const Strings kTenSecondTarget = {"global.rtController.enable=true",
                                  "global.rtController.targetResponseTime=10000"};

struct Stamped final : TimeStampedEvent {};

struct OnlyEven final : EnqueuePredicateIF {
  bool accept(const QueueElementIF& event) override { return event_cast<Number>(event)->value % 2 == 0; }
};

int admittedOf(const SinkPtr& sink, int offered, const std::function<EventPtr(int)>& make = number) {
  int admitted = 0;
  for (int i = 0; i < offered; ++i) admitted += sink->enqueue_lossy(make(i)) ? 1 : 0;
  return admitted;
}

// Such a flood gets passes, which skip the controllers.
TEST_P(Controlled, FloodOfCheapEventsGetsExactlyItsRateLimit) {
  const Sandstorm sandstorm(config());
  const SinkPtr sink = sandstorm.getManager()
                           .createStage("s", handler({}), {"rateLimit.rate=0", "rateLimit.depth=50000"})
                           ->getSink();
  EXPECT_EQ(admittedOf(sink, 60'000), 50'000);
}

TEST_P(Controlled, FloodOfOneClassCostsAnotherAHundredthOfItsBurstAtMost) {
  const Sandstorm sandstorm(config());
  const SinkPtr sink =
      sandstorm.getManager()
          .createStage("s", handler({}),
                       {"rateLimit.rate=0", "rateLimit.multiclass.class1Rate=0", "rateLimit.depth=20000"})
          ->getSink();
  EXPECT_EQ(admittedOf(sink, 25'000), 20'000);
  const int admitted = admittedOf(sink, 25'000, [](int /*index*/) { return makeEvent<Classed>(1); });
  EXPECT_GE(admitted, 19'800);
  EXPECT_LE(admitted, 20'000);
}

TEST_P(Controlled, PredicateThatIsSetInAFloodIsAskedForEveryEvent) {
  const Sandstorm sandstorm(config());
  const SinkPtr sink =
      sandstorm.getManager().createStage("s", handler({}), {"rateLimit.rate=1000000000"})->getSink();
  EXPECT_EQ(admittedOf(sink, 5000), 5000);
  sink->setEnqueuePredicate(std::make_shared<OnlyEven>());
  EXPECT_EQ(admittedOf(sink, 5000), 2500);
}

// The events that have passes are ahead of those that the controller measures.
TEST_P(Controlled, HandlerThatTurnsSlowInAFloodIsNoticedByEventsWithPasses) {
  constexpr int kSlowEvents = 100;
  Gate gate;
  const Sandstorm sandstorm(config(kTenSecondTarget));
  const auto handle = [&](const EventPtr& event) {
    const int value = valueOf(event);
    if (value > 0) std::this_thread::sleep_for(2ms);
    if (value == kSlowEvents) gate.pass();
  };
  const SinkPtr sink = sandstorm.getManager().createStage("s", onEvent(handle))->getSink();
  const auto cheap = [](int /*index*/) { return number(0); };
  const auto send = [&](int value) {
    while (sink->size() > 500 || !sink->enqueue_lossy(number(value))) std::this_thread::yield();
  };
  for (int i = 0; i < 20'000; ++i) send(0);
  for (int value = 1; value <= kSlowEvents; ++value) send(value);
  gate.awaitArrivals(1);
  EXPECT_LT(admittedOf(sink, 30'000, cheap), 15'000);  // 5,000 fit the target
  gate.open();
}

TEST_P(Controlled, EachTypeShedsAnOverloadAndAdmitsAgainAfterIt) {
  const Sandstorm sandstorm(config());
  for (const std::string type : {"direct", "mm1", "pid", "multiclass"}) {
    const StagePtr stage = sandstorm.getManager().createStage(
        type, onEvent([](const EventPtr&) { std::this_thread::sleep_for(1ms); }),
        {"rtController.enable=true", "rtController.type=" + type, "rtController.targetResponseTime=20"});
    await([&] {
      admittedOf(stage->getSink(), 100);
      return countsOf(stage).handled > 20;
    });
    EXPECT_GT(countsOf(stage).refused, 0U);
    EXPECT_LE(stage->getSink()->size(), 200);
    await([&] { return countsOf(stage).handled == countsOf(stage).accepted; });
    EXPECT_TRUE(stage->getSink()->enqueue_lossy(number(0)));
  }
}

TEST_P(Controlled, ThresholdAndPredicateStillApplyBesideTheController) {
  Gate gate;
  const Sandstorm sandstorm(config(kTenSecondTarget));
  const SinkPtr sink =
      sandstorm.getManager()
          .createStage("s", onEvent([&](const EventPtr&) { gate.pass(); }), {"queueThreshold=3"})
          ->getSink();
  EXPECT_EQ(sink->getEnqueuePredicate(), nullptr);
  sink->setEnqueuePredicate(std::make_shared<OnlyEven>());
  sink->enqueue(number(0));
  gate.awaitArrivals(1);
  EXPECT_FALSE(sink->enqueue_lossy(number(1)));
  EXPECT_EQ(admittedOf(sink, 20), 3);
  gate.open();
}

TEST_P(Controlled, PredicateDoesNotReplaceTheControllerButDisablingDoes) {
  Gate gate;
  const Sandstorm sandstorm(config(kTenSecondTarget));
  const StagePtr stage =
      sandstorm.getManager().createStage("s", onEvent([&](const EventPtr&) { gate.pass(); }));
  stage->getSink()->setEnqueuePredicate(std::make_shared<OnlyEven>());
  EXPECT_LT(admittedOf(stage->getSink(), 1000), 200);
  const auto controller = stage->getWrapper()->getResponseTimeController();
  EXPECT_EQ(controller->getTarget(), 10000);
  controller->disable();
  EXPECT_EQ(admittedOf(stage->getSink(), 1000), 500);
  EXPECT_THROW(controller->setTarget(0), std::invalid_argument);
  gate.open();
}

TEST_P(Controlled, AbortedEventsAreNotCountedAsOutstanding) {
  const Sandstorm sandstorm(config(kTenSecondTarget));
  const SinkPtr sink = sandstorm.getManager().createStage("s", handler({}))->getSink();
  for (int i = 0; i < 50; ++i) {
    std::vector<EventPtr> events = numbers(100);
    ASSERT_NO_THROW(sink->enqueue_abort(sink->enqueue_prepare(events)));
  }
}

TEST_P(Controlled, MeasuresTheAgeOfStampedEventsAndOtherwiseTheTimeInTheStage) {
  const Sandstorm sandstorm(config(kTenSecondTarget));
  const auto percentileOf = [&](const std::function<EventPtr()>& make) {
    const StagePtr stage = sandstorm.getManager().createStage("s", handler({}));
    stage->getSink()->enqueue(make());
    await([&] { return countsOf(stage).handled == 1; });
    return stage->getWrapper()->getStats()->get90thRT();
  };
  const auto hourOld = [] {
    auto event = makeEvent<Stamped>();
    event->timestamp -= 1h;
    return event;
  };
  EXPECT_GE(percentileOf(hourOld), 3'600'000);
  const double plain = percentileOf([] { return number(0); });
  EXPECT_GT(plain, 0);
  EXPECT_LT(plain, kPatienceMillis);
}

TEST_P(Controlled, RateLimitsComeFromTheConfigByClass) {
  const Sandstorm sandstorm(config());
  const auto sinkWith = [&](const Strings& keys) {
    return sandstorm.getManager().createStage("s", handler({}), keys)->getSink();
  };
  EXPECT_EQ(admittedOf(sinkWith({"rateLimit.rate=0.001", "rateLimit.depth=5"}), 20), 5);

  const SinkPtr classed =
      sinkWith({"rateLimit.multiclass.class0Rate=0", "rateLimit.multiclass.class2Rate=0.001"});
  const auto ofClass = [](int requestClass) { return [=](int) { return makeEvent<Classed>(requestClass); }; };
  EXPECT_EQ(admittedOf(classed, 9, ofClass(0)), 0);
  EXPECT_EQ(admittedOf(classed, 9, ofClass(1)), 9) << "it has no rate";
  EXPECT_EQ(admittedOf(classed, 9, ofClass(2)), 1);
  EXPECT_EQ(admittedOf(classed, 9, ofClass(77)), 0);
}

TEST_P(Controlled, RefusedBatchCostsNoTokens) {
  const Sandstorm sandstorm(config({"global.rateLimit.rate=0.001", "global.rateLimit.depth=3"}));
  const SinkPtr sink = sandstorm.getManager().createStage("s", handler({}))->getSink();
  std::vector<EventPtr> four = numbers(4);
  EXPECT_THROW(sink->enqueue_many(four), SinkFullException);
  EXPECT_EQ(admittedOf(sink, 9), 3);
}

TEST_P(Controlled, PoolGrowsForBlockedHandlersUpToItsMaximumAndShrinksWhenIdle) {
  const TempDir dir;
  Gate gate;
  Occupancy occupancy;
  const Sandstorm sandstorm(
      config({"global.threadPool.sizeController.enable=true", "global.threadPool.maxThreads=6",
              "global.threadPool.sizeController.delay=5",
              "global.threadPool.sizeController.idleTimeThreshold=20", "global.profile.enable=true",
              "global.profile.delay=5", "global.profile.filename=" + dir.path("profile")}));
  const StagePtr stage = sandstorm.getManager().createStage("s", onEvent([&](const EventPtr&) {
                                                              occupancy.enter();
                                                              gate.pass();
                                                              occupancy.leave();
                                                            }));
  admittedOf(stage->getSink(), 100);
  gate.awaitArrivals(6);
  await([&] { return occurrences(readFile(dir.path("profile")), " pr1 6 ") > 2; });
  gate.open();
  await([&] {
    const std::string profile = readFile(dir.path("profile"));
    return profile.find(" pr1 1 ", profile.rfind(" pr1 6 ")) != std::string::npos;
  });
  EXPECT_EQ(occupancy.most(), 6);
}

TEST_P(Controlled, BatchControllerShrinksBatchesThatGainNothingDownToMinBatch) {
  std::atomic<std::size_t> largest{0};
  std::atomic<int> smallInARow{0};
  const Sandstorm sandstorm(
      config({"global.batchController.enable=true", "global.batchController.minBatch=4",
              "global.batchController.maxBatch=32", "global.batchController.recalcWindow=1"}));
  const SinkPtr sink = sandstorm.getManager()
                           .createStage("s",
                                        handler({.batch =
                                                     [&](EventBatch events) {
                                                       largest = std::max(largest.load(), events.size());
                                                       smallInARow = events.size() >= 4 && events.size() <= 8
                                                                         ? smallInARow + 1
                                                                         : 0;
                                                       std::this_thread::sleep_for(events.size() * 300us);
                                                     }}),
                                        {"queueThreshold=200"})
                           ->getSink();
  await([&] {
    admittedOf(sink, 200);
    return smallInARow >= 8;
  });
  EXPECT_EQ(largest, 32U);
}

TEST_P(Controlled, ControllersPublishTheirStateAndOnlyWhenOn) {
  const TempDir dir;
  {
    const Sandstorm sandstorm(
        config({"global.profile.enable=true", "global.profile.filename=" + dir.path("profile")}));
    sandstorm.getManager().createStage(
        "On", handler({}),
        {"rtController.enable=true", "rtController.targetResponseTime=5",
         "threadPool.sizeController.enable=true", "batchController.enable=true"});
    const StagePtr off = sandstorm.getManager().createStage("Off", handler({}));
    EXPECT_EQ(off->getWrapper()->getResponseTimeController(), nullptr);
  }
  const std::string profile = readFile(dir.path("profile"));
  EXPECT_TRUE(mentions(profile, {"RTController 90thRT(us) On", "RTController limit On",
                                 "TPController avgThreads On", "AggThrottle aggTarget for On"}));
  EXPECT_EQ(occurrences(profile, "Off"), 2);
}

TEST(ControlKeys, MistakesAreErrorsThatNameTheKey) {
  const std::vector<std::pair<Strings, std::string>> cases = {
      {{"rtController.enable=true"}, "rtController.targetResponseTime"},
      {{"rtController.targetResponseTime=0"}, "more than 0"},
      {{"rtController.targetResponseTime=-5"}, "more than 0"},
      {{"rtController.multiclass.class1Target=0"}, "more than 0"},
      {{"rtController.type=fuzzy"}, "one of direct, mm1, pid, multiclass"},
      {{"rtController.enable=true", "rtController.type=multiclass", "rtController.multiclass.class1Target=9"},
       "class0Target"},
      {{"threadPool.minThreads=5", "threadPool.maxThreads=4"}, "above threadPool.maxThreads"},
      {{"threadPool.allocation=lazy"}, "one of preallocated, onDemand, delayed"},
      {{"batchController.minBatch=9", "batchController.maxBatch=8"}, "above batchController.maxBatch"},
  };
  const Sandstorm running;
  for (const auto& mistake : cases) {
    const Strings& keys = mistake.first;
    for (const std::string section : {"global.", "stages.s."}) {
      EXPECT_THAT(messageOf<ConfigException>([&] {
                    Strings settings;
                    for (const std::string& key : keys) settings.push_back(section + key);
                    SandstormConfig config(settings);
                    addScriptedStage(config, "s", {});
                    checkConfig(config);
                  }),
                  HasSubstr(mistake.second));
    }
    EXPECT_THAT(messageOf<ConfigException>([&] { running.getManager().createStage("s", handler({}), keys); }),
                HasSubstr(mistake.second));
  }
}

}  // namespace
}  // namespace test
