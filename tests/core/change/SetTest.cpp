#include <future>

#include "ChangeFixture.h"

namespace test {
namespace {

class Set : public ChangingRuntime {
 protected:
  /// The stage is then in its first event, until the gate opens.
  void startBlocked(const Strings& settings = {}) {
    start([this](int) { return onEvent([this](const EventPtr&) { gate.pass(); }); }, settings);
    sink->enqueue(number(0));
    gate.awaitArrivals(1);
  }

  int admittedOf(int offered) {
    int admitted = 0;
    while (offered-- > 0) admitted += sink->enqueue_lossy(number(1)) ? 1 : 0;
    return admitted;
  }

  std::string refusalOf(const Strings& assignments) {
    return messageOf<std::exception>([&] { set(assignments); });
  }

  StageReport report(const std::string& name = "Puppet") {
    const std::vector<StageReport> stages = findHost(&manager())->report().stages;
    return *std::ranges::find(stages, name, &StageReport::name);
  }

  void TearDown() override {
    gate.open();
    runtime.reset();
  }

  Occupancy inside;
};
RUN_UNDER_EACH_MANAGER(Set);

TEST_P(Set, AThresholdComesMovesAndGoes) {
  startBlocked();
  set({"stages.Puppet.QUEUETHRESHOLD=3"});
  EXPECT_EQ(admittedOf(10), 3);
  EXPECT_THAT(messageOf<SinkFullException>([this] { sink->enqueue(number(1)); }),
              HasSubstr("queueThreshold is 3"));
  EXPECT_EQ(report().queueCapacity, -1);

  auto blocked = std::async(std::launch::async, [this] { return sink->blocking_enqueue(number(1), -1); });
  set({"stages.Puppet.queueThreshold=4"});
  EXPECT_TRUE(blocked.get());
  set({"stages.Puppet.queueThreshold=1"});
  EXPECT_EQ(sink->size(), 4);
  set({"stages.Puppet.queueThreshold=-1"});
  EXPECT_EQ(admittedOf(10), 10);
  EXPECT_EQ(report().queueCapacity, 2048);
}

TEST_P(Set, ACapacityPausesAndResumesSenders) {
  startBlocked();
  const StagePtr sender = manager().createStage("Sender", forwardTo(sink));
  set({"stages.Puppet.queueCapacity=4"});
  for (const EventPtr& event : numbers(100)) sender->getSink()->enqueue(event);
  await([this] { return report("Sender").paused; });
  EXPECT_EQ(sink->size(), 5);
  set({"stages.Puppet.queueCapacity=1000"});
  await([this] { return sink->size() == 100; });
}

TEST_P(Set, ARateComesMovesAndGoes) {
  startBlocked();
  set({"stages.Puppet.rateLimit.rate=0.001", "stages.Puppet.rateLimit.depth=5"});
  EXPECT_EQ(admittedOf(10), 5);
  set({"stages.Puppet.rateLimit.rate=1000"});
  await([this] { return admittedOf(1) == 1; });
  set({"stages.Puppet.rateLimit.rate=-1"});
  EXPECT_EQ(admittedOf(100), 100);
}

TEST_P(Set, ATargetMoves) {
  startBlocked({"global.rtController.enable=true", "global.rtController.targetResponseTime=100"});
  const auto controller = stage->getWrapper()->getResponseTimeController();
  set({"global.rtController.targetResponseTime=50"});
  EXPECT_DOUBLE_EQ(controller->getTarget(), 50);
  set({"stages.Puppet.rtController.targetResponseTime=20"});
  set({"global.rtController.targetResponseTime=70"});
  EXPECT_DOUBLE_EQ(controller->getTarget(), 20);
}

TEST_P(Set, ADeadlineComesAndGoes) {
  start([this](int) {
    return onEvent(
        [this](const EventPtr&) { note("deadline", RequestContext::current().getDeadline() ? 1 : 0); });
  });
  for (const char* deadline : {"-1", "60000", "-1"}) {
    set({std::string("stages.Puppet.deadline=") + deadline});
    sink->enqueue(number(1));
  }
  EXPECT_THAT(nextCalls(3), ElementsAre("deadline 0", "deadline 1", "deadline 0"));
}

TEST_P(Set, MaxInFlightMoves) {
  startBlocked({"stages.Puppet.maxInFlight=1", "stages.Puppet.threadPool.initialThreads=4"});
  EXPECT_EQ(admittedOf(5), 5);
  set({"stages.Puppet.maxInFlight=3"});
  await([this] { return report().inFlight == 3; });
  EXPECT_EQ(report().maxInFlight, 3);
  EXPECT_THAT(refusalOf({"stages.Puppet.maxInFlight=-1"}), HasSubstr("cannot gain or lose its maxInFlight"));
}

TEST_P(Set, ASecondThreadKeepsTheOrderOfKeysThatWaitAlready) {
  std::array<int, 2> next{};
  Gate second;
  std::atomic<bool> isCommitted{false};
  start(
      [&](int) {
        return onEvent([&](const EventPtr& event) {
          const auto* item = event_cast<Keyed>(event);
          if (item == nullptr) return gate.pass();
          inside.enter();
          isCommitted ? second.pass() : std::this_thread::sleep_for(5ms);
          EXPECT_EQ(item->value, next.at(item->key)++);
          inside.leave();
        });
      },
      {"stages.Puppet.queueThreshold=150", "global.control.swapTimeout=30000"});
  sink->enqueue(number(0));
  gate.awaitArrivals(1);
  const std::jthread sender([this] {
    for (int i = 0; i < 4000; ++i) sink->blocking_enqueue(keyed(i % 2, i / 2), -1);
  });
  await([this] { return sink->size() == 150; });
  const auto change = changes().prepareSettings({readSetting("stages.Puppet.threadPool.initialThreads=8")});
  gate.open();
  change->attempt();
  change->commit();
  isCommitted = true;
  second.awaitArrivals(2);
  second.open();
  await([this] { return countsOf(stage).handled == 4001; });
  EXPECT_EQ(inside.most(), 2);
}

TEST_P(Set, StagesThatWaitForEachOtherAllGetTheirSecondThread) {
  start([](int) { return onEvent([](const EventPtr&) { spinFor(100us); }); },
        {"stages.Puppet.queueThreshold=1"});
  const StagePtr feeder = manager().createStage("Feeder", onEvent([this](const EventPtr& event) {
                                                  for (int i = 0; i < 20; ++i)
                                                    sink->blocking_enqueue(EventPtr(event), -1);
                                                }));
  for (const EventPtr& event : numbers(100)) feeder->getSink()->enqueue(event);
  set({"global.threadPool.initialThreads=2"});
  EXPECT_EQ(report().concurrency + report("Feeder").concurrency, 4);
}

TEST_P(Set, ASecondThreadLosesNoEventWhoseKeyThrows) {
  struct Keyless final : KeyedQueueElementIF {
    [[nodiscard]] std::uint64_t getKey() const override { throw std::runtime_error("no key"); }
  };
  start([](int) { return onEvent([](const EventPtr&) {}); });
  const auto threads = stage->getWrapper()->getThreadManager();
  threads->deregisterStage(stage->getWrapper());
  for (const EventPtr& event : {keyed(1, 0), EventPtr(makeEvent<Keyless>()), keyed(1, 1)})
    sink->enqueue(event);
  set({"stages.Puppet.threadPool.initialThreads=2"});
  threads->registerStage(stage->getWrapper());
  await([this] { return countsOf(stage).handled == 3; });
  EXPECT_EQ(report().concurrency, 2);
}

TEST_P(Set, AStageThatEndsMeanwhileDoesNotFailIt) {
  start([](int) { return onEvent([](const EventPtr&) {}); });
  manager().createStage("Brief", forwardTo(sink));
  const auto change = changes().prepareSettings({readSetting("global.threadPool.initialThreads=2")});
  manager().destroyStage("Brief");
  change->attempt();
  change->commit();
  EXPECT_EQ(report().concurrency, 2);
}

TEST_P(Set, ThreadsComeAndGo) {
  startBlocked({"stages.Puppet.threadPool.initialThreads=2"});
  EXPECT_EQ(admittedOf(1), 1);
  gate.awaitArrivals(2);
  EXPECT_EQ(admittedOf(1), 1);
  set({"stages.Puppet.threadPool.initialThreads=3"});
  gate.awaitArrivals(3);
  set({"stages.Puppet.threadPool.initialThreads=1"});
  EXPECT_EQ(report().concurrency, 1);
}

TEST_P(Set, APoolsControllerGetsNewBounds) {
  startBlocked({"stages.Puppet.threadPool.sizeController.enable=true",
                "stages.Puppet.threadPool.maxThreads=2", "stages.Puppet.threadPool.sizeController.delay=20",
                "stages.Puppet.batchController.maxBatch=1"});
  EXPECT_EQ(admittedOf(50), 50);
  gate.awaitArrivals(2);
  set({"stages.Puppet.threadPool.maxThreads=5"});
  gate.awaitArrivals(5);
  set({"stages.Puppet.threadPool.maxThreads=1"});
  EXPECT_EQ(report().concurrency, 1);
}

TEST_P(Set, AGlobalKeyReachesStagesThatAreMadeLaterButNotThoseWithTheirOwn) {
  startBlocked();
  const auto make = [this](const std::string& name, const Strings& initargs) {
    manager().createStage(name, forwardTo(sink), initargs);
  };
  make("Own", {"queueCapacity=7"});
  set({"global.queueCapacity=99"});
  make("Later", {});
  EXPECT_THAT(
      (std::array{report().queueCapacity, report("Own").queueCapacity, report("Later").queueCapacity}),
      ElementsAre(99, 7, 99));
  set({"stages.Own.queueCapacity=8"});
  manager().destroyStage("Own");
  make("Own", {"queueCapacity=7"});
  EXPECT_EQ(report("Own").queueCapacity, 8);
}

TEST_P(Set, LogLevelsMoveForAllOrForOne) {
  startBlocked();
  const StagePtr other = manager().createStage("a.b", forwardTo(sink));
  const auto debugs = [&] {
    return std::pair(stage->getLogger().enabled(LogLevel::Debug),
                     other->getLogger().enabled(LogLevel::Debug));
  };
  set({"global.log.level=debug"});
  EXPECT_EQ(debugs(), std::pair(true, true));
  set({"global.log.level=WARN", "stages.a.b.log.level=TRACE"});
  EXPECT_EQ(debugs(), std::pair(false, true));
}

TEST_P(Set, TracingComesAndGoes) {
  start(
      [this](int) {
        return onEvent([this](const EventPtr&) {
          note("traced", RequestContext::current().getTraceId().empty() ? 0 : 1);
        });
      },
      {"global.control.socket=unused"});
  for (const char* rate : {"0", "1", "0"}) {
    set({std::string("global.trace.sampleRate=") + rate});
    sink->enqueue(number(1));
  }
  EXPECT_THAT(nextCalls(3), ElementsAre("traced 0", "traced 1", "traced 0"));
}

TEST_P(Set, WhatIsWrongIsNamedAndChangesNothing) {
  startBlocked({"global.control.swapTimeout=10"});
  manager().createStage("Single", handler({.singleThreaded = true}));
  for (const auto& [assignment, cause] : std::vector<std::pair<std::string, std::string>>{
           {"stages.Puppet.deadline", "is not of the form key=value"},
           {"deadline=1", "one begins with global. or stages.NAME."},
           {"stages.Puppet.deadlin=1", "is not a key of a stage; did you mean deadline"},
           {"stages..deadline=1", "is not a key of a stage"},
           {"global.queueThreshold=1", "is not a key of <global>"},
           {"stages.Pupet.deadline=1", "did you mean Puppet"},
           {"stages.Puppet.deadline=soon", "is 'soon', but must be"},
           {"stages.Puppet.deadline=0", "deadline must be more than 0"},
           {"global.trace.sampleRate=2", "from 0 to 1"},
           {"stages.Puppet.threadPool.minThreads=30", "above threadPool.maxThreads"},
           {"stages.Puppet.class=x", "cannot change while the stages run"},
           {"stages.Puppet.initargs.deadline=1", "cannot change while the stages run"},
           {"global.admin.port=1", "cannot change while the stages run"},
           {"stages.Puppet.maxInFlight=5", "cannot gain or lose its maxInFlight"},
           {"stages.Puppet.rtController.targetResponseTime=5", "has no rtController"},
           {"global.rtController.targetResponseTime=5", "no stage has an rtController"},
           {"stages.Single.threadPool.initialThreads=2", "is single-threaded"},
           {"stages.Puppet.threadPool.initialThreads=2", "has not returned"}}) {
    EXPECT_THAT(refusalOf({"stages.Puppet.queueThreshold=1", assignment}), HasSubstr(cause));
    EXPECT_EQ(report().queueThreshold, -1) << assignment;
  }
}

}  // namespace
}  // namespace test
