#include <sandstorm/lib/aSocket/aSocket.h>

#include <list>
#include <sstream>

#include "NatsFixture.h"
#include "support/Swapping.h"

namespace test {
namespace {

TEST_F(Nats, AbsentBrokerIsLoggedOnceAndWaitedFor) {
  broker.kill();
  startReceiver(tally());
  const SinkPtr sink = startSender({"maxInFlight=4"});
  int accepted = 0;
  while (sink->blocking_enqueue(bufferOf(std::to_string(accepted)), 300)) ++accepted;
  EXPECT_LE(accepted, 4 + 2 * 1024);  // bounded, with no queueThreshold
  awaitLog("is not available, and will be tried until it is: cannot connect", 2);
  EXPECT_EQ(occurrences(log.text(), "is not available"), 2);

  broker.start();
  awaitDistinct(accepted);
}

TEST_F(Nats, OutageHoldsABoundedNumberOfBytes) {
  broker.kill();
  const SinkPtr sink = startSender();
  std::vector<std::weak_ptr<BufferElement>> accepted;
  for (int refusals = 0; refusals < 3;) {
    const auto megabyte = makeEvent<BufferElement>(std::size_t{1'000'000});
    sink->blocking_enqueue(EventPtr(megabyte), 200) ? accepted.push_back(megabyte) : void(++refusals);
    ASSERT_LE(accepted.size(), 100U);
  }

  broker.start();
  awaitMessages(kStream, static_cast<int>(accepted.size()));
  await([&] { return std::ranges::all_of(accepted, &std::weak_ptr<BufferElement>::expired); });
}

TEST_F(Nats, ASenderIsSwappedOnlyWhenAllIsConfirmedAndAReceiverNever) {
  broker.kill();
  startReceiver(tally());
  const SinkPtr sink = startSender();
  sendNumbers(*sink, 0, 3);
  await([&] { return sink->size() == 0; });
  const auto swapSender = [this] { swapStage(sending->getManager(), "Work"); };
  EXPECT_THAT(messageOf<std::exception>(swapSender), HasSubstr("the broker has yet to confirm"));

  broker.start();
  awaitDistinct(3);
  swapSender();
  EXPECT_THAT(messageOf<std::exception>([this] { swapStage(receiving->getManager(), "In"); }),
              HasSubstr("delivered twice"));
  sendNumbers(*sink, 3, 6);
  awaitDistinct(6);
  EXPECT_EQ(sending->stop(), 0);
}

TEST_F(Nats, StopReportsWhatIsUnconfirmed) {
  broker.kill();
  const SinkPtr sink = startSender({}, {"global.shutdownTimeout=100"});
  for (int i = 0; i < 3; ++i) sink->enqueue(bufferOf("lost", out));
  await([&] { return sink->size() == 0; });
  EXPECT_EQ(sending->stop(), 1);
  EXPECT_THAT(log.text(), HasSubstr("3 accepted events are unconfirmed"));
  for (int i = 0; i < 3; ++i) next<SinkCloggedEvent>(*out);
}

TEST_F(Nats, StopWaitsForAcknowledgementsWhileCompletionQueuesAreOpen) {
  const SinkPtr sink = startSender({}, {"global.shutdownTimeout=30000"});
  const StagePtr completions = sending->getManager().createStage("Done", onEvent([](const EventPtr&) {}));
  broker.kill();
  for (int i = 0; i < 100; ++i) sink->enqueue(bufferOf("late", completions->getSink()));
  sending->getManager().shutdown(0);
  broker.start();
  EXPECT_EQ(sending->wait(), 0);
  EXPECT_EQ(countsOf(completions).handled, 100U);
  EXPECT_EQ(broker.messagesIn(kStream), 100);
}

TEST_F(Nats, BrokerKilledFiveTimesLosesNothing) {
  startReceiver(tally(50us), {"ackWait=1000"});
  const SinkPtr sink = startSender();
  for (int round = 0; round < 5; ++round) {
    sendNumbers(*sink, 1000 * round, 1000 * (round + 1));
    awaitDistinct(1000 * round + 100);
    broker.kill();
    broker.start();
  }
  awaitDistinct(5000);
  EXPECT_EQ(sending->stop(), 0);
}

TEST_F(Nats, DeliveryGoesOnPastRemovedMessagesThatTheBrokerStillHasAsUnacknowledged) {
  // A crash can leave the broker so. The first message keeps it from tidying up.

  const std::string consumer = kStream + "." + kStream;
  ask("STREAM.CREATE." + kStream,
      R"({"name":"sandstorm-jobs","subjects":["jobs","other"],"retention":"workqueue"})");
  broker.publish("other", "");
  startReceiver(tally(), {"ackWait=1000"});
  awaitLog("connected to NATS");
  receiving.reset();
  for (int i = 0; i < 100; ++i) broker.publish("jobs", "-1");
  for (int i = 0; i < 100; ++i) ask("CONSUMER.MSG.NEXT." + consumer, "1");
  broker.withoutConsumers(kStream, [&] { ask("STREAM.PURGE." + kStream, R"({"filter":"jobs"})"); });
  broker.publish("jobs", "7");
  std::this_thread::sleep_for(1200ms);  // until they are due to be delivered again

  startReceiver(tally(), {"ackWait=1000"});
  awaitDistinct(1);
  receiving.reset();
  EXPECT_EQ(seen, std::set{7});
}

TEST_F(Nats, FrozenBrokerIsNoticedAndRetriesAreNotStoredTwice) {
  const SinkPtr sink = startSender();
  sendNumbers(*sink, 0, 100);
  awaitMessages(kStream, 100);
  broker.signal(SIGSTOP);
  sendNumbers(*sink, 100, 600);
  awaitLog("is not available");
  broker.signal(SIGCONT);
  EXPECT_EQ(sending->stop(), 0);
  EXPECT_EQ(broker.messagesIn(kStream), 600);

  startReceiver(tally(1ms), {"ackWait=1000"});
  awaitDistinct(50);
  broker.signal(SIGSTOP);
  awaitLog("In: NATS at");
  broker.signal(SIGCONT);
  awaitDistinct(600);
  awaitMessages(kStream, 0);
}

TEST_F(Nats, DeletedStreamIsMadeAgain) {
  startReceiver(tally());
  const SinkPtr sink = startSender();
  sendNumbers(*sink, 0, 10);
  awaitDistinct(10);
  EXPECT_THAT(broker.request("$JS.API.STREAM.DELETE." + kStream), HasSubstr("success"));
  sendNumbers(*sink, 10, 20);
  awaitDistinct(20);
}

TEST_F(Nats, KilledReceiverLosesNothing) {
  const TempDir dir;
  const std::string file =
      dir.write("app.cfg",
                "<sandstorm>\n<stages>\n<In>\nclass sandstorm.nats.Receiver\n</In>\n<Print>\nclass "
                "fixture.Printer\n</Print>\n</stages>\n</sandstorm>\n");
  const Strings command = initargs({"next_handler=Print", "ackWait=1000"});
  Strings arguments{"--plugin-path", buildPath("tests/fixtures/taker"), file};
  arguments.insert(arguments.end(), command.begin(), command.end());
  sendNumbers(*startSender(), 0, 1500);

  for (const bool killed : {true, true, false}) {
    Runner receiver(arguments);
    if (killed) await([&] { return occurrences(receiver.out(), "\n") >= 300; });
    if (!killed) awaitMessages(kStream, 0);
    receiver.signal(killed ? SIGKILL : SIGTERM);
    EXPECT_EQ(receiver.wait(), killed ? -SIGKILL : 0);
    std::istringstream lines(receiver.out());
    for (int value = 0; lines >> value;) seen.insert(value);
  }
  EXPECT_EQ(seen.size(), 1500U);
}

/// For servers that have to be told each other's ports before they start.
Strings freeRoutes() {
  const Sandstorm sandstorm{SandstormConfig(Strings{kLoopbackOnly})};
  Strings routes(3);
  for (std::string& route : routes) {
    const auto socket =
        seda::sandstorm::lib::aSocket::ATcpServerSocket::create(0, std::make_shared<FiniteQueue>());
    route = "nats://127.0.0.1:" + std::to_string(socket->getLocalPort());
  }
  return routes;
}

/// Returns the initarg that lists its servers.
std::string startCluster(std::list<Broker>& cluster) {
  const Strings routes = freeRoutes();
  std::string urls = "url=";
  for (const std::string& route : routes) {
    urls += cluster
                .emplace_back(Strings{"--name", std::to_string(cluster.size()), "--cluster_name", "main",
                                      "--cluster", route, "--routes",
                                      routes[0] + "," + routes[1] + "," + routes[2]})
                .url() +
            ",";
  }
  return urls;
}

TEST_F(Nats, FullReplicatedStreamLosesNothing) {
  std::list<Broker> cluster;
  const Strings small{startCluster(cluster), "replicas=3", "maxMessages=10"};
  const SinkPtr sink = startSender(small, {"global.shutdownTimeout=30000"});
  sendNumbers(*sink, 0, 291);
  awaitLog("events wait, because the stream");
  startReceiver(tally(), small);
  awaitDistinct(291);
  EXPECT_EQ(sending->stop(), 0);
  receiving.reset();
}

TEST_F(Nats, ClusterOutlivesOneOfItsServers) {
  std::list<Broker> cluster;
  const std::string urls = startCluster(cluster);
  startReceiver(tally(100us), {urls, "replicas=3", "ackWait=1000"});
  const SinkPtr sink = startSender({urls, "replicas=3"}, {"global.shutdownTimeout=30000"});
  sendNumbers(*sink, 0, 1000);
  awaitDistinct(100);
  cluster.front().kill();
  sendNumbers(*sink, 1000, 2000);
  awaitDistinct(2000);
  EXPECT_EQ(sending->stop(), 0);
  receiving.reset();
}

}  // namespace
}  // namespace test
