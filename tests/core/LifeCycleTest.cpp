#include "support/Testing.h"

namespace test {
namespace {

using LifeCycle = UnderEachManager;
RUN_UNDER_EACH_MANAGER(LifeCycle);

TEST_P(LifeCycle, StopDrainsThePipelineThenDestroysInReverse) {
  Strings destroyed;
  int arrived = 0;
  SandstormConfig settings = config();
  addScriptedStage(
      settings, "a",
      {.event =
           [](EventPtr event) {
             std::this_thread::sleep_for(100us);
             Sandstorm::getSandstorm()->getManager().getStage("b")->getSink()->enqueue(std::move(event));
           },
       .destroy = [&] { destroyed.emplace_back("a"); }});
  addScriptedStage(
      settings, "b",
      {.event = [&](const EventPtr&) { ++arrived; }, .destroy = [&] { destroyed.emplace_back("b"); }});
  Sandstorm sandstorm(settings);
  const SinkPtr sink = sandstorm.getManager().getStage("a")->getSink();
  for (int i = 0; i < 200; ++i) sink->enqueue(number(i));
  sandstorm.getManager().shutdown(3);
  sandstorm.getManager().shutdown(4);
  EXPECT_EQ(sandstorm.wait(), 3);
  EXPECT_EQ(arrived, 200);
  EXPECT_THAT(destroyed, ElementsAre("b", "a"));
  EXPECT_THROW(sandstorm.getManager().createStage("late", handler({})), std::logic_error);
}

TEST_P(LifeCycle, TimeoutReportsWhatIsLeftAndNeverDestroysARunningHandler) {
  Gate gate;
  bool destroyed = false;
  {
    Sandstorm sandstorm(config({"global.shutdownTimeout=20"}));
    const StagePtr stage = sandstorm.getManager().createStage(
        "slow",
        handler({.event = [&](const EventPtr&) { gate.pass(); }, .destroy = [&] { destroyed = true; }}));
    for (int i = 0; i < 8; ++i) stage->getSink()->enqueue(number(i));
    gate.awaitArrivals(1);
    EXPECT_EQ(sandstorm.stop(), 1);
    EXPECT_TRUE(sandstorm.hasStuckHandler());
    EXPECT_FALSE(destroyed);
    EXPECT_TRUE(mentions(log.text(), {"stage slow discarded 7 events", "stage slow is still running"}));
    gate.open();
  }
  EXPECT_TRUE(destroyed);
}

TEST_P(LifeCycle, StopGivesUpWhenAStuckHandlerHoldsALockThatItNeeds) {
  std::mutex shared;
  Gate gate;
  Sandstorm sandstorm(config({"global.shutdownTimeout=0"}));
  const auto stuck = sandstorm.getManager().createStage("stuck", onEvent([&](const EventPtr&) {
                                                          const std::lock_guard lock(shared);
                                                          gate.pass();
                                                        }));
  sandstorm.getManager().createStage("later",
                                     handler({.destroy = [&] { const std::lock_guard lock(shared); }}));
  stuck->getSink()->enqueue(number(0));
  gate.awaitArrivals(1);
  EXPECT_EQ(sandstorm.stop(), 1);
  EXPECT_TRUE(sandstorm.hasStuckHandler());
  EXPECT_EQ(occurrences(log.text(), "stage stuck is still running"), 1);
  gate.open();
}

TEST_P(LifeCycle, FailedStartDoesNotWaitForAStuckHandler) {
  const auto gate = std::make_shared<Gate>();
  const int threads = threadCount();
  SandstormConfig settings = config({"global.shutdownTimeout=0"});
  addScriptedStage(settings, "stuck",
                   {.init = [](ConfigDataIF& data) { data.getStage()->getSink()->enqueue(number(0)); },
                    .event = [gate](const EventPtr&) { gate->pass(); }});
  addScriptedStage(settings, "broken", {.init = [gate](ConfigDataIF&) {
                     gate->awaitArrivals(1);
                     throw std::runtime_error("no");
                   }});
  EXPECT_THROW(Sandstorm{settings}, StageInitException);
  gate->open();
  await([&] { return threadCount() <= threads; }, "the runtime's threads to end");
}

TEST_P(LifeCycle, SenderThatNeverCeasesCostsNoAcceptedEvent) {
  Sandstorm sandstorm(config({"global.shutdownTimeout=2000"}));
  const StagePtr stage = sandstorm.getManager().createStage(
      "s", onEvent([](const EventPtr&) { std::this_thread::sleep_for(1ms); }), {"queueThreshold=20"});
  const std::jthread sender([sink = stage->getSink()] {
    while (sink->blocking_enqueue(number(0), -1)) {
    }
  });
  await([&] { return countsOf(stage).accepted > 20; });
  EXPECT_EQ(sandstorm.stop(), 0);
  EXPECT_EQ(countsOf(stage).handled, countsOf(stage).accepted);
}

TEST_P(LifeCycle, FailedInitDestroysTheStagesAlreadyStarted) {
  Strings destroyed;
  SandstormConfig settings = config();
  const auto note = [&](const char* name) { return [&destroyed, name] { destroyed.emplace_back(name); }; };
  addScriptedStage(
      settings, "a",
      {.init = [](ConfigDataIF& data) { data.getManager().getStage("d")->getSink()->enqueue(number(1)); },
       .destroy = note("a")});
  addScriptedStage(settings, "b", {.destroy = note("b")});
  addScriptedStage(
      settings, "c",
      {.init = [](ConfigDataIF&) { throw std::runtime_error("no database"); }, .destroy = note("c")});
  settings.addStage("d", "DevNullHandler");
  EXPECT_THROW(Sandstorm{settings}, StageInitException);
  EXPECT_THAT(destroyed, ElementsAre("b", "a"));
  EXPECT_TRUE(mentions(log.text(), {"stage c failed to start", "no database", "stage d discarded 1 event "}));
}

TEST_P(LifeCycle, ExceptionsOfAnyTypeAreCountedAndLoggedSparingly) {
  Sandstorm sandstorm(config());
  const StagePtr stage = sandstorm.getManager().createStage("thrower", onEvent([](const EventPtr& event) {
                                                              if (valueOf(event) % 2 == 0) throw 42;
                                                            }));
  for (int i = 0; i < 2000; ++i) stage->getSink()->enqueue(number(i));
  EXPECT_EQ(sandstorm.stop(), 0);
  EXPECT_EQ(countsOf(stage).failed, 1000U);
  EXPECT_EQ(countsOf(stage).handled, 1000U);
  EXPECT_TRUE(mentions(log.text(), {"ERROR thrower: the handler threw the int 42", "1000 events in all"}));
  EXPECT_LT(occurrences(log.text(), "\n"), 50);
}

TEST_P(LifeCycle, CrashOnExceptionStopsWithStatusOne) {
  Sandstorm sandstorm(config({"global.crashOnException=true"}));
  const StagePtr stage = sandstorm.getManager().createStage(
      "s", onEvent([](const EventPtr&) { throw std::runtime_error("broken"); }));
  auto events = numbers(3);
  stage->getSink()->enqueue_many(events);
  EXPECT_EQ(sandstorm.wait(), 1);
  EXPECT_TRUE(mentions(log.text(), {"FATAL s:", "broken", "discarded 2 events"}));
}

TEST_P(LifeCycle, DestroyThatThrowsIsAFailure) {
  Sandstorm sandstorm(config());
  sandstorm.getManager().createStage("s", handler({.destroy = [] { throw std::runtime_error("unsaved"); }}));
  EXPECT_EQ(sandstorm.stop(), 1);
  EXPECT_THAT(log.text(), HasSubstr("unsaved"));
}

TEST_P(LifeCycle, StagesMayDestroyThemselvesAndEachOther) {
  Gate bothRunning;
  std::atomic<int> destroyed{0};
  Sandstorm sandstorm(config());
  ManagerIF& manager = sandstorm.getManager();
  const auto count = [&] { ++destroyed; };
  manager.createStage(
      "inInit", handler({.init = [](ConfigDataIF& data) { data.getStage()->destroy(); }, .destroy = count}));
  for (const auto& [name, victim] : {std::pair{"a", "b"}, std::pair{"b", "a"}, std::pair{"self", "self"}}) {
    const auto strike = [&, victim = victim](const EventPtr&) {
      bothRunning.pass();
      manager.destroyStage(victim);
    };
    manager.createStage(name, handler({.event = strike, .destroy = count}))->getSink()->enqueue(number(0));
  }
  bothRunning.awaitArrivals(3);
  bothRunning.open();
  await([&] { return destroyed == 4; });
  EXPECT_EQ(sandstorm.stop(), 0);
  EXPECT_EQ(destroyed, 4);
  EXPECT_EQ(log.text(), "");
}

TEST_P(LifeCycle, StageIsDestroyedWhileOthersSendToIt) {
  const Sandstorm sandstorm(config());
  for (int round = 0; round < 30; ++round) {
    std::atomic<int> accepted{0};
    std::atomic<int> handled{0};
    const StagePtr stage = sandstorm.getManager().createStage(
        "target", onEvent([&](const EventPtr&) { ++handled; }), {"queueThreshold=64"});
    {
      std::array<std::jthread, 3> senders;
      for (std::jthread& sender : senders) {
        sender = std::jthread([&, sink = stage->getSink()] {
          while (sink->blocking_enqueue(number(0), -1)) ++accepted;
        });
      }
      await([&] { return handled > round * 10; });
      stage->destroy();
    }
    ASSERT_EQ(handled, accepted);
  }
}

TEST_P(LifeCycle, ThousandRoundsAccountForEveryEvent) {
  const std::array settings{config({"global.shutdownTimeout=0"}), config()};
  static_cast<void>(Sandstorm(settings[0]).getManager().createStage("warm", handler({})));
  const int threads = threadCount();
  std::uint64_t discarded = 0;
  for (int round = 0; round < 1000; ++round) {
    std::atomic<std::uint64_t> seen{0};
    std::atomic<bool> destroyed{false};
    std::atomic<bool> late{false};
    std::weak_ptr<StageIF> watched;
    {
      auto sandstorm = std::make_unique<Sandstorm>(settings.at(round % 2));
      const auto count = [&](const EventPtr&) {
        if (destroyed) late = true;
        ++seen;
      };
      const StagePtr last = sandstorm->getManager().createStage(
          "last", handler({.event = count, .destroy = [&] { destroyed = true; }}));
      const StagePtr first = sandstorm->getManager().createStage(
          "first", onEvent([last](EventPtr event) { last->getSink()->enqueue_lossy(std::move(event)); }));
      watched = last;
      for (int i = 0; i < 50; ++i) first->getSink()->enqueue(number(i));
      const int status = sandstorm->stop();
      sandstorm.reset();

      const EventCounts in = countsOf(first);
      const EventCounts out = countsOf(last);
      ASSERT_EQ(in.handled + in.discarded, 50U);
      ASSERT_EQ(in.handled, out.accepted + out.refused);
      ASSERT_EQ(out.accepted, seen + out.discarded);
      ASSERT_EQ(status, in.discarded + out.discarded + out.refused > 0 ? 1 : 0);
      ASSERT_TRUE(round % 2 == 0 || seen == 50);
      discarded += in.discarded + out.discarded;
    }
    ASSERT_TRUE(destroyed && !late && watched.expired());
  }
  std::uint64_t reported = 0;
  std::istringstream words(log.text());
  for (std::string word; words >> word;) {
    if (word == "discarded" && words >> word) reported += std::stoul(word);
  }
  EXPECT_EQ(reported, discarded);
  await([&] { return threadCount() <= threads; }, "every thread to end");
}

TEST_P(LifeCycle, UnboundedQueueWarnsOnceAtAMillion) {
  const Sandstorm sandstorm(config());
  const auto stage = sandstorm.getManager().createStage("Deep", handler({}))->getWrapper();
  stage->getThreadManager()->deregisterStage(stage);
  const SinkPtr sink = stage->getStage()->getSink();
  const EventPtr event = number(0);
  for (int round = 0; round < 2; ++round) {
    std::vector<EventPtr> nearly(999'990, event);
    sink->enqueue_many(nearly);
    EXPECT_EQ(occurrences(log.text(), "\n"), round);
    for (int i = 0; i < 20; ++i) sink->enqueue(event);
    EXPECT_EQ(occurrences(log.text(), "stages.Deep.queueThreshold"), 1);
    stage->getSource()->dequeue_all();
  }
}

TEST(Runtimes, SeveralRunAtOnceAndHandlesOutliveThem) {
  const auto out = std::make_shared<FiniteQueue>();
  StagePtr kept;
  {
    const Sandstorm older;
    const Sandstorm newer;
    EXPECT_EQ(Sandstorm::getSandstorm(), &older);
    const SinkPtr there =
        newer.getManager()
            .createStage("s", onEvent([&](const EventPtr&) {
                           out->enqueue(number(Sandstorm::getSandstorm() == &newer ? 1 : 0));
                         }))
            ->getSink();
    kept = older.getManager().createStage("s", forwardTo(there));
    kept->getSink()->enqueue(number(0));
    EXPECT_EQ(valueOf(out->blocking_dequeue(kPatienceMillis)), 1);
  }
  EXPECT_EQ(Sandstorm::getSandstorm(), nullptr);
  kept->destroy();
  EXPECT_EQ(kept->getWrapper()->getStats()->getTotalEvents(), 1);
  EXPECT_THROW(kept->getSink()->enqueue(number(0)), SinkClosedException);
}

/// A whole stage of the application's own, as SystemManagerIF allows.
class OwnStage final : public StageWrapperIF, public StageIF, public std::enable_shared_from_this<OwnStage> {
 public:
  OwnStage(HandlerPtr handler, std::shared_ptr<ThreadManagerIF> manager)
      : handler_(std::move(handler)), manager_(std::move(manager)) {}

  [[nodiscard]] const std::string& getName() const override { return name_; }
  SinkPtr getSink() override { return queue_; }
  std::shared_ptr<StageWrapperIF> getWrapper() override { return shared_from_this(); }
  LoggerIF& getLogger() override { throw std::logic_error("no logger"); }
  StagePtr getStage() override { return shared_from_this(); }
  HandlerPtr getEventHandler() override { return handler_; }
  std::shared_ptr<SourceIF> getSource() override { return queue_; }
  std::shared_ptr<ThreadManagerIF> getThreadManager() override { return manager_; }
  std::shared_ptr<StageStatsIF> getStats() override { return nullptr; }
  std::shared_ptr<ResponseTimeControllerIF> getResponseTimeController() override { return nullptr; }
  std::shared_ptr<BatchSorterIF> getBatchSorter() override { return nullptr; }
  void setBatchSorter(std::shared_ptr<BatchSorterIF> /*sorter*/) override {}
  void init() override { manager_->registerStage(shared_from_this()); }
  void destroy() override {
    handler_->destroy();
    manager_->deregisterStage(shared_from_this());
  }

 private:
  const std::string name_ = "own";
  const std::shared_ptr<FiniteQueue> queue_ = std::make_shared<FiniteQueue>();
  HandlerPtr handler_;
  std::shared_ptr<ThreadManagerIF> manager_;
};

TEST_P(LifeCycle, RunsAWrapperOfTheApplicationsOwn) {
  std::vector<int> seen;
  Sandstorm sandstorm(config());
  SystemManagerIF& system = sandstorm.getSystemManager();
  EXPECT_EQ(system.getThreadManager(), system.getThreadManager(GetParam()));
  const auto own = std::make_shared<OwnStage>(
      handler({.event = [&](const EventPtr& event) { seen.push_back(valueOf(event)); },
               .destroy = [&] { seen.push_back(3); }}),
      system.getThreadManager());
  system.createStage(own, true);
  EXPECT_THROW(system.createStage(own, false), StageNameAlreadyBoundException);
  for (int i = 0; i < 3; ++i) sandstorm.getManager().getStage("own")->getSink()->enqueue(number(i));
  EXPECT_EQ(sandstorm.stop(), 0);
  EXPECT_EQ(seen, upTo(4));
}

TEST_P(LifeCycle, WrapperOfTheApplicationsOwnIsNotRunDuringItsDestroy) {
  Sandstorm sandstorm(config());
  std::atomic<int> handled = 0;
  SinkPtr sink;
  const auto own = std::make_shared<OwnStage>(handler({.event = [&](const EventPtr&) { ++handled; },
                                                       .destroy =
                                                           [&] {
                                                             sink->enqueue(number(0));
                                                             std::this_thread::sleep_for(30ms);
                                                           }}),
                                              sandstorm.getSystemManager().getThreadManager());
  sink = sandstorm.getSystemManager().createStage(own, true)->getSink();
  EXPECT_EQ(sandstorm.stop(), 1);
  EXPECT_EQ(handled, 0);
  EXPECT_THAT(log.text(), HasSubstr("stage own discarded 1"));
}

}  // namespace
}  // namespace test
