#include <sandstorm/api/internal/BatchSorterIF.h>

#include <deque>
#include <future>

#include "ChangeFixture.h"

namespace test {
namespace {

class Swap : public ChangingRuntime {
 protected:
  /// It notes each call, and throws in the one that is `spoilt`.
  HandlerPtr narrator(int n, const std::string& state) {
    const auto say = [this, n](const std::string& call) {
      note(call, n);
      if (call + " " + std::to_string(n) == spoilt) throw std::runtime_error("spoilt");
    };
    return role({.init = [=](Role&) { say("init"); },
                 .event = [=](Role&, const EventPtr&) { say("event"); },
                 .save = [=](Role&) { return say("save"), state; },
                 .restore = [=](Role&, std::string_view given) { say("restore" + std::string(given)); },
                 .finish = [=](Role&) { say("finish"); },
                 .destroy = [=](Role&) { say("destroy"); }});
  }

  void TearDown() override { runtime.reset(); }

  std::string spoilt;
  std::atomic<int> counted{0};
};
RUN_UNDER_EACH_MANAGER(Swap);

TEST_P(Swap, PassesTheStateAndKeepsTheQueue) {
  start([this](int n) { return narrator(n, n == 1 ? std::string("\0!", 2) : ""); });
  const auto change = attemptSwap();
  sink->enqueue(number(1));
  change->commit();
  EXPECT_THAT(nextCalls(6), ElementsAre("init 1", "save 1", "init 2", std::string("restore\0! 2", 11),
                                        "destroy 1", "event 2"));
  EXPECT_EQ(manager().getStage("Puppet")->getSink(), sink);

  swap();
  EXPECT_THAT(nextCalls(5), ElementsAre("save 2", "init 3", "restore 3", "finish 2", "destroy 2"));
}

TEST_P(Swap, ThatFailsLeavesTheOldHandlerRunning) {
  start([this](int n) { return narrator(n, ""); });
  spoilt = "save 1";
  EXPECT_TRUE(mentions(refusalOfSwap(), {"the old handler's saveState threw", "spoilt"}));
  spoilt = "init 2";
  EXPECT_THAT(refusalOfSwap(), HasSubstr("the new handler's init threw"));
  spoilt = "restore 3";
  EXPECT_THAT(refusalOfSwap(), HasSubstr("the new handler's restoreState threw"));
  attemptSwap();  // as when another worker has refused
  sink->enqueue(number(1));
  EXPECT_THAT(nextCalls(13),
              ElementsAre("init 1", "save 1", "save 1", "init 2", "save 1", "init 3", "restore 3",
                          "destroy 3", "save 1", "init 4", "restore 4", "destroy 4", "event 1"));
  EXPECT_EQ(runtime->stop(), 0);
}

TEST_P(Swap, UnderLoadKeepsOrderAndNeverRunsTwoHandlers) {
  constexpr int kKeys = 4;
  std::array<int, kKeys> next{};
  std::atomic<int> inside{0};  // the number of the handler, times its calls
  std::atomic<int> faults{0};
  std::atomic<int> current{1};
  start(
      [&](int n) {
        const auto alone = [&](Role&) { faults += inside != 0 ? 1 : 0; };
        return role({.init = alone,
                     .event =
                         [&, n](Role&, const EventPtr& event) {
                           inside += n;
                           const auto* item = event_cast<Keyed>(event);
                           faults += n != current || item->value != next.at(item->key)++ ? 1 : 0;
                           inside -= n;
                         },
                     .restore = [&, n](Role&, std::string_view) { current = n; },
                     .destroy = alone});
      },
      {"stages.Puppet.threadPool.initialThreads=3"});
  int sent = 0;
  {
    const std::jthread sender([&](const std::stop_token& stop) {
      for (; !stop.stop_requested() || sent % kKeys != 0; ++sent)
        sink->blocking_enqueue(keyed(sent % kKeys, sent / kKeys), -1);
    });
    for (int i = 0; i < 50; ++i) {
      await([this, before = countsOf(stage).handled] { return countsOf(stage).handled > before; });
      swap();
    }
  }
  EXPECT_EQ(runtime->stop(), 0);
  EXPECT_EQ(faults, 0);
  EXPECT_THAT(next, ::testing::Each(sent / kKeys));
}

TEST_P(Swap, GivesUpOnACallThatDoesNotReturn) {
  start(
      [this](int n) {
        return role({.event = [this, n](Role&, const EventPtr&) { gate.pass(), note("event", n); }});
      },
      {"global.control.swapTimeout=20"});
  std::vector<EventPtr> events = numbers(2);
  sink->enqueue_many(events);
  gate.awaitArrivals(1);
  EXPECT_TRUE(mentions(refusalOfSwap(), {"within 20 ms (global.control.swapTimeout)", "has not returned"}));
  gate.open();
  EXPECT_THAT(nextCalls(2), ElementsAre("event 1", "event 1"));
}

TEST_P(Swap, EndsWhenAStopBegins) {
  start([this](int) { return role({.event = [this](Role&, const EventPtr&) { gate.pass(); }}); },
        {"global.control.swapTimeout=100000"});
  sink->enqueue(number(1));
  gate.awaitArrivals(1);
  auto refusal = std::async(std::launch::async, [this] { return refusalOfSwap(); });
  manager().shutdown(0);
  EXPECT_EQ(refusal.get(), "the stages are stopping");
  gate.open();
  EXPECT_EQ(runtime->wait(), 0);
}

TEST_P(Swap, LetsSuspendedCallsEndInTheOldHandler) {
  struct Asker final : CoroutineHandler {
    Task<> handle(EventPtr event) override {
      Task<EventPtr> answer = ask(oracle, makeEvent<RequestEvent>());
      if (valueOf(event) == 1) co_await answer;
      ended();
    }
    SinkPtr oracle;
    std::function<void()> ended;
  };
  const auto oracle = std::make_shared<FiniteQueue>();
  start(
      [&](int n) {
        const auto asker = std::make_shared<Asker>();
        asker->oracle = oracle;
        asker->ended = [this, n] { note("end", n); };
        return asker;
      },
      {}, "CoroutinePuppet");
  sink->enqueue(number(1));
  const EventPtr question = receive(*oracle, 1).front();
  EXPECT_THAT(refusalOfSwap(), HasSubstr("calls of its handler are suspended"));

  auto swapping = std::async(std::launch::async, [this] { swap(); });
  EXPECT_EQ(swapping.wait_for(20ms), std::future_status::timeout);
  event_cast<RequestEvent>(question)->reply(number(0));
  swapping.get();
  sink->enqueue(number(2));
  EXPECT_THAT(nextCalls(2), ElementsAre("end 1", "end 2"));
}

TEST_P(Swap, PassesOnTimersThatHoldWorkAndEndsHeartbeats) {
  start([&](int n) {
    return role({.init =
                     [n](Role& it) {
                       if (n > 1) return;
                       it.timer.registerEvent(1ms, number(0), it.self);
                       it.timer.registerPeriodicEvent(1ms, number(-1), it.self);
                     },
                 .event =
                     [&, n](Role& it, EventPtr event) {
                       if (n > 1) return note("event" + std::to_string(valueOf(event)), n);
                       if (valueOf(event) == 0) it.timer.registerEvent(1ms, std::move(event), it.self);
                       if (event && valueOf(event) == 7)
                         it.kept = it.timer.registerEvent(300ms, std::move(event), it.self);
                     },
                 .save = [this](Role&) { return await([this] { return sink->size() >= 2; }), ""; },
                 .destroy =
                     [](Role& it) {
                       if (it.kept.has_value()) it.timer.cancelEvent(std::any_cast<ssTimer::Handle>(it.kept));
                       it.timer.doneWithTimer();
                     }});
  });
  sink->enqueue(number(7));
  await([&] { return countsOf(stage).accepted >= 5; });
  swap();
  EXPECT_THAT(nextCalls(1), ElementsAre("event7 2"));
  EXPECT_EQ(runtime->stop(), 0);
  EXPECT_EQ(calls.size(), 0);
}

TEST_P(Swap, WaitsForTimerFunctionsWhileEventsCanStillCancelThem) {
  start([this](int n) {
    return role({.event =
                     [this, n](Role& it, const EventPtr& event) {
                       it.timer.cancelAll();
                       if (const std::chrono::milliseconds delay(valueOf(event)); delay > 0ms)
                         it.timer.registerCall(delay, [this, n, event] { note("call", n); });
                       note("event", n);
                     },
                 .save = [this, n](Role&) { return note("save", n), ""; }});
  });
  sink->enqueue(number(100));
  EXPECT_THAT(nextCalls(1), ElementsAre("event 1"));
  swap();
  EXPECT_THAT(nextCalls(2), ElementsAre("call 1", "save 1"));

  sink->enqueue(number(3'600'000));
  EXPECT_THAT(nextCalls(1), ElementsAre("event 2"));
  EXPECT_THAT(refusalOfSwap(), HasSubstr("its timers always have a function to call"));
  auto swapping = std::async(std::launch::async, [this] { swap(); });
  EXPECT_EQ(swapping.wait_for(20ms), std::future_status::timeout);
  sink->enqueue(number(0));
  swapping.get();
  EXPECT_THAT(nextCalls(2), ElementsAre("event 2", "save 2"));
}

TEST_P(Swap, WaitsForATimerFunctionThatIsInAnotherStagesQueue) {
  SinkPtr busy;
  start(
      [&](int n) {
        return role({.event =
                         [&, n](Role& it, const EventPtr&) {
                           it.timer.registerCall(1ms, [this, n] { note("call", n); }, busy);
                         },
                     .save = [this, n](Role&) { return note("save", n), ""; }});
      },
      {"global.control.swapTimeout=30000"});
  busy = manager().createStage("Busy", onEvent([this](const EventPtr&) { gate.pass(); }))->getSink();
  busy->enqueue(number(0));
  gate.awaitArrivals(1);
  sink->enqueue(number(0));
  await([&] { return busy->size() == 1; });
  auto swapping = std::async(std::launch::async, [this] { swap(); });
  EXPECT_EQ(swapping.wait_for(100ms), std::future_status::timeout);
  gate.open();
  swapping.get();
  EXPECT_THAT(nextCalls(2), ElementsAre("call 1", "save 1"));
}

TEST_P(Swap, IsRefusedIfEventsOfSeveralThreadsWouldLoseTheirSorter) {
  struct Idle final : BatchSorterIF {
    void init(StageWrapperIF& /*stage*/, ManagerIF& /*manager*/) override {}
    std::shared_ptr<BatchDescrIF> nextBatch(int /*timeout*/) override { return nullptr; }
  };
  const auto sorter = std::make_shared<Idle>();
  start(
      [&](int n) {
        return role({.init = [&, n](Role& it) {
          if (n == 1) it.manager->getStage("Puppet")->getWrapper()->setBatchSorter(sorter);
        }});
      },
      {"stages.Puppet.threadPool.initialThreads=2"});
  EXPECT_THAT(refusalOfSwap(), HasSubstr("sets no batch sorter"));
  EXPECT_EQ(stage->getWrapper()->getBatchSorter(), sorter);
}

TEST_P(Swap, IsNotHeldUpByAHandlerThatWaitsForItsOwnFullQueue) {
  const auto feed = [](Role& it) {
    for (int i = 0; i < 3; ++i) it.self->blocking_enqueue(number(i), -1);
  };
  start(
      [&](int n) {
        return role({.init = feed,
                     .event = [this](Role&, const EventPtr&) { ++counted; },
                     .destroy = n == 1 ? feed : std::function<void(Role&)>()});
      },
      {"stages.Puppet.queueThreshold=1", "stages.Puppet.threadPool.initialThreads=2"});
  swap();
  await([this] { return counted == 9; });
}

TEST_P(Swap, MakesWhoeverAsksForTheHandlerWaitForTheOutcome) {
  start([](int) { return role({}); });
  const void* const old = stage->getHandler<EventHandlerIF>().get();
  auto change = attemptSwap();
  auto asking = std::async(std::launch::async, [this] { return stage->getHandler<EventHandlerIF>(); });
  EXPECT_EQ(asking.wait_for(20ms), std::future_status::timeout);
  change = nullptr;
  EXPECT_EQ(asking.get().get(), old);
}

TEST_P(Swap, GreetsTheNewHandlerOnceAndFirst) {
  start([this](int n) {
    return role(
        {.init =
             [](Role& it) { it.manager->getSignalMgr().registerSignal(StagesInitializedSignal(), it.self); },
         .event = [this, n](
                      Role&,
                      const EventPtr& event) { note(event_cast<Number>(event) ? "event" : "signal", n); }});
  });
  EXPECT_THAT(nextCalls(1), ElementsAre("signal 1"));
  const auto threads = stage->getWrapper()->getThreadManager();
  threads->deregisterStage(stage->getWrapper());
  sink->enqueue(number(1));
  swap();
  swap();
  threads->registerStage(stage->getWrapper());
  EXPECT_THAT(nextCalls(2), ElementsAre("signal 3", "event 3"));
  EXPECT_EQ(runtime->stop(), 0);
  EXPECT_EQ(calls.size(), 0);
}

TEST_P(Swap, LeavesAHelperStageWhatHasBeenSetForItsName) {
  start([](int) {
    return role({.init = [](Role& it) { it.kept = it.manager->createStage("Helper", role({})); },
                 .destroy = [](Role& it) { std::any_cast<StagePtr>(it.kept)->destroy(); }});
  });
  const auto threshold = [this] { return findHost(&manager())->report().stages.back().queueThreshold; };
  set({"stages.Helper.queueThreshold=5"});
  swap();
  EXPECT_EQ(threshold(), 5);
  set({"stages.Helper.queueThreshold=6"});
  EXPECT_EQ(threshold(), 6);
}

TEST_P(Swap, ThatIsUndoneLeavesOnlyTheOldTimers) {
  start([this](int n) {
    return role({.init = [n](Role& it) { it.timer.registerPeriodicEvent(1ms, number(n), it.self); },
                 .event = [this](Role&, const EventPtr& event) { note("tick", valueOf(event)); }});
  });
  {
    const auto change = attemptSwap();
    await([this] { return sink->size() == 2; });
    calls.dequeue_all();
  }
  EXPECT_THAT(nextCalls(10), ::testing::Each("tick 1"));
}

TEST_P(Swap, MovesSignalsToTheNewHandler) {
  struct Wish final : SignalIF {};
  start([this](int n) {
    return role(
        {.init =
             [n](Role& it) {
               it.manager->getSignalMgr().registerSignal(StagesInitializedSignal(), it.self);
               it.manager->getSignalMgr().registerSignal(ShutdownSignal(), it.self);
               if (n == 1) it.manager->getSignalMgr().registerSignal(Wish(), it.self);
             },
         .event =
             [this, n](Role&, const EventPtr& event) {
               note(event_cast<ShutdownSignal>(event) ? "stop" : "other", n);
             },
         .destroy =
             [](Role& it) { it.manager->getSignalMgr().deregisterSignal(ShutdownSignal(), it.self); }});
  });
  EXPECT_THAT(nextCalls(1), ElementsAre("other 1"));
  attemptSwap();
  swap();
  EXPECT_THAT(nextCalls(1), ElementsAre("other 3"));
  manager().getSignalMgr().trigger(std::make_shared<Wish>());
  EXPECT_EQ(runtime->stop(), 0);
  EXPECT_THAT(nextCalls(1), ElementsAre("stop 3"));
  EXPECT_EQ(calls.size(), 0);
}

TEST_P(Swap, EndsOnlyThePredicateThatTheOldHandlerHasSet) {
  std::map<int, PredicatePtr> predicates;
  start([&](int n) {
    return role({.init =
                     [&, n](Role& it) {
                       if (n <= 3)
                         it.self->setEnqueuePredicate(
                             predicates[n] = std::make_shared<RateLimitingPredicate>(it.self, 1.0, 1));
                     },
                 .destroy = [](Role& it) { it.self->setEnqueuePredicate(nullptr); }});
  });
  attemptSwap();
  EXPECT_EQ(sink->getEnqueuePredicate(), predicates[1]);
  swap();
  EXPECT_EQ(sink->getEnqueuePredicate(), predicates[3]);
  swap();
  EXPECT_EQ(sink->getEnqueuePredicate(), nullptr);
  sink->setEnqueuePredicate(predicates[1]);
  swap();
  EXPECT_EQ(sink->getEnqueuePredicate(), predicates[1]);
}

TEST_P(Swap, EmptiesTheOldSorterFirst) {
  /// It takes all that there is, and releases one event at a time.
  struct Trickle final : BatchSorterIF {
    struct One final : BatchDescrIF {
      EventBatch getBatch() override { return {&event, 1}; }
      EventPtr event;
    };
    void init(StageWrapperIF& given, ManagerIF& /*manager*/) override { source = given.getSource().get(); }
    std::shared_ptr<BatchDescrIF> nextBatch(int /*timeout*/) override {
      held.append_range(source->dequeue_all());
      if (held.empty()) return nullptr;
      const auto batch = std::make_shared<One>();
      batch->event = std::move(held.front());
      held.pop_front();
      return batch;
    }
    SourceIF* source = nullptr;
    std::deque<EventPtr> held;
  };
  start([this](int) {
    return role({.init =
                     [](Role& it) {
                       it.manager->getStage("Puppet")->getWrapper()->setBatchSorter(
                           std::make_shared<Trickle>());
                     },
                 .event =
                     [this](Role&, const EventPtr& event) {
                       spinFor(20us);
                       EXPECT_EQ(valueOf(event), counted++);
                     }});
  });
  for (int sent = 0; sent < 2000; ++sent) {
    sink->enqueue(number(sent));
    if (sent % 200 == 199) swap();
  }
  EXPECT_EQ(runtime->stop(), 0);
  EXPECT_EQ(counted, 2000);
}

TEST_P(Swap, IsRefusedWhileTheHandlerIsLentOrHasNoBuild) {
  start([](int) { return role({}); });
  HandlerPtr borrowed = stage->getHandler<EventHandlerIF>();
  EXPECT_THAT(refusalOfSwap(), HasSubstr("the program keeps a pointer to the handler of stage Puppet"));
  borrowed = nullptr;
  swap();

  manager().createStage("Made", onEvent([](const EventPtr&) {}));
  EXPECT_THAT(messageOf<std::exception>([this] { changes().findBuild("Made"); }),
              HasSubstr("no build on disk"));
  EXPECT_THAT(messageOf<std::exception>([this] { changes().findBuild("Pupet"); }),
              HasSubstr("did you mean Puppet"));
}

TEST_P(Swap, KeepsItsExclusionGroupOut) {
  start([this](int) { return role({}); }, {"stages.Puppet.exclusionGroup=g"});
  const StagePtr mate = manager().createStage("Mate", onEvent([this](const EventPtr&) { note("mate", 0); }),
                                              {"exclusionGroup=g"});
  const auto change = attemptSwap();
  mate->getSink()->enqueue(number(1));
  EXPECT_EQ(calls.blocking_dequeue(20), nullptr);
  change->commit();
  EXPECT_THAT(nextCalls(1), ElementsAre("mate 0"));
}

TEST_P(Swap, EndsTheOldHandlersProfileSeries) {
  start(
      [](int n) {
        return role({.init = [n](Role& it) {
          it.count = n, it.manager->getProfiler().add("own", [&it] { return it.count; });
        }});
      },
      {"global.admin.port=0", "global.profile.delay=1"});
  swap();
  await([this] {
    std::vector<Figure> figures = findHost(&manager())->report().figures;
    std::erase_if(figures, [](const Figure& each) { return each.name != "sandstorm_profile_value"; });
    return figures.size() == 1 && figures.front().value == 2;
  });
}

}  // namespace
}  // namespace test
