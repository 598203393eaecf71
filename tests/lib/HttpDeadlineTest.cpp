#include <sandstorm/lib/aSocket/aSocket.h>

#include "HttpFixture.h"

namespace test {
namespace {

using namespace seda::sandstorm::lib::aSocket;
using RequestHandle = std::shared_ptr<httpRequest>;

/// A server in front of a real stage.
class HttpDeadline : public HttpFixture {
 protected:
  HttpDeadline() { sandstorm.emplace(log.config({kLoopbackOnly})); }

  void TearDown() override {
    gate.open();
    held->dequeue_all();
    sandstorm->stop();
  }

  StagePtr stage(const Strings& settings, const std::function<void(RequestHandle)>& action) {
    const auto onRequest = [action](const EventPtr& event) {
      if (auto request = std::dynamic_pointer_cast<httpRequest>(event)) action(std::move(request));
    };
    return sandstorm->getManager().createStage("S", onEvent(onRequest), settings);
  }

  StagePtr serve(const Strings& settings, const std::function<void(RequestHandle)>& action) {
    StagePtr door = stage(settings, action);
    port = httpServer::create(sandstorm->getManager(), door->getSink(), 0)->getServerSocket()->getLocalPort();
    return door;
  }

  std::function<void(RequestHandle)> hold() {
    return [this](const RequestHandle& request) { held->enqueue(request); };
  }

  Gate gate;
  const std::shared_ptr<FiniteQueue> held = std::make_shared<FiniteQueue>();
};

TEST_F(HttpDeadline, StuckHandlerDelaysNo504AndItsLateReplyHarmsNobody) {
  std::atomic<bool> entered{false};
  const StagePtr door = serve({"deadline=300", "queueCapacity=3"}, [&](const RequestHandle& request) {
    entered = true;
    gate.pass();
    answer(request, ok(request->getURL()));
  });
  Peer first(port);
  std::vector<Peer> others;  // more than the queue has room for
  while (others.size() < 6) others.emplace_back(port);
  await([&] { return countsOf(door).handled == 8; }, "the listener and seven connections");
  do {
    first.send(getRequest("/stuck"));
    await([&] { return entered || first.hasInput(); });
  } while (!entered && first.readReply().status == 504);
  for (const Peer& peer : others) peer.send(getRequest("/behind"));
  EXPECT_EQ(first.readReply().status, 504);
  for (Peer& peer : others) EXPECT_EQ(peer.readReply().status, 504);

  gate.open();
  await([&] { return door->getSink()->size() == 0; });
  HttpReply next;
  while ((next = first.get("/next")).status == 504) {
  }
  EXPECT_EQ(next.body, "/next");
  EXPECT_EQ(countsOf(door).failed, 0U);
  EXPECT_THAT(log.text(), Not(HasSubstr("gets 500")));
}

TEST_F(HttpDeadline, LaterStagesDeadlineAndAScopesAlsoGive504) {
  const StagePtr limited = stage({"deadline=20"}, hold());
  const StagePtr plain = stage({}, hold());
  serve({}, [&](const RequestHandle& request) {
    if (request->getURL() == "/key") return limited->getSink()->enqueue(request);
    const DeadlineScope scope(20ms);
    plain->getSink()->enqueue(request);
  });
  Peer peer(port);
  EXPECT_EQ(peer.get("/key").status, 504);
  EXPECT_EQ(peer.get("/scope").status, 504);
}

TEST_F(HttpDeadline, RequestInsideAnEventThatExpiresGets504) {
  struct Query final : QueueElementIF {
    RequestHandle request;
  };
  const StagePtr database = stage({}, {});
  serve({}, hold());
  Peer peer(port);
  peer.send(getRequest("/"));
  auto query = makeEvent<Query>();
  query->request = next<httpRequest>(*held);
  await([&] { return query->request.use_count() == 1; }, "the door to let go of the request");
  const DeadlineScope scope(0ms);
  database->getSink()->enqueue(std::move(query));
  EXPECT_EQ(peer.readReply().status, 504);
}

TEST_F(HttpDeadline, LateReplyThatNamesNoRequestIsNotTakenForTheNextOnes) {
  const StagePtr limited = stage({}, hold());
  serve({}, [&](const RequestHandle& request) {
    held->enqueue(request);
    const DeadlineScope scope(request->getURL() == "/first" ? 10ms : 1h);
    limited->getSink()->enqueue_signal(request);
  });
  Peer peer(port);
  EXPECT_EQ(peer.get("/first").status, 504);
  peer.send(getRequest("/second"));
  const std::vector<EventPtr> requests = receive(*held, 4);
  const auto connection = event_cast<httpRequest>(requests.front())->getConnection();
  connection->enqueue(makeEvent<httpResponder>(ok("for either"), connection));
  EXPECT_EQ(peer.readReply().status, 503);
  EXPECT_EQ(peer.readToEnd(), "");
}

TEST_F(HttpDeadline, StageThatRefusesARequestLeavesItsDeadlineAsItWas) {
  const StagePtr full = stage({"deadline=200", "queueThreshold=0"}, hold());
  serve({}, [&](const RequestHandle& request) {
    EXPECT_FALSE(full->getSink()->enqueue_lossy(request));
    held->enqueue(request);
  });
  Peer peer(port);
  peer.send(getRequest("/"));
  const RequestHandle request = next<httpRequest>(*held);
  EXPECT_FALSE(request->getContext());
  std::this_thread::sleep_for(250ms);
  answer(request, ok("from the fallback"));
  EXPECT_EQ(peer.readReply().body, "from the fallback");
}

TEST_F(HttpDeadline, ResetExpiresARequestAndAHalfCloseDoesNot) {
  std::map<std::string, RequestContext> contexts;
  serve({"deadline=600000"}, [&](const RequestHandle& request) {
    contexts[request->getURL()] = RequestContext::current();
    held->enqueue(request);
  });
  Peer polite(port);
  polite.send(getRequest("/polite"));
  polite.endOutput();
  const RequestHandle waiting = next<httpRequest>(*held);
  Peer rude(port);
  rude.send(getRequest("/rude"));
  const RequestHandle left = next<httpRequest>(*held);
  rude.reset();
  await([&] { return contexts["/rude"].isExpired() && waiting->getConnection()->isClosed(); });
  EXPECT_TRUE(left->getContext().isExpired());
  EXPECT_FALSE(contexts["/polite"].isExpired());
  answer(waiting, ok("all the same"));
  EXPECT_EQ(polite.readReply().body, "all the same");
}

TEST_F(HttpDeadline, ResetDoesNotExpireARequestWithNoDeadline) {
  const StagePtr later = stage({}, hold());
  serve({"maxInFlight=1"}, hold());
  Peer peer(port);
  peer.send(getRequest("/"));
  const RequestHandle request = next<httpRequest>(*held);
  peer.reset();
  await([&] { return !request->getContext(); });
  later->getSink()->enqueue(request);
  EXPECT_EQ(next<httpRequest>(*held), request);
}

TEST_F(HttpDeadline, UnansweredRequestsHoldTheirPlacesAndTheDownstreamsRepliesPassThem) {
  const auto downstream = std::make_shared<FiniteQueue>();
  const int downstreamPort = ATcpServerSocket::create(0, downstream)->getLocalPort();
  SinkPtr self;
  std::shared_ptr<ATcpConnection> link;
  std::deque<RequestHandle> pending;
  const auto gateway = [&](const EventPtr& event) {
    if (auto request = std::dynamic_pointer_cast<httpRequest>(event)) {
      pending.push_back(std::move(request));
      held->enqueue(number(0));
    } else if (const auto connection = std::dynamic_pointer_cast<ATcpConnection>(event)) {
      (link = connection)->startReader(self);
    } else if (const auto* packet = event_cast<ATcpInPacket>(event)) {
      for (int i = 0; i < packet->size(); ++i, pending.pop_front()) answer(pending.front(), ok("done"));
    }
  };
  self = sandstorm->getManager()
             .createStage("G", onEvent(gateway), {"maxInFlight=2", "queueCapacity=2"})
             ->getSink();
  const auto client = ATcpClientSocket::create("127.0.0.1", downstreamPort, self);
  next<ATcpListenSuccessEvent>(*downstream);
  const auto service = next<ATcpConnection>(*downstream);
  port = httpServer::create(sandstorm->getManager(), self, 0)->getServerSocket()->getLocalPort();

  std::vector<Peer> peers;
  for (int i = 0; i < 6; ++i) peers.emplace_back(port).send(getRequest("/"));
  for (int round = 0; round < 3; ++round) {
    receive(*held, 2);
    await([&] { return round == 2 || self->size() >= 2; });
    EXPECT_EQ(held->size(), 0);
    service->enqueue(bufferOf("12"));
  }
  for (Peer& peer : peers) EXPECT_EQ(peer.readReply().body, "done");
  sandstorm->stop();
}

TEST_F(HttpDeadline, PacketsOfAStreamNeverExpireAndItsEndKeepsItsPlace) {
  SinkPtr self;
  RequestContext first;
  const auto reader = [&](const EventPtr& event) {
    if (auto* connection = event_cast<ATcpConnection>(event)) return connection->startReader(self);
    if (event_cast<ATcpListenSuccessEvent>(event) != nullptr) return;
    if (auto* packet = event_cast<ATcpInPacket>(event); packet != nullptr && packet->getSequenceNumber() == 1)
      first = RequestContext::current();
    held->enqueue(event);
  };
  self = sandstorm->getManager()
             .createStage("R", onEvent(reader), {"maxInFlight=1", "deadline=0.001"})
             ->getSink();
  const Peer peer(ATcpServerSocket::create(0, self)->getLocalPort());
  peer.send("a");
  next<ATcpInPacket>(*held);
  peer.send("b");
  peer.endOutput();
  await([&] { return self->size() == 2; });
  std::exchange(first, {});
  next<ATcpInPacket>(*held);
  next<SinkClosedEvent>(*held);
  sandstorm->stop();
}

TEST_F(HttpDeadline, TraceHeadersReachTheHandlerEvenWithTracingOff) {
  serve({}, [](const RequestHandle& request) {
    const RequestContext context = RequestContext::current();
    answer(request, ok(context.getTraceParent() + "|" + context.getTraceState()));
  });
  const std::string parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
  Peer peer(port);
  EXPECT_EQ(peer.get("/", "TraceParent: " + parent + "\r\ntracestate: a=1\r\nTRACESTATE: b=2\r\n").body,
            parent + "|a=1,b=2");
  EXPECT_EQ(peer.get("/", "traceparent: " + parent + "\r\ntraceparent: " + parent + "\r\n").body, "|");
  EXPECT_EQ(peer.get("/", "tracestate: a=1\r\n").body, "|");
}

}  // namespace
}  // namespace test
