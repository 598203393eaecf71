#include "Conformance.h"

namespace test {

/// ManagerIF, EventHandlerIF, ConfigDataIF and SignalMgrIF.
class StageContract : public Conformance {
  CPPUNIT_TEST_SUITE(StageContract);
  CPPUNIT_TEST(eventsArriveInOrder);
  CPPUNIT_TEST(queuesExistBeforeAnyInit);
  CPPUNIT_TEST(eventsWaitForInit);
  CPPUNIT_TEST(createStageWorksInInit);
  CPPUNIT_TEST(takenNameGetsSuffix);
  CPPUNIT_TEST(failedInitLeavesNoStage);
  CPPUNIT_TEST(exceptionCostsOneEvent);
  CPPUNIT_TEST(batchHandlerGetsEverythingQueued);
  CPPUNIT_TEST(threadsShareAHandler);
  CPPUNIT_TEST(singleThreadedHandlerRunsAlone);
  CPPUNIT_TEST(destroyStageDrainsThenDestroys);
  CPPUNIT_TEST(configDataDefaults);
  CPPUNIT_TEST(configDataParses);
  CPPUNIT_TEST(signalsGoByExactType);
  CPPUNIT_TEST(runtimeSignalsPassFullQueues);
  CPPUNIT_TEST_SUITE_END();

  void eventsArriveInOrder() {
    SinkPtr next = out;
    for (int i = 0; i < 4; ++i) next = manager().createStage("hop", forwardTo(next))->getSink();
    for (int i = 0; i < 5000; ++i) next->enqueue(number(i));
    CPPUNIT_ASSERT(valuesOf(receive(*out, 5000)) == upTo(5000));
  }

  void queuesExistBeforeAnyInit() {
    Strings order;
    SandstormConfig settings = config();
    addScriptedStage(settings, "z", {.init = [&](ConfigDataIF& data) {
                       order.emplace_back("z");
                       data.getManager().getStage("a")->getSink()->enqueue(number(1));
                     }});
    addScriptedStage(settings, "a",
                     {.init = [&](ConfigDataIF&) { order.emplace_back("a"); },
                      .event = [&](const EventPtr& event) { out->enqueue(event); }});
    const Sandstorm configured(settings);
    CPPUNIT_ASSERT((order == Strings{"z", "a"}));
    CPPUNIT_ASSERT_EQUAL(1, valueOf(receive(*out, 1)[0]));
    CPPUNIT_ASSERT_THROW(configured.getManager().getStage("A"), NoSuchStageException);
  }

  void eventsWaitForInit() {
    bool initialised = false;
    manager().createStage(
        "s", handler({.init =
                          [&](ConfigDataIF& data) {
                            data.getStage()->getSink()->enqueue(number(0));
                            initialised = !out->blocking_dequeue(20);
                          },
                      .event = [&](const EventPtr&) { out->enqueue(number(initialised ? 1 : 0)); }}));
    CPPUNIT_ASSERT_EQUAL(1, valueOf(receive(*out, 1)[0]));
  }

  void createStageWorksInInit() {
    SandstormConfig settings = config();
    settings.putString("global.initargs.shared", "yes");
    bool childHasShared = true;
    const Script child{.init = [&](ConfigDataIF& data) { childHasShared = data.contains("shared"); },
                       .event = [&](const EventPtr& event) { out->enqueue(event); }};
    addScriptedStage(settings, "parent", {.init = [&](ConfigDataIF& data) {
                       CPPUNIT_ASSERT(data.getBoolean("shared"));
                       data.getManager().createStage("child", handler(child))->getSink()->enqueue(number(3));
                       CPPUNIT_ASSERT_EQUAL(3, valueOf(receive(*out, 1)[0]));
                     }});
    const Sandstorm configured(settings);
    CPPUNIT_ASSERT(!childHasShared);
  }

  void takenNameGetsSuffix() {
    const auto create = [this](const std::string& name) {
      return manager().createStage(name, handler({}))->getName();
    };
    CPPUNIT_ASSERT(
        (Strings{create("s"), create("s"), create("s-3"), create("s")} == Strings{"s", "s-1", "s-3", "s-4"}));
  }

  void failedInitLeavesNoStage() {
    SinkPtr sink;
    bool destroyed = false;
    const Script script{.init =
                            [&](ConfigDataIF& data) {
                              sink = data.getStage()->getSink();
                              throw std::range_error("no");
                            },
                        .destroy = [&] { destroyed = true; }};
    CPPUNIT_ASSERT_THROW(manager().createStage("s", handler(script)), std::range_error);
    CPPUNIT_ASSERT_THROW(manager().getStage("s"), NoSuchStageException);
    CPPUNIT_ASSERT_THROW(sink->enqueue(number(1)), SinkClosedException);
    CPPUNIT_ASSERT_EQUAL(0, sandstorm->stop());
    CPPUNIT_ASSERT(!destroyed);
  }

  void exceptionCostsOneEvent() {
    struct Picky : EventHandlerIF {
      void handleEvent(EventPtr event) override {
        if (valueOf(event) == 1) throw UnknownEventException();
        next->enqueue(event);
      }
      SinkPtr next;
    };
    struct PickyInBatches : Picky {
      void handleEvents(EventBatch events) override { Picky::handleEvents(events); }
    };
    for (const std::shared_ptr<Picky>& picky :
         {std::make_shared<Picky>(), std::shared_ptr<Picky>(std::make_shared<PickyInBatches>())}) {
      picky->next = out;
      const StagePtr stage = manager().createStage("s", picky);
      auto events = numbers(4);
      stage->getSink()->enqueue_many(events);
      stage->destroy();
      CPPUNIT_ASSERT((valuesOf(out->dequeue_all()) == std::vector{0, 2, 3}));
      CPPUNIT_ASSERT(countsOf(stage).handled == 3 && countsOf(stage).failed == 1);
    }
  }

  void batchHandlerGetsEverythingQueued() {
    const auto reverse = [&](EventBatch events) {
      std::this_thread::sleep_for(5ms);  // a cost for each batch must not make batches smaller
      std::reverse(events.begin(), events.end());
      out->enqueue_many(events);
    };
    const SinkPtr sink = manager().createStage("s", handler({.batch = reverse}))->getSink();
    for (int round = 0; round < 3; ++round) {
      auto events = numbers(4);
      sink->enqueue_many(events);
      CPPUNIT_ASSERT((valuesOf(receive(*out, 4)) == std::vector{3, 2, 1, 0}));
    }
  }

  void threadsShareAHandler() {
    Gate gate;
    Occupancy inside;
    const auto hold = [&](EventBatch) {
      inside.enter();
      gate.pass();
      inside.leave();
    };
    const StagePtr stage =
        manager().createStage("s", handler({.batch = hold}), {"threadPool.initialThreads=5"});
    auto events = numbers(20);
    stage->getSink()->enqueue_many(events);
    gate.awaitArrivals(5);
    gate.open();
    stage->destroy();
    CPPUNIT_ASSERT_EQUAL(5, inside.most());
  }

  void singleThreadedHandlerRunsAlone() {
    Occupancy inside;
    int unguarded = 0;
    const auto work = [&](const EventPtr&) {
      inside.enter();
      ++unguarded;
      std::this_thread::sleep_for(100us);
      inside.leave();
    };
    const StagePtr stage = manager().createStage("s", handler({.event = work, .singleThreaded = true}),
                                                 {"threadPool.initialThreads=4", "threadPool.minThreads=4"});
    for (int i = 0; i < 200; ++i) stage->getSink()->enqueue(number(i));
    stage->destroy();
    CPPUNIT_ASSERT(inside.most() == 1 && unguarded == 200);
  }

  void destroyStageDrainsThenDestroys() {
    HandlerPtr owned = handler({.event = [&](const EventPtr& event) { out->enqueue(event); },
                                .destroy = [&] { out->enqueue(number(100)); }});
    const std::weak_ptr<EventHandlerIF> watched = owned;
    const StagePtr stage = manager().createStage("s", std::move(owned));
    CPPUNIT_ASSERT(stage->getWrapper()->getEventHandler() == watched.lock());
    for (int i = 0; i < 100; ++i) stage->getSink()->enqueue(number(i));
    manager().destroyStage("s");
    stage->destroy();
    CPPUNIT_ASSERT(valuesOf(out->dequeue_all()) == upTo(101));
    CPPUNIT_ASSERT(watched.expired());
    CPPUNIT_ASSERT_THROW(manager().destroyStage("s"), NoSuchStageException);
    CPPUNIT_ASSERT_EQUAL(std::string("s"), manager().createStage("s", handler({}))->getName());
  }

  ConfigDataIF& configDataFor(const Strings& initargs) {
    ConfigDataIF* kept = nullptr;
    manager().createStage("s", handler({.init = [&](ConfigDataIF& data) { kept = &data; }}), initargs);
    return *kept;
  }

  void configDataDefaults() {
    const ConfigDataIF& data = configDataFor({"empty="});
    CPPUNIT_ASSERT(!data.contains("x") && !data.getString("x") && !data.getBoolean("x") &&
                   data.getStringList("x").empty());
    CPPUNIT_ASSERT(data.getInt("x") == -1 && data.getDouble("x") == -1.0);
    CPPUNIT_ASSERT(data.getInt("x", 4) == 4 && data.getDouble("x", 0.5) == 0.5 && data.getBoolean("x", true));
    CPPUNIT_ASSERT(data.getString("x", "d") == "d" && data.getStringList("x", {"d"}) == Strings{"d"});
    CPPUNIT_ASSERT(data.contains("empty") && data.getString("empty", "d").empty());
    CPPUNIT_ASSERT_THROW(static_cast<void>(data.requireString("x")), ConfigException);
  }

  void configDataParses() {
    ConfigDataIF& data =
        configDataFor({"n=+12", "f=1.5f", "e=1e3", "b=On", "l=a  b c", "eq=x==y", "bad=10x"});
    CPPUNIT_ASSERT(data.getInt("n") == 12 && data.getDouble("f") == 1.5 && data.getDouble("e") == 1000);
    CPPUNIT_ASSERT((data.getBoolean("b") && data.getStringList("l") == Strings{"a", "b", "c"}));
    CPPUNIT_ASSERT(data.getString("eq") == "x==y");
    data.setInt("n", -3);
    data.setDouble("f", 0.1);
    data.setBoolean("b", false);
    data.setStringList("l", {"p", "q"});
    CPPUNIT_ASSERT(data.getInt("n") == -3 && data.getDouble("f") == 0.1 && data.getString("b") == "false");
    CPPUNIT_ASSERT(data.getString("l") == "p q");
    try {
      static_cast<void>(data.getInt("bad", 1));
      CPPUNIT_FAIL("a malformed value must throw");
    } catch (const ConfigException& error) {
      CPPUNIT_ASSERT(std::string(error.what()).starts_with("the initarg bad of stage s is '10x'"));
    }
  }

  void signalsGoByExactType() {
    struct Ping : SignalIF {};
    struct LoudPing : Ping {};
    SignalMgrIF& signals = manager().getSignalMgr();
    signals.registerSignal(Ping(), out);
    CPPUNIT_ASSERT_THROW(signals.registerSignal(Ping(), out), std::invalid_argument);
    CPPUNIT_ASSERT_THROW(signals.deregisterSignal(LoudPing(), out), std::invalid_argument);
    const auto ping = std::make_shared<Ping>();
    signals.trigger(LoudPing());
    signals.trigger(ping);
    signals.deregisterSignal(Ping(), out);
    signals.trigger(ping);
    CPPUNIT_ASSERT(out->dequeue_all() == std::vector<EventPtr>{ping});
  }

  void runtimeSignalsPassFullQueues() {
    SandstormConfig settings = config();
    addScriptedStage(settings, "s",
                     {.init =
                          [](ConfigDataIF& data) {
                            data.getManager().getSignalMgr().registerSignal(StagesInitializedSignal(),
                                                                            data.getStage()->getSink());
                            data.getManager().getSignalMgr().registerSignal(ShutdownSignal(),
                                                                            data.getStage()->getSink());
                          },
                      .event = [&](const EventPtr& event) { out->enqueue(event); }});
    settings.putInt("stages.s.queueThreshold", 0);
    CPPUNIT_ASSERT_EQUAL(0, Sandstorm(settings).stop());
    CPPUNIT_ASSERT(event_cast<StagesInitializedSignal>(out->dequeue()) != nullptr);
    CPPUNIT_ASSERT(event_cast<ShutdownSignal>(out->dequeue()) != nullptr);
    CPPUNIT_ASSERT_EQUAL(0, out->size());
  }
};

CPPUNIT_TEST_SUITE_REGISTRATION(StageContract);

}  // namespace test
