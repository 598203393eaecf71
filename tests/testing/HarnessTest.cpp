#include <sandstorm/lib/aSocket/aSocket.h>
#include <sandstorm/testing/testing.h>

#include "support/Network.h"
#include "support/Testing.h"

namespace test {
namespace {

using seda::sandstorm::testing::Harness;
using seda::sandstorm::testing::StandIn;
using seda::sandstorm::testing::TestFailure;

/// Passes each event to the stage Next with `send`.
HandlerPtr sender(std::function<void(SinkIF&, EventPtr)> send) {
  const auto next = std::make_shared<SinkPtr>();
  return handler(
      {.init = [next](ConfigDataIF& config) { *next = config.getManager().getStage("Next")->getSink(); },
       .event = [next, send = std::move(send)](EventPtr event) { send(**next, std::move(event)); }});
}

HandlerPtr forwarder() {
  return sender([](SinkIF& next, EventPtr event) { next.enqueue(std::move(event)); });
}

TEST(Harness, StepsOneEventAtATimeOnTheCallingThreadAlone) {
  const int threads = threadCount();
  std::vector<int> seen;
  Harness harness(SandstormConfig(Strings{"global.defaultThreadManager=TPSTM", kAnyAdminPort}));
  for (const char* name : {"A", "B"})
    harness.add(name, onEvent([&](const EventPtr& event) { seen.push_back(valueOf(event)); }));
  for (const int value : {1, 2, 3}) harness.send("A", number(value));
  harness.send("B", number(10));
  EXPECT_THAT(seen, IsEmpty());

  EXPECT_TRUE(harness.step());
  EXPECT_THAT(seen, ElementsAre(1));
  harness.runUntilIdle();
  EXPECT_THAT(seen, ElementsAre(1, 10, 2, 3));
  EXPECT_FALSE(harness.step());
  EXPECT_LE(threadCount(), threads + 4);  // log4cplus's
  EXPECT_EQ(shell("cat /proc/" + std::to_string(getpid()) + "/task/*/comm | grep -c '^sandstorm-' || true"),
            "0\n");
}

TEST(Harness, TimersFireInOrderEachAtItsOwnTime) {
  Harness harness;
  ssTimer timer;
  const auto start = ssTimer::now();
  std::vector<std::chrono::nanoseconds> times;
  SinkPtr self;
  harness.add("Ticker", handler({.init =
                                     [&](ConfigDataIF& config) {
                                       self = config.getStage()->getSink();
                                       timer.registerEvent(1h, number(0), self);
                                     },
                                 .event =
                                     [&](EventPtr event) {
                                       times.push_back(ssTimer::now() - start);
                                       timer.registerEvent(1h, std::move(event), self);
                                     }}));
  harness.advance(1h - 1ns);
  EXPECT_THAT(times, IsEmpty());
  harness.advance(2h + 1ns);
  EXPECT_THAT(times, ElementsAre(1h, 2h, 3h));
}

TEST(Harness, TheClockDrivesAgesAndRateLimitsAndIsGivenBack) {
  struct Stamped final : TimeStampedEvent {};
  {
    Harness harness;
    harness.add("Limited", onEvent([](const EventPtr&) {}), {"rateLimit.rate=1", "rateLimit.depth=1"});
    const auto event = std::make_shared<Stamped>();
    harness.send("Limited", event);
    harness.advance(999ms);
    EXPECT_THROW(harness.send("Limited", event), SinkFullException);
    harness.advance(24h + 1ms);
    harness.send("Limited", event);
    EXPECT_EQ(event->age(), 24h + 1s);
    EXPECT_THROW(Harness(), std::logic_error);
    EXPECT_THROW(Sandstorm(), std::logic_error);
  }
  EXPECT_LE(ssTimer::now(), std::chrono::steady_clock::now() + 1min);
}

TEST(Harness, FullAndClosedSinksRefuseAndTheHandlersExceptionComesOut) {
  Harness harness;
  harness.add("Front", forwarder(), {"queueThreshold=1"});
  StandIn& next = harness.standIn("Next");
  next.setFull();
  harness.send("Front", number(1));
  EXPECT_THROW(harness.send("Front", number(0)), SinkFullException);
  EXPECT_THROW(harness.step(), SinkFullException);

  next.setFull(false);
  harness.send("Front", number(2));
  harness.runUntilIdle();
  EXPECT_THAT(messageOf<TestFailure>([&] { next.take<BufferElement>(); }),
              HasSubstr("the next event is test::Number"));
  EXPECT_EQ(next.take<Number>()->value, 2);
  EXPECT_THROW(next.take(), TestFailure);

  next.close();
  harness.send("Front", number(3));
  EXPECT_THROW(harness.runUntilIdle(), SinkClosedException);
  EXPECT_EQ(harness.counts("Front").failed, 2U);
  EXPECT_THAT(harness.log(), HasSubstr("ERROR Front: the handler threw"));
}

TEST(Harness, SinkCanBeClosedBeforeTheStart) {
  Harness harness;
  harness.standIn("Next").close();
  EXPECT_THROW(harness.send("Next", number(1)), SinkClosedException);
  EXPECT_EQ(harness.stop(), 0);
}

TEST(Harness, BlockingLetsOthersRunAndTimePassButNeverHangs) {
  Harness harness;
  std::vector<bool> sent;
  harness.add("Front", sender([&](SinkIF& next, const EventPtr& event) {
                for (int i = 0; i < 3; ++i) sent.push_back(next.blocking_enqueue(number(i), valueOf(event)));
              }));
  std::vector<int> received;
  harness.add("Next", onEvent([&](const EventPtr& event) { received.push_back(valueOf(event)); }),
              {"queueThreshold=1"});
  harness.send("Front", number(-1));
  harness.runUntilIdle();
  EXPECT_EQ(received, upTo(3));

  harness.manager().getStage("Next")->getSink()->setEnqueuePredicate(
      std::make_shared<QueueThresholdPredicate>(nullptr, 0));
  const auto before = ssTimer::now();
  harness.send("Front", number(5000));
  harness.runUntilIdle();
  EXPECT_EQ(ssTimer::now() - before, 15s);
  EXPECT_THAT(sent, ElementsAre(true, true, true, false, false, false));

  harness.send("Front", number(-1));
  EXPECT_THAT(messageOf<std::logic_error>([&] { harness.step(); }), HasSubstr("would never end"));
}

TEST(Harness, TestThatWouldBlockForEverIsTold) {
  Harness harness;
  harness.add("Next", onEvent([](const EventPtr&) {}));
  const SinkPtr sink = harness.manager().getStage("Next")->getSink();
  sink->setEnqueuePredicate(std::make_shared<QueueThresholdPredicate>(nullptr, 0));
  EXPECT_THROW(sink->blocking_enqueue(number(0), -1), std::logic_error);
}

TEST(Harness, EndlessStageIsAFailureAndStillStops) {
  Harness harness(SandstormConfig(Strings{"global.shutdownTimeout=100"}));
  harness.add("Next", sender([](SinkIF& self, EventPtr event) { self.enqueue_lossy(std::move(event)); }));
  harness.send("Next", number(0));
  EXPECT_THROW(harness.runUntilIdle(100), TestFailure);
  harness.stop();
  EXPECT_GT(harness.counts("Next").handled, 100U);
}

TEST(Harness, StopDrainsAndGivesTheStatus) {
  Harness harness;
  ManagerIF* manager = nullptr;
  int handledAtDestroy = 0;
  int handled = 0;
  harness.add("Quitter", handler({.init = [&](ConfigDataIF& config) { manager = &config.getManager(); },
                                  .event = [&](const EventPtr&) { ++handled, manager->shutdown(7); },
                                  .destroy = [&] { handledAtDestroy = handled; }}));
  for (int i = 0; i < 3; ++i) harness.send("Quitter", number(i));
  EXPECT_EQ(harness.shutdownStatus(), std::nullopt);
  harness.step();
  EXPECT_EQ(harness.shutdownStatus(), 7);
  EXPECT_EQ(harness.stop(), 7);
  EXPECT_EQ(handledAtDestroy, 3);
}

TEST(Harness, StandInTakesThePlaceOfAStageWhoseClassIsMissing) {
  SandstormConfig config;
  config.addStage("Front", "GenericHandler", {"next_handler=Database"});
  config.addStage("Database", "com.example.NotHere");
  EXPECT_THROW(Harness(config).start(), ClassLoadException);

  Harness harness(config);
  const StandIn& database = harness.standIn("Database");
  harness.send("Front", number(4));
  harness.runUntilIdle();
  EXPECT_EQ(valuesOf(database.events()), std::vector{4});
  EXPECT_THROW(harness.standIn("Front"), TestFailure);
}

TEST(Harness, SocketEventsComeThroughRunUntil) {
  using namespace seda::sandstorm::lib::aSocket;
  Harness harness(SandstormConfig(Strings{kLoopbackOnly}));
  StandIn& server = harness.standIn("Server");
  const SinkPtr sink = harness.manager().getStage("Server")->getSink();
  const Peer peer(ATcpServerSocket::create(0, sink)->getLocalPort());
  harness.runUntil([&] { return server.events().size() == 2; });
  server.take<ATcpListenSuccessEvent>();
  server.take<ATcpConnection>()->close(nullptr);
  EXPECT_THROW(harness.runUntil([] { return false; }, 5ms), TestFailure);
}

TEST(StageHandler, IsFoundByTypeOrNamesWhatItIs) {
  struct Special final : EventHandlerIF {
    void handleEvent(EventPtr /*event*/) override {}
  };
  Harness harness;
  const auto special = harness.add<Special>("Special");
  const StagePtr stage = harness.manager().getStage("Special");
  EXPECT_EQ(stage->getHandler<Special>(), special);
  EXPECT_THAT(messageOf<NoSuchStageException>([&] { stage->getHandler<SingleThreadedEventHandlerIF>(); }),
              HasSubstr("Special, not a"));
  stage->destroy();
  EXPECT_THAT(messageOf<NoSuchStageException>([&] { stage->getHandler<Special>(); }), HasSubstr("destroyed"));
}

}  // namespace
}  // namespace test
