#include <sandstorm/core/spi/Host.h>
#include <sandstorm/lib/aDisk/aDisk.h>
#include <sandstorm/lib/aSocket/aSocket.h>
#include <sandstorm/lib/http/http.h>

#include <list>

#include "support/Network.h"
#include "support/Testing.h"

namespace test {
namespace {

using namespace seda::sandstorm::lib::aDisk;
using namespace seda::sandstorm::lib::aSocket;
using namespace seda::sandstorm::lib::http;

constexpr std::size_t kFarTooMuch = 256 << 20;

/// Back-pressure and the stop, at the edges of a graph.
class Sources : public UnderEachManager {
 protected:
  void start(Strings settings = {}) {
    settings.push_back(kLoopbackOnly);
    sandstorm.emplace(config(settings));
  }

  SinkPtr stage(std::function<void(EventPtr)> action, const Strings& settings = {}) {
    return sandstorm->getManager().createStage("s", onEvent(std::move(action)), settings)->getSink();
  }

  /// A stage that passes everything on to one that is stuck until the gate opens.
  SinkPtr pathTo(std::function<void(EventPtr)> action) {
    last = stage([this, action = std::move(action)](EventPtr event) {
      gate.pass();
      action(std::move(event));
    });
    return stage([this](EventPtr event) { last->enqueue(std::move(event)); });
  }

  static int serveTcp(const SinkPtr& reader) {
    return ATcpServerSocket::create(0, makeSink([reader](const EventPtr& event) {
                                      if (auto* connection = event_cast<ATcpConnection>(event))
                                        connection->startReader(reader);
                                    }))
        ->getLocalPort();
  }

  int serveHttp(const SinkPtr& sink) {
    return httpServer::create(sandstorm->getManager(), sink, 0)->getServerSocket()->getLocalPort();
  }

  static void answer(const EventPtr& event) {
    if (const auto* request = event_cast<httpRequest>(event))
      request->getConnection()->enqueue_lossy(
          makeEvent<httpResponder>(makeEvent<httpOKResponse>("text/plain", "ok"), request));
  }

  static void echo(const EventPtr& event) {
    if (const auto* packet = event_cast<ATcpInPacket>(event))
      packet->getConnection()->enqueue_lossy(packet->getBufferElement());
  }

  void TearDown() override {
    gate.open();
    sandstorm.reset();
  }

  Gate gate;
  SinkPtr last;
  std::atomic<std::size_t> count{0};
  ssTimer timer;
  std::optional<Sandstorm> sandstorm;
};
RUN_UNDER_EACH_MANAGER(Sources);

TEST_P(Sources, TcpClientIsHeldBackByAStageTwoHopsAway) {
  start({"global.queueCapacity=16"});
  const Peer peer(serveTcp(pathTo([this](const EventPtr& event) {
    if (const auto* packet = event_cast<ATcpInPacket>(event)) count += packet->size();
  })));
  const std::size_t sent = peer.flood(pattern(65536), kFarTooMuch);
  EXPECT_LT(sent, kFarTooMuch / 8);
  gate.open();
  await([&] { return count == sent; });
}

TEST_P(Sources, ServerStopsReadingFromAPeerThatNeverReadsAndServesOthers) {
  start();
  const int port = serveTcp(stage(echo));
  Peer deaf(port, 65536);
  const std::size_t sent = deaf.flood(std::string(65536, 'x'), kFarTooMuch);
  EXPECT_LT(sent, kFarTooMuch / 4);
  Peer other(port);
  other.send("hello");
  EXPECT_EQ(other.read(5), "hello");
  EXPECT_EQ(deaf.read(sent).size(), sent);
}

TEST_P(Sources, StageThatStreamsToAnEchoServerIsPausedAndStillReads) {
  constexpr std::size_t kPiece = 65536;
  constexpr std::size_t kPieces = 600;
  start({"global.aSocket.maxQueuedBytes=16384", "global.queueCapacity=4"});
  const int port = serveTcp(stage(echo));
  std::shared_ptr<ATcpConnection> connection;
  std::size_t written = 0;
  std::atomic<int> longestQueue{0};
  last = stage([&](const EventPtr& event) {
    if (const auto* packet = event_cast<ATcpInPacket>(event)) return void(count += packet->size());
    if (!connection) (connection = std::dynamic_pointer_cast<ATcpConnection>(event))->startReader(last);
    if (written++ >= kPieces) return;
    connection->enqueue(makeEvent<BufferElement>(kPiece));
    longestQueue = std::max<int>(longestQueue, connection->size());
    last->enqueue(number(0));
  });
  const auto client = ATcpClientSocket::create("127.0.0.1", port, last);
  await([&] { return count == kPiece * kPieces; });
  EXPECT_LT(longestQueue, 20);
  sandstorm.reset();
}

TEST_P(Sources, PeerThatHoldsAStageUpForTooLongIsCutOff) {
  start({"global.aSocket.maxQueuedBytes=16384", "global.aSocket.stallTimeout=100"});
  std::shared_ptr<ATcpConnection> connection;
  last = stage([&](const EventPtr& event) {
    if (!connection) connection = std::dynamic_pointer_cast<ATcpConnection>(event);
    if (connection && connection->enqueue_lossy(makeEvent<BufferElement>(std::size_t{65536})))
      last->enqueue(number(++count));
  });
  const Peer deaf(ATcpServerSocket::create(0, last)->getLocalPort(), 4096);
  await([&] { return mentions(log.text(), {"writes to 127.0.0.1", "the peer has stopped reading"}); });
  EXPECT_LT(count * 65536, kFarTooMuch / 8);
  sandstorm.reset();
}

TEST_P(Sources, HttpRequestsWaitAndAreAllAnswered) {
  start({"global.queueCapacity=2"});
  const SinkPtr first = pathTo(answer);
  const int port = serveHttp(first);
  std::list<Peer> peers;
  for (int i = 0; i < 40; ++i) peers.emplace_back(port).send(getRequest("/") + getRequest("/"));
  await([&] { return first->size() >= 2 && last->size() > 2; });
  EXPECT_LT(first->size() + last->size(), 20);
  gate.open();
  for (Peer& peer : peers) EXPECT_EQ(peer.readReply().status + peer.readReply().status, 400);
}

TEST_P(Sources, DatagramsStayInTheKernel) {
  start({"global.queueCapacity=4"});
  const SinkPtr first = pathTo([this](const EventPtr&) { ++count; });
  const auto socket = AUdpSocket::create(0, nullptr);
  socket->startReader(first);
  const Peer peer = Peer::udp(socket->getLocalPort());
  for (int i = 0; i < 100; ++i) peer.send("x");
  await([&] { return first->size() > 2 && last->size() > 4; });
  EXPECT_LT(socket->getSequenceNumber(), 20);
  gate.open();
  await([&] { return count == 100; });
}

TEST_P(Sources, FileStopsReadingAndPausesTheStageThatAsks) {
  start({"global.queueCapacity=4"});
  const auto file = AFile::create("/dev/zero", pathTo([this](const EventPtr&) { ++count; }), false, true);
  const SinkPtr asker =
      stage([file](const EventPtr&) { file->read(makeEvent<BufferElement>(std::size_t{1} << 20)); });
  for (EventPtr& event : numbers(100)) asker->enqueue(std::move(event));
  await([&] { return file->size() > 16 && last->size() > 4; });
  EXPECT_GT(asker->size(), 50);
  gate.open();
  await([&] { return count == 100; });
}

TEST_P(Sources, StageThatReadsForItselfUnderAFloodFinishes) {
  start({"global.queueCapacity=4"});
  std::shared_ptr<AFile> file;
  last = stage([&](const EventPtr& event) {
    event_cast<Number>(event) != nullptr ? file->read(makeEvent<BufferElement>(std::size_t{1} << 20))
                                         : void(++count);
  });
  file = AFile::create("/dev/zero", last, false, true);
  for (EventPtr& event : numbers(100)) last->enqueue(std::move(event));
  await([&] { return count == 100; });
  sandstorm.reset();
}

TEST_P(Sources, TwoStagesThatReadForEachOtherFinish) {
  start({"global.queueCapacity=2"});
  std::array<std::shared_ptr<AFile>, 2> files;
  std::array<SinkPtr, 2> stages;
  for (std::size_t i = 0; i < 2; ++i) {
    stages.at(i) = stage([&, i](const EventPtr& event) {
      if (event_cast<Number>(event) == nullptr) return void(++count);
      gate.pass();
      files.at(i)->read(makeEvent<BufferElement>(std::size_t{1} << 20));
    });
    files.at(1 - i) = AFile::create("/dev/zero", stages.at(i), false, true);
  }
  for (int i = 0; i < 100; ++i) stages.at(i % 2)->enqueue(number(i));
  gate.open();
  await([&] { return count == 100; });
  sandstorm.reset();
}

TEST_P(Sources, HandlerThatBlocksUntilAFileHasReadGetsItsData) {
  start({"global.queueCapacity=4"});
  const auto done = std::make_shared<FiniteQueue>();
  std::shared_ptr<AFile> file;
  last = stage([&](const EventPtr& event) {
    if (event_cast<Number>(event) == nullptr) return;
    for (int i = 0; i < 6; ++i) file->read(makeEvent<BufferElement>(std::size_t{1}));
    file->enqueue(makeEvent<AFileFlushRequest>(done));
    count += receive(*done, 1).size();
  });
  file = AFile::create("/dev/zero", last, false, true);
  last->enqueue(number(0));
  await([&] { return count == 1; });
  sandstorm.reset();
}

TEST_P(Sources, ClientThatEchoesToAPeerWhichOnlySendsStaysBounded) {
  start({"global.aSocket.maxQueuedBytes=16384", "global.queueCapacity=4", "global.shutdownTimeout=100"});
  std::shared_ptr<ATcpConnection> accepted;
  const SinkPtr flooder = stage([&](const EventPtr& event) {
    if (!accepted) accepted = std::dynamic_pointer_cast<ATcpConnection>(event);
    if (accepted && count < kFarTooMuch &&
        accepted->enqueue_lossy(makeEvent<BufferElement>(std::size_t{65536})))
      count += 65536, accepted->flush(last);
  });
  last = flooder;
  SinkPtr echoer;
  echoer = stage([&](const EventPtr& event) {
    if (auto* connection = event_cast<ATcpConnection>(event)) connection->startReader(echoer);
    echo(event);
  });
  const auto client =
      ATcpClientSocket::create("127.0.0.1", ATcpServerSocket::create(0, flooder)->getLocalPort(), echoer);
  await([&] { return count > 0; });
  for (std::size_t seen = 0; std::exchange(seen, count) != count;) std::this_thread::sleep_for(200ms);
  EXPECT_LT(count, kFarTooMuch / 2);
  sandstorm.reset();
}

TEST_P(Sources, SinkThatEnqueuesAndThenWaitsGetsItsAnswer) {
  start();
  const SinkPtr helper = stage([this](const EventPtr&) { ++count; });
  Peer peer(serveTcp(makeSink([this, helper](const EventPtr& event) {
    const std::size_t before = count;
    helper->enqueue(number(0));
    await([&] { return count > before; });
    echo(event);
  })));
  for (int i = 0; i < 20; ++i) {
    peer.send("x");
    ASSERT_EQ(peer.read(1), "x");
  }
}

/// Each library call begins with findHost(), and another thread may destroy the runtime at any point after
/// that.
TEST_P(Sources, LibraryCallSurvivesTheEndOfTheOldestRuntime) {
  start();
  const auto host = findHost();
  sandstorm.reset();
  EXPECT_THROW(host->createStage("late", handler({})), std::logic_error);
}

TEST_P(Sources, StopAnswersRequestsThatWaitForAHeartbeat) {
  start();
  std::vector<EventPtr> held;
  std::atomic<bool> stopping{false};
  const auto beat = [&] { timer.registerEvent(5, makeEvent<NullElement>(), last); };
  sandstorm->getManager().getSignalMgr().registerSignal(ShutdownSignal(),
                                                        makeSink([&](const EventPtr&) { stopping = true; }));
  sandstorm->getManager().createStage("s",
                                      handler({.init =
                                                   [&](ConfigDataIF& config) {
                                                     last = config.getStage()->getSink();
                                                     beat();
                                                   },
                                               .event =
                                                   [&](EventPtr event) {
                                                     if (event_cast<httpRequest>(event) != nullptr)
                                                       return gate.open(), held.push_back(std::move(event));
                                                     if (event_cast<NullElement>(event) == nullptr) return;
                                                     if (stopping && ++count > 20)
                                                       std::ranges::for_each(std::exchange(held, {}), answer);
                                                     beat();
                                                   }}));
  Peer peer(serveHttp(last));
  peer.send(getRequest("/"));
  gate.pass();
  EXPECT_EQ(sandstorm->stop(), 0) << log.text();
  EXPECT_EQ(peer.readReply().status, 200);
}

TEST_P(Sources, StopReportsARequestThatWasNeverAnswered) {
  start({"global.shutdownTimeout=100"});
  Peer peer(serveHttp(stage([this, held = EventPtr()](EventPtr event) mutable {
    if (event_cast<httpRequest>(event) == nullptr) return;
    held = std::move(event);
    gate.open();
  })));
  peer.send(getRequest("/"));
  gate.pass();
  EXPECT_EQ(sandstorm->stop(), 1);
  EXPECT_EQ(peer.readReply().status, 500);
  EXPECT_THAT(log.text(), HasSubstr("cut off 1 HTTP request"));
}

TEST_P(Sources, StopReportsAnUploadThatItCutsOff) {
  start({"global.shutdownTimeout=100"});
  Peer peer(serveHttp(stage(answer)));
  peer.send("POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 10\r\nExpect: 100-continue\r\n\r\n");
  EXPECT_EQ(peer.readReply(false).status, 100);
  EXPECT_EQ(sandstorm->stop(), 1);
  EXPECT_EQ(peer.readReply().status, 408);
}

}  // namespace
}  // namespace test
