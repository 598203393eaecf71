#include <sandstorm/lib/aSocket/aSocket.h>

#include "support/Network.h"
#include "support/Testing.h"

namespace test {
namespace {

using namespace seda::sandstorm::lib::aSocket;

class Udp : public UnderEachManager {
 protected:
  const std::shared_ptr<FiniteQueue> events = std::make_shared<FiniteQueue>();
  Sandstorm sandstorm{config({kLoopbackOnly})};
  const std::shared_ptr<AUdpSocket> socket = AUdpSocket::create(events);
  Peer peer = Peer::udp(socket->getLocalPort());
};
RUN_UNDER_EACH_MANAGER(Udp);

TEST_P(Udp, DatagramsOfEverySizeReachAOneSlotSinkOnceEach) {
  events->setEnqueuePredicate(std::make_shared<QueueThresholdPredicate>(events, 1));
  socket->startReader(events);
  const Strings sent = {"aa", "", pattern(60'000), "dd"};
  for (const std::string& datagram : sent) peer.send(datagram);
  for (int i = 0; i < 4; ++i) {
    const auto packet = next<AUdpInPacket>(*events);
    EXPECT_EQ(packet->asText(), sent[i]);
    EXPECT_EQ(packet->getSequenceNumber(), i + 1);
    socket->enqueue(
        makeEvent<AUdpPacket>(*packet->getBufferElement(), packet->getAddress(), packet->getPort()));
    EXPECT_EQ(peer.readDatagram(), sent[i]);
  }
  socket->flush(events);
  socket->close(events);
  next<SinkFlushedEvent>(*events);
  next<SinkClosedEvent>(*events);
  EXPECT_EQ(socket->size(), 0);
}

TEST_P(Udp, ConnectAppliesFromItsPlaceAmongTheWrites) {
  const auto heard = std::make_shared<FiniteQueue>();
  const auto other = AUdpSocket::create(heard);
  other->startReader(heard);
  socket->startReader(events);
  socket->enqueue(bufferOf("nowhere", events));
  socket->connect("localhost", other->getLocalPort());
  socket->enqueue(bufferOf("there", events));
  next<SinkCloggedEvent>(*events);
  next<AUdpConnectEvent>(*events);
  next<SinkDrainedEvent>(*events);
  EXPECT_EQ(next<AUdpInPacket>(*heard)->asText(), "there");
  EXPECT_EQ(socket->getPort(), other->getLocalPort());

  peer.send("stranger");
  other->enqueue(makeEvent<AUdpPacket>("friend", "127.0.0.1", socket->getLocalPort()));
  EXPECT_EQ(next<AUdpInPacket>(*events)->asText(), "friend");
  socket->disconnect();
  next<AUdpDisconnectEvent>(*events);
  peer.send("welcome");
  EXPECT_EQ(next<AUdpInPacket>(*events)->asText(), "welcome");
}

TEST_P(Udp, WhatCannotBeDoneIsReported) {
  EXPECT_THAT(messageOf<std::system_error>([&] { AUdpSocket::create(socket->getLocalPort(), events); }),
              HasSubstr(std::to_string(socket->getLocalPort())));
  EXPECT_THROW(socket->enqueue(makeEvent<AUdpPacket>("x", "localhost", 9)), BadQueueElementException);
  const auto small = AUdpSocket::create("", 0, events, 4);
  small->startReader(events);
  socket->enqueue(makeEvent<AUdpPacket>(pattern(70'000), "127.0.0.1", small->getLocalPort(), events));
  next<SinkCloggedEvent>(*events);
  socket->enqueue(makeEvent<AUdpPacket>("123456", "127.0.0.1", small->getLocalPort()));
  const auto cut = next<AUdpInPacket>(*events);
  EXPECT_EQ(cut->asText(), "1234");
  EXPECT_TRUE(cut->isTruncated());
}

TEST_P(Udp, SeveralWorkersServeOneSocket) {
  Gate gate;
  const auto answer = [&](const EventPtr& event) {
    gate.pass();
    const auto* packet = event_cast<AUdpInPacket>(event);
    socket->enqueue(makeEvent<AUdpPacket>(packet->asText(), packet->getAddress(), packet->getPort()));
  };
  socket->startReader(
      sandstorm.getManager().createStage("s", onEvent(answer), {"threadPool.initialThreads=4"})->getSink());
  for (int i = 1; i <= 50; ++i) peer.send(std::to_string(i));
  gate.awaitArrivals(4);
  gate.open();
  int sum = 0;
  for (int i = 0; i < 50; ++i) sum += std::stoi(peer.readDatagram());
  EXPECT_EQ(sum, 50 * 51 / 2);
  sandstorm.stop();
}

}  // namespace
}  // namespace test
