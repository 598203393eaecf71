#include <sandstorm/lib/aSocket/aSocket.h>

#include "ChangeFixture.h"
#include "support/Network.h"

namespace test {
namespace {

using namespace seda::sandstorm::lib::aSocket;

class SwapPorts : public ChangingRuntime {
 protected:
  /// It answers each packet with its number, and notes what else it hears of its server.
  Role::Lines server(int n) {
    return {.init = [this](Role& it) { listen(it); },
            .event =
                [this, n](Role& it, const EventPtr& event) {
                  if (auto* connection = event_cast<ATcpConnection>(event))
                    return connection->startReader(it.self);
                  if (const auto* packet = event_cast<ATcpInPacket>(event))
                    return packet->getConnection()->enqueue(bufferOf(std::to_string(n)));
                  if (event_cast<ATcpListenSuccessEvent>(event)) note("listens", n);
                  if (event_cast<ATcpListenFailedEvent>(event)) note("fails", n);
                  if (event_cast<ATcpServerSocketClosedEvent>(event)) note("closed", n);
                  if (event_cast<StagesInitializedSignal>(event)) listen(it);
                },
            .destroy = [](Role& it) { std::any_cast<std::shared_ptr<ATcpServerSocket>>(it.kept)->close(); }};
  }

  void listen(Role& it) {
    const auto socket = ATcpServerSocket::create(0, it.self);
    port = socket->getLocalPort();
    it.kept = socket;
  }

  static std::string answerTo(Peer&& peer) { return answerTo(peer); }
  static std::string answerTo(Peer& peer) { return peer.send("?"), peer.read(1); }

  void TearDown() override { runtime.reset(); }

  std::atomic<int> port{0};
};
RUN_UNDER_EACH_MANAGER(SwapPorts);

TEST_P(SwapPorts, AListenerKeepsItsPortItsConnectionsAndThoseThatWait) {
  start([this](int n) { return role(server(n)); });
  const int first = port;
  Peer open(first);
  EXPECT_EQ(answerTo(open), "1");
  const auto change = attemptSwap();
  Peer meanwhile(first);
  change->commit();

  EXPECT_EQ(port, first);
  EXPECT_EQ(answerTo(open) + answerTo(meanwhile) + answerTo(Peer(first)), "222");
  EXPECT_THAT(nextCalls(2), ElementsAre("listens 1", "listens 2"));
  EXPECT_EQ(calls.size(), 0);
}

TEST_P(SwapPorts, TheOldHandlerHearsNothingOfAnAttemptThatIsUndone) {
  int other = 0;
  start([&](int n) {
    Role::Lines lines = server(n);
    if (n == 2) {
      lines.init = [&](Role& it) {
        listen(it);
        other = ATcpServerSocket::create(0, it.self)->getLocalPort();
        EXPECT_TRUE(ATcpServerSocket::create(other, it.self)->getFailure());
      };
    }
    return role(lines);
  });
  const int first = port;
  attemptSwap();
  await([&] { return messageOf<std::exception>([&] { Peer{other}; }).contains("refused"); });
  EXPECT_EQ(answerTo(Peer(first)), "1");
  EXPECT_THAT(nextCalls(1), ElementsAre("listens 1"));
  EXPECT_EQ(calls.size(), 0);

  swap();
  EXPECT_EQ(answerTo(Peer(first)), "3");
}

TEST_P(SwapPorts, APortWaitsForAHandlerThatListensLateAndClosesIfNoneDoes) {
  start([this](int n) {
    Role::Lines lines = server(n);
    lines.init = [n](Role& it) {
      if (n < 3) it.manager->getSignalMgr().registerSignal(StagesInitializedSignal(), it.self);
    };
    if (n == 3) lines.destroy = nullptr;
    return role(lines);
  });
  EXPECT_THAT(nextCalls(1), ElementsAre("listens 1"));
  const int first = port;
  swap();
  EXPECT_EQ(answerTo(Peer(first)), "2");
  swap();
  await([&] { return messageOf<std::exception>([&] { Peer{first}; }).contains("refused"); });
}

TEST_P(SwapPorts, ASocketThatIsOpenedForOneEventStaysThatEvents) {
  start([this](int) {
    return role({.event = [this](Role& it, const EventPtr& event) {
      if (const auto* packet = event_cast<AUdpInPacket>(event))
        return note("reply", std::any_cast<int>(packet->getSocket()->userTag));
      const auto socket = AUdpSocket::create(0, it.self);
      socket->userTag = valueOf(event);
      socket->startReader(it.self);
      port = socket->getLocalPort();
    }});
  });
  sink->enqueue(number(1));
  await([this] { return port != 0; });
  const int first = port;
  swap();
  sink->enqueue(number(2));
  await([&] { return port != first; });
  Peer::udp(first).send("!");
  EXPECT_THAT(nextCalls(1), ElementsAre("reply 1"));
}

TEST_P(SwapPorts, DatagramsThatWaitAreAnsweredThroughTheirOwnSocket) {
  start([this](int n) {
    return role(
        {.init =
             [this](Role& it) {
               const auto socket = AUdpSocket::create(0, it.self);
               socket->startReader(it.self);
               port = socket->getLocalPort();
               it.kept = socket;
             },
         .event =
             [n](Role&, const EventPtr& event) {
               const auto* packet = event_cast<AUdpInPacket>(event);
               packet->getSocket()->enqueue(
                   makeEvent<AUdpPacket>(std::to_string(n), packet->getAddress(), packet->getPort()));
             },
         .destroy = [](Role& it) { std::any_cast<std::shared_ptr<AUdpSocket>>(it.kept)->close(nullptr); }});
  });
  Peer peer = Peer::udp(port);
  for (const char* next : {"2", "3"}) {
    const auto change = attemptSwap();
    peer.send("?");
    await([this] { return sink->size() == 1; });
    change->commit();
    peer.send("?");
    EXPECT_EQ(peer.readDatagram(), next);
    EXPECT_EQ(peer.readDatagram(), next);
  }
  EXPECT_EQ(countsOf(stage).failed, 0);
}

}  // namespace
}  // namespace test
