#include <sandstorm/lib/aSocket/aSocket.h>

#include "support/Network.h"
#include "support/Testing.h"

namespace test {
namespace {

using namespace seda::sandstorm::lib::aSocket;

constexpr std::size_t kMoreThanTheKernelHolds = 12 << 20;

class Tcp : public UnderEachManager {
 protected:
  void start(Strings settings = {}, int clogThreshold = -1) {
    settings.insert(settings.begin(), kLoopbackOnly);
    sandstorm.emplace(config(settings));
    server = ATcpServerSocket::create(0, events, clogThreshold);
    EXPECT_EQ(next<ATcpListenSuccessEvent>(*events)->getSocket(), server);
    port = server->getLocalPort();
  }

  static std::shared_ptr<FiniteQueue> oneSlot() {
    auto queue = std::make_shared<FiniteQueue>();
    queue->setEnqueuePredicate(std::make_shared<QueueThresholdPredicate>(queue, 1));
    return queue;
  }

  const std::shared_ptr<FiniteQueue> events = std::make_shared<FiniteQueue>();
  std::optional<Sandstorm> sandstorm;
  std::shared_ptr<ATcpServerSocket> server;
  int port = 0;
};
RUN_UNDER_EACH_MANAGER(Tcp);

TEST_P(Tcp, ClientAndServerTalkByNameAndReportWritesInOrder) {
  start();
  const auto clientEvents = std::make_shared<FiniteQueue>();
  const auto socket = ATcpClientSocket::create("localhost", port, clientEvents);
  const auto client = next<ATcpConnection>(*clientEvents);
  const auto accepted = next<ATcpConnection>(*events);
  EXPECT_EQ(client->getClientSocket(), socket);
  EXPECT_EQ(client->getPort(), port);
  EXPECT_EQ(accepted->getServerSocket(), server);
  EXPECT_EQ(accepted->getAddress(), "127.0.0.1");

  const auto hello = bufferOf("hello", clientEvents);
  client->startReader(clientEvents);
  client->enqueue(hello);
  client->enqueue(bufferOf("", clientEvents));
  client->flush(clientEvents);
  client->close(clientEvents);
  EXPECT_EQ(next<SinkDrainedEvent>(*clientEvents)->element, hello);
  next<SinkDrainedEvent>(*clientEvents);
  next<SinkFlushedEvent>(*clientEvents);
  EXPECT_EQ(next<SinkClosedEvent>(*clientEvents)->sink, client);
  EXPECT_THROW(client->enqueue(hello), SinkClosedException);
  EXPECT_THROW(client->close(nullptr), SinkClosedException);
  EXPECT_FALSE(client->enqueue_lossy(hello));

  EXPECT_THROW(accepted->enqueue(number(1)), BadQueueElementException);
  accepted->startReader(events);
  EXPECT_THROW(accepted->startReader(events), std::invalid_argument);
  const auto packet = next<ATcpInPacket>(*events);
  EXPECT_EQ(packet->asText(), "hello");
  EXPECT_EQ(packet->getSequenceNumber(), 1);
  EXPECT_EQ(next<SinkClosedEvent>(*events)->sink, accepted);
  EXPECT_EQ(clientEvents->size(), 0) << "a reader hears nothing of its own close";
}

TEST_P(Tcp, StageOfSeveralThreadsGetsAConnectionsPacketsInOrderAndThenItsEnd) {
  start();
  std::string received;  // with no lock
  std::atomic<std::size_t> sizeAtEnd = 0;
  const StagePtr reader = sandstorm->getManager().createStage("Reader", onEvent([&](const EventPtr& event) {
                                                                const auto* packet =
                                                                    event_cast<ATcpInPacket>(event);
                                                                if (packet == nullptr)
                                                                  return sizeAtEnd.store(received.size());
                                                                if (packet->getSequenceNumber() % 2 == 1)
                                                                  std::this_thread::sleep_for(1ms);
                                                                received += packet->asText();
                                                              }),
                                                              {"threadPool.initialThreads=8"});
  Peer peer(port);
  next<ATcpConnection>(*events)->startReader(reader->getSink());
  const std::string sent = pattern(1 << 20);
  peer.send(sent);
  peer.endOutput();
  await([&] { return sizeAtEnd > 0; });
  reader->destroy();
  EXPECT_EQ(sizeAtEnd, sent.size());
  EXPECT_TRUE(received == sent);
}

TEST_P(Tcp, ConnectionWhoseHandlerIsStuckLeavesRoomForTheOthers) {
  start({"global.aSocket.maxQueuedPackets=16"});
  Gate gate;
  std::atomic<std::size_t> bytes = 0;
  const auto read = [&](const EventPtr& event) {
    const auto* packet = event_cast<ATcpInPacket>(event);
    if (packet == nullptr) return;
    if (packet->asText() == "?") return packet->getConnection()->enqueue(bufferOf("!"));
    gate.pass();
    bytes += packet->size();
  };
  const StagePtr reader =
      sandstorm->getManager().createStage("Reader", onEvent(read), {"threadPool.initialThreads=2"});
  Peer stuck(port);
  next<ATcpConnection>(*events)->startReader(reader->getSink());
  const std::size_t sent = stuck.flood(std::string(1 << 16, 'x'), 1 << 30);
  Peer other(port);
  next<ATcpConnection>(*events)->startReader(reader->getSink());
  other.send("?");
  EXPECT_EQ(other.read(1), "!");
  gate.open();
  await([&] { return bytes == sent; });
  reader->destroy();
}

TEST_P(Tcp, WorksOverIpv6) {
  sandstorm.emplace(config({"global.aSocket.bindAddress=::1"}));
  server = ATcpServerSocket::create(0, events);
  if (server->getFailure()) GTEST_SKIP() << "no IPv6 here: " << *server->getFailure();
  ATcpClientSocket::create("::1", server->getLocalPort(), events);
  next<ATcpListenSuccessEvent>(*events);
  EXPECT_EQ(next<ATcpConnection>(*events)->getAddress(), "::1");
  EXPECT_EQ(next<ATcpConnection>(*events)->getAddress(), "::1");
}

TEST_P(Tcp, FailuresNameThePort) {
  start();
  EXPECT_EQ(ATcpServerSocket::create(port, events)->getLocalPort(), -1);
  EXPECT_TRUE(mentions(next<ATcpListenFailedEvent>(*events)->getMessage(), {std::to_string(port), "in use"}));
  server->close();
  next<ATcpServerSocketClosedEvent>(*events);
  ATcpClientSocket::create("127.0.0.1", port, events);
  EXPECT_TRUE(
      mentions(next<ATcpConnectFailedEvent>(*events)->getMessage(), {std::to_string(port), "refused"}));
  EXPECT_THROW(ATcpServerSocket::create(65536, events), std::invalid_argument);
}

TEST_P(Tcp, StreamIntoAOneSlotSinkArrivesIntactAndThenItsClose) {
  start();
  const std::string sent = pattern(1 << 20);
  const std::jthread sender([&] { Peer(port).send(sent); });
  const auto slot = oneSlot();
  next<ATcpConnection>(*events)->startReader(slot);
  std::string got;
  for (std::int64_t expected = 1; got.size() < sent.size(); ++expected) {
    const auto packet = next<ATcpInPacket>(*slot);
    ASSERT_EQ(packet->getSequenceNumber(), expected);
    got += packet->asText();
  }
  EXPECT_TRUE(got == sent);
  next<SinkClosedEvent>(*slot);
}

TEST_P(Tcp, ReadingPausesAtTheHighWaterOfAnUnboundedSink) {
  start({"global.aSocket.maxQueuedPackets=5"});
  const Peer peer(port);
  next<ATcpConnection>(*events)->startReader(events);
  EXPECT_LT(peer.flood(pattern(65536), 100 << 20), 100U << 20);
  await([&] { return events->size() >= 5; });
  EXPECT_EQ(events->size(), 5);
}

TEST_P(Tcp, ReadClogTriesDropsAPacketAndLeavesAGap) {
  start();
  const Peer peer(port);
  const auto connection = next<ATcpConnection>(*events);
  const auto slot = oneSlot();
  slot->enqueue(number(0));
  connection->startReader(slot, 2);
  peer.send("lost");
  await([&] { return occurrences(log.text(), "dropped after its readClogTries") == 1; });
  slot->dequeue();
  peer.send("kept");
  EXPECT_EQ(next<ATcpInPacket>(*slot)->getSequenceNumber(), 2);
}

TEST_P(Tcp, ConnectionsWaitForRoomAndForResume) {
  start();
  const auto slot = oneSlot();
  const auto tight = ATcpServerSocket::create(0, slot);
  std::vector<Peer> peers;
  while (peers.size() < 20) peers.emplace_back(tight->getLocalPort());
  next<ATcpListenSuccessEvent>(*slot);
  for (int i = 0; i < 20; ++i) next<ATcpConnection>(*slot);

  server->suspendAccept();
  const Peer held(port);
  EXPECT_EQ(events->blocking_dequeue(50), nullptr);
  server->resumeAccept();
  next<ATcpConnection>(*events);
}

TEST_P(Tcp, RepliesGoOutAfterThePeerHalfCloses) {
  start();
  Peer peer(port, 4096);
  peer.send("question");
  peer.endOutput();
  const auto connection = next<ATcpConnection>(*events);
  const std::string early = pattern(kMoreThanTheKernelHolds);
  connection->enqueue(bufferOf(early));
  connection->startReader(events);
  {
    const auto packet = next<ATcpInPacket>(*events);
    next<SinkClosedEvent>(*events);
    connection->enqueue(bufferOf("answer"));
  }
  EXPECT_TRUE(peer.readToEnd() == early + "answer");
  EXPECT_TRUE(connection->isClosed());
}

TEST_P(Tcp, ClogThresholdDropsWritesAndACloseThenDiscardsTheBacklog) {
  start({}, 1);
  const Peer peer(port, 4096);
  const auto connection = next<ATcpConnection>(*events);
  const std::vector<EventPtr> writes = {bufferOf(pattern(kMoreThanTheKernelHolds), events),
                                        bufferOf("b", events), bufferOf("c", events)};
  for (const EventPtr& write : writes) connection->enqueue(write);
  EXPECT_EQ(connection->size(), 2);
  connection->close(events);
  for (const int dropped : {2, 0, 1}) EXPECT_EQ(next<SinkCloggedEvent>(*events)->element, writes[dropped]);
  next<SinkClosedEvent>(*events);
}

TEST_P(Tcp, ResetIsToldToEveryWriterAndToTheReader) {
  start();
  Peer peer(port, 4096);
  const auto connection = next<ATcpConnection>(*events);
  const auto writer = std::make_shared<FiniteQueue>();
  connection->startReader(events);
  connection->enqueue(bufferOf(pattern(kMoreThanTheKernelHolds), writer));
  connection->flush(writer);
  peer.reset();
  next<SinkCloggedEvent>(*writer);
  next<SinkClosedEvent>(*writer);
  next<SinkClosedEvent>(*events);
}

TEST_P(Tcp, CloseGivesUpOnAPeerThatNeverReads) {
  start({"global.aSocket.closeTimeout=50"});
  const Peer peer(port, 4096);
  const auto connection = next<ATcpConnection>(*events);
  connection->enqueue(bufferOf(pattern(kMoreThanTheKernelHolds)));
  connection->close(events);
  next<SinkClosedEvent>(*events);
  EXPECT_THAT(log.text(), HasSubstr("the peer has stopped reading"));
}

TEST_P(Tcp, UserTagLastsForTheCloseEventAndThenBreaksItsCycle) {
  start();
  std::optional<Peer> peer(port);
  std::weak_ptr<ATcpConnection> weak;
  {
    const auto connection = next<ATcpConnection>(*events);
    connection->userTag = connection;
    connection->startReader(events);
    weak = connection;
    peer.reset();
    const auto closed = next<SinkClosedEvent>(*events);
    await([&] { return connection->isClosed(); });
    EXPECT_TRUE(connection->userTag.has_value());
  }
  await([&] { return weak.expired(); });
}

TEST_P(Tcp, RateControllerSpacesReadsAndLosesNone) {
  start({"global.aSocket.rateController.enable=true", "global.aSocket.rateController.rate=100"});
  const auto began = std::chrono::steady_clock::now();
  const std::jthread sender([&] { Peer(port).send(pattern(12 * 16384)); });
  next<ATcpConnection>(*events)->startReader(events);
  for (int got = 0; got < 12 * 16384;) got += next<ATcpInPacket>(*events)->size();
  EXPECT_GE(std::chrono::steady_clock::now() - began, 100ms);
}

TEST_P(Tcp, StopSendsWhatIsQueuedOrReportsIt) {
  for (const bool reads : {true, false}) {
    start({reads ? "global.shutdownTimeout=30000" : "global.shutdownTimeout=100"});
    Peer peer(port, 65536);
    const auto connection = next<ATcpConnection>(*events);
    connection->enqueue(bufferOf(pattern(kMoreThanTheKernelHolds)));
    sandstorm->getManager().shutdown();
    if (reads) {
      EXPECT_EQ(peer.readToEnd().size(), kMoreThanTheKernelHolds);
    }
    EXPECT_EQ(sandstorm->wait(), reads ? 0 : 1);
    EXPECT_EQ(occurrences(log.text(), "1 writes or requests"), reads ? 0 : 1);
    EXPECT_TRUE(connection->isClosed());
    EXPECT_THROW(Peer{port}, std::system_error);
  }
}

TEST_P(Tcp, SocketsAreServedWhileAHandlerBlocksAndStagesWhileTheyAreIdle) {
  for (const std::string most : {"1", "4096"}) {
    Gate gate;
    start({"global.TPPTM.numCpus=1", "global.TPPTM.maxThreads=" + most});
    const SinkPtr stage = sandstorm->getManager()
                              .createStage("s", onEvent([&](EventPtr event) {
                                             events->enqueue(std::move(event));
                                             if (most != "1") gate.pass();
                                           }))
                              ->getSink();
    const Peer first(port);
    next<ATcpConnection>(*events)->startReader(stage);
    first.send("x");
    next<ATcpInPacket>(*events);
    const Peer second(port);
    next<ATcpConnection>(*events);
    gate.open();
    for (int i = 0; i < 100; ++i) {
      stage->enqueue(number(i));
      EXPECT_EQ(next<Number>(*events)->value, i);
    }
    sandstorm.reset();
  }
}

TEST_P(Tcp, ProfileCountsSockets) {
  const TempDir dir;
  start({"global.profile.enable=true", "global.profile.sockets=true", "global.profile.delay=5",
         "global.profile.filename=" + dir.path("profile")});
  const Peer peer(port);
  await([&] { return occurrences(readFile(dir.path("profile")), " pr0 2 ") > 0; });
  EXPECT_THAT(readFile(dir.path("profile")), HasSubstr("Registered 0 aSocket open sockets"));
  sandstorm.reset();
}

TEST(InputStream, ReordersPacketsAndReturnsToAMark) {
  aSocketInputStream stream;
  const auto add = [&](std::string_view text, int number) {
    stream.addPacket(ATcpInPacket(nullptr, bufferOf(text), number));
  };
  add("ef", 3);
  add("cd", 2);
  EXPECT_EQ(stream.read(), -1);
  add("ab", 1);
  add("g", 0);
  EXPECT_EQ(stream.getNextSequenceNumber(), 4);
  EXPECT_THROW(stream.reset(), std::logic_error);
  EXPECT_EQ(stream.read(), 'a');
  stream.mark();
  EXPECT_EQ(stream.skip(100), 6U);
  stream.reset();
  BufferElement rest(6);
  EXPECT_EQ(stream.read(rest.window()), 6U);
  EXPECT_EQ(rest.asText(), "bcdefg");
  EXPECT_EQ(stream.available(), 0U);
}

TEST(ClosedSockets, DoNotKeepAQueueThatHoldsTheirEvents) {
  const Sandstorm sandstorm{SandstormConfig(Strings{kLoopbackOnly})};
  auto queue = std::make_shared<FiniteQueue>();
  const auto server = ATcpServerSocket::create(0, queue);
  ATcpClientSocket::create("127.0.0.1", server->getLocalPort(), queue);
  await([&] { return queue->size() == 3; });  // the listening, and the connection's two ends
  server->close();
  AUdpSocket::create(queue)->close(queue);
  const std::weak_ptr weak = std::exchange(queue, nullptr);
  await([&] { return weak.expired(); });
}

}  // namespace
}  // namespace test
