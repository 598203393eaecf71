// The harness at either end of an HTTP connection, and with it the client's rules for time and retries.
#include <sandstorm/lib/aDisk/aDisk.h>

#include "core/coroutine/Coroutines.h"
#include "support/Network.h"

namespace test {
namespace {

using namespace seda::sandstorm::lib::aDisk;
using namespace seda::sandstorm::lib::http;
using namespace seda::sandstorm::testing;

void replyTo(const std::shared_ptr<httpRequest>& request, const std::string& text) {
  request->getConnection()->enqueue(
      makeEvent<httpResponder>(makeEvent<httpOKResponse>("text/plain", text), request));
}

TEST_F(Coroutines, RequestArrivesWholeAndItsResponseIsRead) {
  add("Web", [&](EventPtr event) -> Task<> {
    const auto request = std::dynamic_pointer_cast<httpRequest>(event);
    if (!request) co_return;
    co_await sleepFor(10ms);
    replyTo(request, request->getQuery("q").value_or("") + request->getHeader("X-Who").value_or("") +
                         request->getBody());
  });
  const std::string large = pattern(3 << 20);
  HttpExchange& small = harness.sendRequest("Web", "GET", "/a?q=x%20y", "", {{"X-Who", "me"}});
  HttpExchange& upload = harness.sendRequest("Web", "POST", "/b", large);
  HttpExchange& head = harness.sendRequest("Web", "HEAD", "/c?q=four");
  harness.advance(9ms);
  EXPECT_THROW(small.response(), TestFailure);
  harness.advance(1ms);
  EXPECT_EQ(small.response().getBody(), "x yme");
  EXPECT_EQ(small.response().getHeader("content-type"), "text/plain");
  EXPECT_TRUE(upload.response().getBody() == large);
  EXPECT_EQ(head.response().getHeader("Content-Length"), "4");
  EXPECT_EQ(harness.stop(), 0);
}

TEST_F(Coroutines, RequestThatIsRefusedDroppedOrLateGetsTheServersAnswer) {
  harness.add("Full", handler({}), {"rateLimit.rate=0"});
  harness.add("Drops", handler({}));
  harness.add("Keeps", onEvent([&](EventPtr event) { kept.push_back(std::move(event)); }),
              {"deadline=60000"});
  EXPECT_EQ(harness.sendRequest("Full", "GET", "/").response().getCode(), 503);
  HttpExchange& dropped = harness.sendRequest("Drops", "GET", "/");
  HttpExchange& late = harness.sendRequest("Keeps", "GET", "/");
  harness.advance(59'999ms);
  EXPECT_EQ(dropped.response().getCode(), 500);
  EXPECT_FALSE(late.isAnswered());
  harness.advance(1ms);
  EXPECT_EQ(late.response().getCode(), 504);
  kept.clear();
}

TEST_F(Coroutines, ResponseThatIsWrittenInTheStopIsRead) {
  const std::string large = pattern(3 << 20);
  add("Web", [&](EventPtr event) -> Task<> {
    if (const auto request = std::dynamic_pointer_cast<httpRequest>(event)) replyTo(request, large);
    co_return;
  });
  HttpExchange& exchange = harness.sendRequest("Web", "GET", "/");
  EXPECT_EQ(harness.stop(), 0);
  EXPECT_TRUE(exchange.response().getBody() == large);
}

TEST_F(Coroutines, TestCanTakeARequestForAnEventOfItsOwn) {
  for (int i = 0; i < 1500; ++i) {  // more than there are descriptors by default
    HttpExchange& exchange = harness.makeRequest("PUT", "/x", "body");
    const auto request = exchange.takeRequest();
    replyTo(request, request->getBody());
    if (i > 0) continue;
    EXPECT_EQ(exchange.response().getBody(), "body");
    EXPECT_THROW(exchange.takeRequest(), TestFailure);
  }
}

class ClientRules : public Coroutines {
 protected:
  void start(const httpClient::Options& options = {}) {
    client = httpClient::create(harness.manager(), options);
  }

  httpClientRequestPtr call(const std::string& method,
                            const std::string& url = "http://user:secret@shop/x?key=secret") {
    const auto request = std::make_shared<httpClientRequest>(method, url);
    client->send(request, results);
    return request;
  }

  httpClientException failure() { return next<httpClientFailure>(*results)->getException(); }

  HttpPeer& peer = harness.httpPeer();
  const std::shared_ptr<FiniteQueue> results = std::make_shared<FiniteQueue>();
  std::shared_ptr<httpClient> client;
};

TEST_F(ClientRules, OnlyWhatIsSafeIsTriedAgain) {
  start();
  struct Case {
    std::string method;
    std::variant<int, httpClientError> answer;
    int attempts;
  };
  using enum httpClientError;
  for (const Case& each : std::vector<Case>{{"GET", 503, 3},
                                            {"PUT", ConnectionLost, 3},
                                            {"POST", ConnectFailed, 3},
                                            {"POST", ConnectionLost, 1},
                                            {"POST", 503, 1},
                                            {"GET", 500, 1},
                                            {"GET", TlsFailed, 1}}) {
    int attempts = 0;
    peer.answerWith([&](HttpCall& attempt) {
      ++attempts;
      each.answer.index() == 0 ? attempt.respond(std::get<0>(each.answer))
                               : attempt.fail(std::get<1>(each.answer));
    });
    call(each.method);
    harness.advance(150ms);
    EXPECT_EQ(attempts, each.attempts) << each.method;
    EXPECT_EQ(results->dequeue_all().size(), 1U);
  }
}

TEST_F(ClientRules, PostWithAKeyOutlastsAnAttemptsTimeoutAndHeedsRetryAfter) {
  start({.attemptTimeout = 100ms});
  const auto request = std::make_shared<httpClientRequest>("POST", "http://shop/x");
  request->addHeader("Idempotency-Key", "1");
  client->send(request, results);
  const auto hung = peer.take();
  harness.advance(150ms);
  EXPECT_FALSE(hung->isAwaited());
  hung->respond(500);
  peer.take()->respond(429, "", {{"Retry-After", "2"}});
  harness.advance(1999ms);
  EXPECT_EQ(peer.size(), 0U);
  harness.advance(1ms);
  peer.take()->respond(201, "made");
  const auto response = next<httpClientResponse>(*results);
  EXPECT_EQ(response->getBody(), "made");
  EXPECT_EQ(response->getRequest(), request);
}

TEST_F(ClientRules, EachHostHasItsLimitAndWaitingCallsTimeOutUnsent) {
  start({.maxConnectionsPerHost = 1, .timeout = 100ms});
  call("GET");
  const auto cancelled = call("GET", "http://SHOP:80/y");
  call("GET", "http://shop/z");
  call("GET", "http://other/");
  EXPECT_EQ(peer.size(), 2U);
  EXPECT_EQ(client->cancel(cancelled), 1);
  EXPECT_EQ(client->cancel(cancelled), 0);
  EXPECT_EQ(failure().getError(), httpClientError::Cancelled);
  harness.advance(100ms);
  const httpClientException sent = failure();
  EXPECT_STREQ(sent.what(), "GET http://shop:80/x failed: there was no response within its timeout");
  EXPECT_TRUE(sent.mayHaveArrived());
  EXPECT_FALSE(failure().mayHaveArrived() && failure().mayHaveArrived());
}

TEST_F(ClientRules, CallCarriesTheTraceAndEndsAtTheRequestsDeadline) {
  add("S", [&](EventPtr) -> Task<> { co_await client->get("http://shop/"); });
  start();
  {
    const RequestScope scope(
        RequestContext({.timeLeft = 40ms,
                        .traceParent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-00",
                        .traceState = "a=b"}));
    sendNumbers("S", 1);
  }
  harness.advance(39ms);
  const auto attempt = peer.take();
  EXPECT_THAT(attempt->request().getHeader("traceparent").value_or(""),
              HasSubstr("0af7651916cd43dd8448eb211c80319c"));
  EXPECT_EQ(attempt->request().getHeader("tracestate"), "a=b");
  EXPECT_TRUE(attempt->isAwaited());
  harness.advance(1ms);
  EXPECT_FALSE(attempt->isAwaited());
  EXPECT_EQ(harness.counts("S").expired, 1U);
}

TEST_F(ClientRules, StageThatOutrunsItsServerIsPaused) {
  harness.add("S", onEvent([&](const EventPtr&) { call("GET"); }));
  start();
  sendNumbers("S", 5000);
  harness.runUntilIdle();
  EXPECT_EQ(harness.counts("S").handled, 4097U);
  peer.answerWith([](HttpCall& attempt) { attempt.respond(200); });
  while (peer.size() > 0) peer.take()->respond(200);
  harness.runUntilIdle();
  EXPECT_EQ(results->size(), 5000);
}

TEST_F(ClientRules, SinkWithNoRoomHoldsUpOnlyItsOwnCalls) {
  harness.add("Slow", onEvent([&](const EventPtr&) { sink("Last")->enqueue(number(0)); }),
              {"queueCapacity=2"});
  add("Last", [](const EventPtr&) { return sleepFor(100ms); }, {"maxInFlight=1", "queueCapacity=1"});
  start({.maxConnectionsPerHost = 1});
  int served = 0;
  peer.answerWith([&](HttpCall& attempt) {
    ++served;
    attempt.respond(200);
  });
  sendNumbers("Slow", 3);
  for (int i = 0; i < 20; ++i)
    client->send(std::make_shared<httpClientRequest>("GET", "http://shop/"), sink("Slow"));
  call("GET");
  harness.runUntilIdle();
  EXPECT_EQ(results->size(), 1);
  EXPECT_LT(served, 20);
  harness.runUntil([&] {
    harness.advance(10ms);
    return served == 21;
  });
}

/// What becomes of an overload with retries, early expiry and sampling, each of which draws lots.
Strings outcomeOfLots() {
  Strings outcome;
  Harness harness(SandstormConfig(Strings{"global.log.level=WARN", "global.trace.sampleRate=0.3"}));
  harness.httpPeer().answerWith([](HttpCall& call) { call.respond(503); });
  const auto client = httpClient::create(harness.manager(), {.firstRetryDelay = 10ms});
  const auto start = ssTimer::now();
  harness.add("Calls", coroutine([&](EventPtr event) -> Task<> {
                const std::string begun = std::to_string(valueOf(event)) + " at " +
                                          std::to_string((ssTimer::now() - start).count());
                outcome.push_back(
                    begun + (RequestContext::current().getTraceParent().ends_with("-01") ? ", traced" : ""));
                co_await client->get("http://shop/");
                co_await sleepFor(10ms);
              }),
              {"deadline=200", "maxInFlight=1"});
  for (int i = 0; i < 500; ++i) {
    harness.send("Calls", number(i));
    harness.advance(3ms);
  }
  harness.advance(1s);
  EXPECT_GT(harness.counts("Calls").expired, 0U);
  harness.stop();
  return outcome;
}

TEST(Harness, EveryRunDrawsTheSameLots) {
  const Strings first = outcomeOfLots();
  EXPECT_GT(first.size(), 20U);
  EXPECT_EQ(outcomeOfLots(), first);
}

TEST_F(Coroutines, ResponseFromAFileThatIsNotCachedIsRead) {
  const TempDir dir;
  const std::string path = dir.write("page", pattern(1 << 20));
  dropFromCache(path);
  HttpExchange& exchange = harness.makeRequest("GET", "/");
  const auto request = exchange.takeRequest();
  const auto response = makeEvent<httpResponse>(200);
  response->setRegion(makeEvent<AFileRegion>(*AFile::create(path, nullptr, false, true), 0, 1 << 20));
  request->getConnection()->enqueue(makeEvent<httpResponder>(response, request));
  harness.runUntil([&] { return exchange.isAnswered(); });
  EXPECT_TRUE(exchange.response().getBody() == pattern(1 << 20));
}

TEST_F(ClientRules, BadInputIsRefusedWithItsCause) {
  for (const char* url :
       {"shop/x", "ftp://shop/", "file:///etc/passwd", "http:///x", "http://shop/a b", "http://a:99999/"})
    EXPECT_THAT(messageOf<std::invalid_argument>([&] { httpClientRequest("GET", url); }), HasSubstr("a URL"))
        << url;
  EXPECT_THROW(httpClientRequest("GET /", "http://shop/"), std::invalid_argument);
  EXPECT_THROW(httpClientRequest("GET", "http://shop/").addHeader("A", "b\r\nC: d"), std::invalid_argument);
  EXPECT_THROW(start({.maxConnectionsPerHost = 0}), std::invalid_argument);
  EXPECT_THAT(messageOf<std::invalid_argument>([&] { start({.proxy = "http://user:se#cret@proxy"}); }),
              Not(HasSubstr("cret")));
  EXPECT_THROW(start({.proxy = "htp://proxy"}), std::invalid_argument);
  EXPECT_EQ(encodeComponent("a/b?c=d&e f+\xff"), "a%2Fb%3Fc%3Dd%26e%20f%2B%FF");
}

}  // namespace
}  // namespace test
