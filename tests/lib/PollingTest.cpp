// Sockets are polled by any number of workers, and are told of each change only once.
#include <sandstorm/lib/aSocket/aSocket.h>

#include "HttpFixture.h"

namespace test {
namespace {

using namespace seda::sandstorm::lib::aSocket;

class PollingStress : public ::testing::TestWithParam<Strings> {
 protected:
  /// `onPacket` runs in a stage.
  void serve(const std::function<void(const ATcpInPacket&)>& onPacket) {
    const auto accept = [this, onPacket](const EventPtr& event) {
      if (auto* connection = event_cast<ATcpConnection>(event)) connection->startReader(sink);
      if (const auto* packet = event_cast<ATcpInPacket>(event)) onPacket(*packet);
    };
    sink = sandstorm.getManager().createStage("s", onEvent(accept))->getSink();
    port = ATcpServerSocket::create(0, sink)->getLocalPort();
  }

  static SandstormConfig onLoopback(Strings settings) {
    settings.push_back(kLoopbackOnly);
    return SandstormConfig(settings);
  }

  SinkPtr sink;
  int port = 0;
  Sandstorm sandstorm{onLoopback(GetParam())};
};
INSTANTIATE_TEST_SUITE_P(, PollingStress, ::testing::ValuesIn(kEachPool));

// Around 16384 bytes a read does or does not show that the socket is empty, and the end may come with the
// last.
TEST_P(PollingStress, EveryByteAndTheEndAreSeenWhateverTheSizes) {
  serve([](const ATcpInPacket& packet) { packet.getConnection()->enqueue_lossy(packet.getBufferElement()); });
  std::vector<std::jthread> clients;
  while (clients.size() < 6) {
    clients.emplace_back([this] {
      for (int connection = 0; connection < 8; ++connection) {
        Peer peer(port);
        for (const std::size_t size : {1, 16383, 16384, 16385, 32768, 2}) {
          peer.send(pattern(size));
          if (size == 2) peer.endOutput();
          ASSERT_TRUE(peer.read(size) == pattern(size)) << size;
        }
        EXPECT_EQ(peer.readToEnd(), "");
      }
    });
  }
}

TEST_P(PollingStress, SinkThatBlocksOneReaderHoldsUpNoLaterInput) {
  struct Blocking final : SimpleSink {
    void enqueue(EventPtr&& event) override {
      if (event_cast<ATcpInPacket>(event) != nullptr) gate.pass();
    }
    Gate gate;
  };
  const auto blocking = std::make_shared<Blocking>();
  const auto connections = std::make_shared<FiniteQueue>();
  const int ownPort = ATcpServerSocket::create(0, connections)->getLocalPort();
  next<ATcpListenSuccessEvent>(*connections);
  std::vector<Peer> peers;
  for (int count = 1; count <= 4; ++count) {
    peers.emplace_back(ownPort).send("x");
    next<ATcpConnection>(*connections)->startReader(blocking);
    blocking->gate.awaitArrivals(count);
  }
  blocking->gate.open();
  EXPECT_EQ(sandstorm.stop(), 0);
}

TEST(Polling, CrowdOfNewClientsDoesNotWaitBehindAllInput) {
  constexpr int kOld = 300;
  constexpr int kNew = 40;
  Gate gate;
  const Sandstorm sandstorm{
      SandstormConfig(Strings{kLoopbackOnly, "global.TPPTM.numCpus=1", "global.TPPTM.maxThreads=1"})};
  const auto events = std::make_shared<FiniteQueue>();
  const int port = ATcpServerSocket::create(0, events)->getLocalPort();
  next<ATcpListenSuccessEvent>(*events);
  std::vector<Peer> peers;
  while (peers.size() < kOld) {
    peers.emplace_back(port);
    next<ATcpConnection>(*events)->startReader(events);
  }

  sandstorm.getManager()
      .createStage("s", onEvent([&](const EventPtr& /*event*/) { gate.pass(); }))
      ->getSink()
      ->enqueue(makeEvent<NullElement>());
  gate.awaitArrivals(1);
  while (peers.size() < kOld + kNew) peers.emplace_back(port);
  for (const Peer& peer : std::span(peers).first(kOld)) peer.send("x");
  gate.open();
  EXPECT_NE(event_cast<ATcpInPacket>(receive(*events, kOld + kNew).back()), nullptr);
}

using HttpWrites = HttpFixture;

TEST_F(HttpWrites, PipelinedRepliesLeaveTogether) {
  start({"global.TPPTM.numCpus=1", "global.TPPTM.maxThreads=1"});
  const auto answerEach = [](const EventPtr& event) {
    if (const auto request = std::dynamic_pointer_cast<httpRequest>(event))
      answer(request, ok(request->getURL()));
  };
  const SinkPtr sink =
      sandstorm->getManager()
          .createStage("s",
                       handler({.batch = [&](EventBatch all) { std::ranges::for_each(all, answerEach); }}))
          ->getSink();
  Peer peer(httpServer::create(sandstorm->getManager(), sink, 0)->getServerSocket()->getLocalPort());
  std::string burst;
  for (int i = 0; i < 16; ++i) burst += getRequest("/" + std::to_string(i));
  peer.send(burst);
  for (int i = 0; i < 16; ++i) EXPECT_EQ(peer.readReply().body, "/" + std::to_string(i));
  EXPECT_EQ(peer.segmentsReceived(), 1U);
}

TEST_F(HttpWrites, ReplyDoesNotWaitForTheNextRequestsAnswer) {
  start();
  Peer peer(port);
  peer.send(getRequest("/1") + getRequest("/2"));
  const auto first = take();
  const auto second = take();
  answer(first, ok("first"));
  EXPECT_EQ(peer.readReply().body, "first");
  answer(second, ok("second"));
  EXPECT_EQ(peer.readReply().body, "second");
}

TEST_F(HttpWrites, LateLineEndCostsAClientThatAskedForACloseNoneOfALargeReply) {
  start();
  Peer peer(port, 16384);
  peer.send("GET / HTTP/1.0\r\n\r\n");
  const auto request = take();
  const std::string body = pattern(200'000);
  answer(request, ok(body));
  await([&] { return request->getConnection()->size() == 0; }, "the kernel to take the reply");
  peer.send("\r\n");
  EXPECT_TRUE(peer.readReply().body == body);
}

TEST_F(HttpWrites, DeferredAcceptServesTheQuickAndTheSilentAndSeesThemLeave) {
  start();
  const int deferred = httpServer::create(sandstorm->getManager(), events, {.port = 0, .deferAccept = true})
                           ->getServerSocket()
                           ->getLocalPort();
  Peer silent(deferred);
  Peer quick(deferred);
  quick.send(getRequest("/", "Connection: close\r\n"));
  answer(take(), ok("quick"));
  EXPECT_EQ(quick.readReply().body, "quick");
  EXPECT_EQ(quick.readToEnd(), "");

  silent.send(getRequest("/", "Connection: close\r\n"));
  const auto request = take();
  silent.reset();
  await([&] { return request->getConnection()->isClosed(); });
}

}  // namespace
}  // namespace test
