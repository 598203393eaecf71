#include "HttpFixture.h"

namespace test {
namespace {

using HttpReplies = HttpFixture;

TEST_F(HttpReplies, PipelinedRepliesLeaveInOrderWhicheverThreadAnswers) {
  start();
  const auto respond = [](const EventPtr& event) {
    const auto request = std::dynamic_pointer_cast<httpRequest>(event);
    if (!request) return;
    std::this_thread::sleep_for(request->getSequenceNumber() * 7 % 5 * 100us);
    answer(request, ok(request->getURL()));
  };
  ManagerIF& manager = sandstorm->getManager();
  const SinkPtr stage =
      manager.createStage("s", onEvent(respond), {"threadPool.initialThreads=4", "threadManager=TPSTM"})
          ->getSink();
  Peer peer(httpServer::create(manager, stage, 0)->getServerSocket()->getLocalPort());
  std::string requests;
  for (int i = 0; i < 300; ++i) requests += getRequest("/" + std::to_string(i));
  peer.send(requests);
  peer.endOutput();
  for (int i = 0; i < 300; ++i) ASSERT_EQ(peer.readReply().body, "/" + std::to_string(i));
  EXPECT_EQ(peer.readToEnd(), "");
}

TEST_F(HttpReplies, RefusedRequestGets503AndADroppedOne500) {
  start();
  Peer peer(port);
  peer.send(getRequest("/dropped") + getRequest("/kept"));
  auto dropped = take();
  const auto kept = take();
  answer(kept, ok("kept"));
  EXPECT_THROW(answer(kept, ok("twice")), BadQueueElementException);
  dropped.reset();
  EXPECT_EQ(peer.readReply().status, 500);
  EXPECT_EQ(peer.readReply().body, "kept");

  events->setEnqueuePredicate(std::make_shared<QueueThresholdPredicate>(events, 0));
  EXPECT_EQ(peer.get("/").status, 503);
  Peer late(port);
  EXPECT_EQ(late.get("/").status, 503);
  events->setEnqueuePredicate(nullptr);
  next<httpConnection>(*events);
}

TEST_F(HttpReplies, ResponderForAConnectionKeepsItsRequestFromBeingDropped) {
  start();
  Peer peer(port);
  peer.send(getRequest("/"));
  auto request = take();
  const auto responder = makeEvent<httpResponder>(ok("later"), request->getConnection());
  request.reset();
  responder->getConnection()->enqueue(responder);
  EXPECT_EQ(peer.readReply().body, "later");
}

TEST_F(HttpReplies, HeadAndBodilessStatusesKeepTheFraming) {
  start();
  Peer peer(port);
  peer.send("HEAD / HTTP/1.1\r\nHost: h\r\n\r\n" + getRequest("/") + getRequest("/") + getRequest("/"));
  answer(take(), ok("12345"));
  answer(take(), makeEvent<httpResponse>(204, "text/plain", "ignored"));
  answer(take(), ok(""));
  const auto custom = makeEvent<httpResponse>(799, "a/b", "odd");
  custom->addHeader("X-A", "old");
  custom->setHeader("x-a", "new");
  const auto last = take();
  answer(last, makeEvent<httpResponse>(103));
  answer(last, custom);
  EXPECT_EQ(peer.readReply(false).headers["Content-Length"], "5");
  EXPECT_FALSE(peer.readReply().headers.contains("Content-Length"));
  EXPECT_EQ(peer.readReply().headers["Content-Length"], "0");
  EXPECT_EQ(peer.readReply().status, 103);
  HttpReply reply = peer.readReply();
  EXPECT_EQ(reply.status, 799);
  EXPECT_EQ(reply.headers["x-a"], "new");
  EXPECT_FALSE(reply.headers.contains("X-A"));
  EXPECT_TRUE(parseDate(reply.headers["Date"]));
}

TEST_F(HttpReplies, ConnectionClosesWhenEitherSideAsksAndTellsTheSinkOnce) {
  struct Case {
    std::string request;
    bool close;
    std::string header;
  };
  start();
  for (const Case& each :
       std::vector<Case>{{"GET / HTTP/1.0\r\n\r\n", false, "close"},
                         {getRequest("/", "Connection: Close\r\n") + getRequest("/never"), false, "close"},
                         {getRequest("/"), true, "close"},
                         {"GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n", false, "keep-alive"}}) {
    Peer peer(port);
    peer.send(each.request);
    const auto request = take();
    answer(request, ok("x"), each.close);
    EXPECT_EQ(peer.readReply().headers["Connection"], each.header);
    EXPECT_EQ(request->getConnection()->isClosed(), each.header == "close");
    request->getConnection()->close(events);
    EXPECT_EQ(peer.readToEnd(), "");
    EXPECT_EQ(next<SinkClosedEvent>(*events)->sink, request->getConnection());
    EXPECT_EQ(events->size(), 0);
    EXPECT_THROW(request->getConnection()->close(nullptr), SinkClosedException);
  }
}

TEST_F(HttpReplies, BodyMayComeInPiecesOfKnownOrUnknownLength) {
  start();
  Peer peer(port);
  peer.send(getRequest("/known") + getRequest("/unknown") +
            "GET /old HTTP/1.0\r\nConnection: keep-alive\r\n\r\n");
  const std::vector requests = {take(), take(), take()};
  for (const int i : {2, 1, 0}) {
    answer(requests[i], makeEvent<httpOKResponse>("text/plain", bufferOf("ab"),
                                                  i == 0 ? 22 : httpResponse::UNKNOWN_LENGTH));
    if (i == 0) {
      EXPECT_THROW(answer(requests[i], ok(pattern(21)), false, false), BadQueueElementException);
    }
    answer(requests[i], ok(pattern(20)), false, false);
    if (i > 0) answer(requests[i], ok(""), false, false);
  }
  EXPECT_EQ(peer.readReply().body, "ab" + pattern(20));
  EXPECT_EQ(peer.readReply().body, "ab" + pattern(20));
  EXPECT_EQ(peer.readReply().headers["Connection"], "close");
  EXPECT_EQ(peer.readToEnd(), "ab" + pattern(20));
}

TEST_F(HttpReplies, ClientThatNeverReadsIsNotServedFurtherAndIsClosed) {
  start({"global.http.idleTimeout=200", "global.http.maxPipelined=1"});
  const Peer peer(port, 4096);
  peer.send(getRequest("/") + getRequest("/"));
  answer(take(), makeEvent<httpOKResponse>("a/b", std::size_t{12} << 20, events));
  next<SinkCloggedEvent>(*events);
  next<SinkClosedEvent>(*events);
}

TEST_F(HttpReplies, ReplyToAClientThatHasResetIsRefused) {
  start();
  Peer peer(port);
  peer.send(getRequest("/"));
  const auto request = take();
  peer.reset();
  next<SinkClosedEvent>(*events);
  await([&] { return request->getConnection()->isClosed(); });
  EXPECT_THROW(answer(request, ok("late")), SinkClosedException);
}

TEST_F(HttpReplies, StopAnswersWhatHasBeenReadAndThenCloses) {
  start({"global.http.maxPipelined=2"});
  Peer idle(port);
  Peer peer(port);
  peer.send(getRequest("/1") + getRequest("/2") + getRequest("/3"));
  const auto first = take();
  sandstorm->getManager().shutdown();
  EXPECT_EQ(idle.readToEnd(), "");
  answer(first, ok("x"));
  answer(take(), ok("x"));
  answer(take(), ok("x"));
  for (const char* header : {"", "", "close"}) EXPECT_EQ(peer.readReply().headers["Connection"], header);
  EXPECT_EQ(sandstorm->wait(), 0);
}

TEST(HttpResponse, TextStaysTextInHeadersAndPages) {
  httpResponse response(200);
  for (const std::string& value : Strings{"a\r\nSet-Cookie: x", "a\nb", "a\rb", std::string("a\0b", 3)}) {
    EXPECT_THROW(response.setHeader("X", value), std::invalid_argument);
    EXPECT_THROW(httpOKResponse(value, ""), std::invalid_argument);
    EXPECT_THROW(httpRedirectResponse(httpRequest(), value), std::invalid_argument);
  }
  for (const char* name : {"", "a b", "a:b", "a,b", " a", "a\r\nb", "content-length"})
    EXPECT_THROW(response.addHeader(name, "1"), std::invalid_argument) << name;
  EXPECT_THROW(httpResponse::setDefaultHeader("A: b\r\n\r\n<html>"), std::invalid_argument);
  EXPECT_THROW(httpResponse(42), std::invalid_argument);
  EXPECT_THAT(std::string(httpNotFoundResponse(httpRequest(), "<b>&\"'").getPayload()->asText()),
              HasSubstr("&lt;b&gt;&amp;&quot;&apos;"));
  EXPECT_EQ(encodePath("/a b/%?\r"), "/a%20b/%25%3F%0D");
}

TEST(HttpText, ReadsAllThreeFormsOfDate) {
  EXPECT_EQ(formatDate(784111777), "Sun, 06 Nov 1994 08:49:37 GMT");
  for (const char* text :
       {"Sun, 06 Nov 1994 08:49:37 GMT", "Sunday, 06-Nov-94 08:49:37 GMT", "Sun Nov  6 08:49:37 1994"})
    EXPECT_EQ(parseDate(text), 784111777) << text;
  EXPECT_EQ(parseDate("yesterday"), std::nullopt);
}

}  // namespace
}  // namespace test
