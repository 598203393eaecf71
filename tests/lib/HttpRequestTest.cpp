#include <sandstorm/lib/http/detail/RequestParser.h>

#include <random>

#include "HttpFixture.h"

namespace test {
namespace {

using HttpRequests = HttpFixture;
using Parser = seda::sandstorm::lib::http::detail::RequestParser;

const std::string kChunked = "POST /c HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n";

TEST_F(HttpRequests, RequestSentAByteAtATimeIsWhole) {
  start();
  Peer peer(port);
  const std::string text =
      "PATCH http://h:81/a%20b/c?x=1+2&y;x=%41&bad=5% HTTP/1.1\r\nHost: h:81\r\nUser-Class: 3\r\nx-twice: "
      "a\r\n"
      "X-Twice: b\r\nContent-Length: 4\r\n\r\nbody";
  for (const char& byte : text) {
    peer.send({&byte, 1});
    std::this_thread::sleep_for(200us);
  }
  const auto request = take();
  EXPECT_EQ(request->getMethod(), "PATCH");
  EXPECT_EQ(request->getRequest(), httpRequest::REQUEST_OTHER);
  EXPECT_EQ(request->getURL(), "/a%20b/c");
  EXPECT_EQ(request->getPath(), "/a b/c");
  EXPECT_THAT(request->getQuerySet("x"), ElementsAre("1 2", "A"));
  EXPECT_THAT(request->getQueryKeys(), ElementsAre("x", "y", "bad"));
  EXPECT_EQ(request->getQuery("y"), "true");
  EXPECT_EQ(request->getQuery("bad"), "5%");
  EXPECT_EQ(request->getHeader("HOST"), "h:81");
  EXPECT_EQ(request->getHeader("X-TWICE"), "a, b");
  EXPECT_EQ(request->getHeader("absent"), std::nullopt);
  EXPECT_EQ(request->getRequestClass(), 3);
  EXPECT_EQ(request->getBody(), "body");
  answer(request, ok("fine"));
  EXPECT_EQ(peer.readReply().body, "fine");
}

/// What a parser makes of `text`, fed in pieces of random sizes up to `largest`.
std::string parseInPieces(std::string_view text, std::size_t largest, std::mt19937& random) {
  static const seda::sandstorm::lib::http::detail::Limits limits(
      SandstormConfig(Strings{"global.http.maxHeaderSize=128"}));
  Parser parser(limits, std::make_shared<seda::sandstorm::lib::http::detail::BodyBudget>(limits), [] {});
  std::string summary;
  std::string held;
  while (!text.empty()) {
    const std::size_t size = std::min(text.size(), largest == SIZE_MAX ? largest : 1 + random() % largest);
    held += text.substr(0, size);
    text.remove_prefix(size);
    std::string_view input = held;
    for (Parser::Result result = parser.parse(input); result.request || result.refusal != 0;
         result = parser.parse(input)) {
      if (!result.request) return summary + std::to_string(result.refusal);
      summary += result.request->getURL() + "=" + result.request->getBody() +
                 result.request->getHeader("T").value_or("") + " ";
    }
    held = std::string(input);
  }
  return summary;
}

TEST(HttpParser, ResultDoesNotDependOnHowTheInputIsCut) {
  const auto headerOf = [](std::size_t size) {
    return "GET /h HTTP/1.1\r\nHost: h\r\nX: " + std::string(size - 33, 'x') + "\r\n\r\n";
  };
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"GET /a HTTP/1.1\r\nHost: h\r\n\r\n\r\n" + kChunked + "3;e=1\r\nabc\r\n12\r\n" + std::string(18, 'd') +
           "\r\n0\r\nT: smuggled\r\n\r\n" + kChunked + "1\r\nx\r\n0\r\n\r\n" + kChunked +
           "0\r\n\r\nPUT /p HTTP/1.1\r\nHost: h\r\nContent-Length: 200\r\n\r\n" + std::string(200, 'p') +
           "GET /z HTTP/1.0\r\n\r\n",
       "/a= /c=abc" + std::string(18, 'd') + " /c=x /c= /p=" + std::string(200, 'p') + " /z= "},
      {headerOf(128) + headerOf(128), "/h= /h= "},
      {headerOf(129), "431"},
      {"GET /" + std::string(200, 't') + " HTTP/1.1\r\n\r\n", "414"},
      {"GET /a\r\n", "400"},
      {"GET /a \r\n", "400"},
      {"GET /a HTTP/1\r\n", "400"},
      {"GET /a HTTP/1.1\n", "400"},
      {"GET /a HTTP/1.1\r\nHost: h\n\n", "400"},
      {"GET /a HTTP/3.0\r\n", "505"},
      {kChunked + "1;" + std::string(200, 'e') + "\r\nx\r\n0\r\n\r\n", "431"},
      {kChunked + "1\r\nx\r\n0\r\nT: " + std::string(200, 't') + "\r\n\r\n", "431"},
      {kChunked + "1\r\nxy\r\n0\r\n\r\n", "400"}};
  std::mt19937 random(4);
  for (const auto& [text, expected] : cases) {
    ASSERT_EQ(parseInPieces(text, SIZE_MAX, random), expected);
    for (std::size_t round = 0; round < 300; ++round)
      ASSERT_EQ(parseInPieces(text, 1 + round % 90, random), expected) << round;
  }
}

TEST_F(HttpRequests, MalformedAmbiguousAndOversizedRequestsAreRefusedAndClosed) {
  start();
  const std::string post = "POST / HTTP/1.1\r\nHost: h\r\n";
  const std::vector<std::pair<std::string, int>> cases = {
      {"nonsense\r\n\r\n", 400},
      {"GET /\r\n", 400},
      {"GET / HTTP/1.1\n\n", 400},
      {"GET / HTTP/2.0\r\n\r\n", 505},
      {"GET / HTTP/1.1\r\n\r\n", 400},
      {"GET / HTTP/1.1\r\nHost:\r\n\r\n", 400},
      {"GET / HTTP/1.1\r\nHost: a b\r\n\r\n", 400},
      {"GET / HTTP/1.1\r\nHost: a/b\r\n\r\n", 400},
      {"GET / HTTP/1.1\r\nHost: me@h\r\n\r\n", 400},
      {"GET / HTTP/1.0\r\nHost: h:port\r\n\r\n", 400},
      {"GET / HTTP/1.1\r\n Host: h\r\n\r\n", 400},
      {getRequest("/", "Bare: a\rb\r\n"), 400},
      {getRequest("/", std::string("Null: a\0b\r\n", 11)), 400},
      {getRequest("*"), 400},
      {getRequest("/#fragment"), 400},
      {getRequest("ftp://h/"), 400},
      {getRequest("http:///"), 400},
      {getRequest("http://me@h/"), 400},
      {getRequest("/" + std::string(65536, 'x')), 414},
      {"CONNECT h:443 HTTP/1.1\r\nHost: h:443\r\n\r\n", 501},
      {post + "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n", 501},
      {post + "Transfer-Encoding: chunked, gzip\r\n\r\n0\r\n\r\n", 400},
      {post + "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400},
      {"GET index.html HTTP/1.1\r\n\r\n", 400},
      {getRequest("/%zz"), 400},
      {getRequest("/", "Host: again\r\n"), 400},
      {getRequest("/", "Name : value\r\n"), 400},
      {post + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nxx", 400},
      {post + "Content-Length: -1\r\n\r\n", 400},
      {post + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400},
      {post + "Transfer-Encoding: chunked\r\nContent-Length: 1\r\n\r\n0\r\n\r\n", 400},
      {post + "Transfer-Encoding: gzip\r\n\r\n" + getRequest("/smuggled"), 400},
      {"POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400},
      {kChunked + "zz\r\n", 400},
      {post + "Expect: miracles\r\n\r\n", 417},
      {getRequest("/", "Big: " + std::string(65536, 'x') + "\r\n"), 431},
      {post + "Expect: 100-continue\r\nContent-Length: 16777217\r\n\r\n", 413},
      {post + "Content-Length: 99999999\r\n\r\n" + std::string(2 << 20, 'x'), 413},
      {kChunked + "1000001\r\n", 413}};
  for (const auto& [text, status] : cases) {
    Peer peer(port);
    EXPECT_TRUE(peer.send(text)) << text.substr(0, 80);
    HttpReply reply = peer.readReply();
    EXPECT_EQ(reply.status, status) << text.substr(0, 80);
    EXPECT_EQ(reply.headers["Connection"], "close");
    EXPECT_EQ(peer.readToEnd(), "");
  }
  for (const EventPtr& event : events->dequeue_all()) EXPECT_EQ(event_cast<httpRequest>(event), nullptr);
}

TEST_F(HttpRequests, RefusalOfAHeadHasNoBody) {
  start();
  Peer peer(port);
  peer.send("HEAD / HTTP/1.1\r\n\r\n");
  EXPECT_EQ(peer.readReply(false).status, 400);
  EXPECT_EQ(peer.readToEnd(), "");
}

TEST_F(HttpRequests, TargetsHostWinsAndMethodsKeepTheirCase) {
  start();
  Peer peer(port);
  peer.send("get HTTP://[::1]:81?a=/b HTTP/1.1\r\nHost: other\r\n\r\nOPTIONS * HTTP/1.0\r\n\r\n");
  const auto request = take();
  EXPECT_EQ(request->getRequest(), httpRequest::REQUEST_OTHER);
  EXPECT_EQ(request->getHeader("Host"), "[::1]:81");
  EXPECT_EQ(request->getURL(), "/");
  EXPECT_EQ(request->getQuery("a"), "/b");
  EXPECT_EQ(take()->getURL(), "*");
}

TEST(HttpDates, TwoDigitYearIsAtMostFiftyYearsAhead) {
  EXPECT_EQ(parseDate("Sunday, 06-Nov-94 08:49:37 GMT"), 784'111'777);
  EXPECT_EQ(parseDate("Wednesday, 01-Jan-70 00:00:00 GMT"), parseDate("Wed, 01 Jan 2070 00:00:00 GMT"));
}

TEST_F(HttpRequests, BusyHandlerSeesThatItsClientHasGone) {
  start({"global.http.maxPipelined=1"});
  for (const std::string& text :
       {getRequest("/"), getRequest("/", "Connection: close\r\n"), getRequest("/") + getRequest("/")}) {
    std::optional<Peer> peer(port);
    peer->send(text);
    const auto request = take();
    EXPECT_FALSE(request->getConnection()->isClosed());
    peer.reset();
    await([&] { return request->getConnection()->isClosed(); });
  }
}

TEST_F(HttpRequests, ClientThatHalfClosesGetsEveryReply) {
  start({"global.http.maxPipelined=1"});
  Peer peer(port);
  peer.send(getRequest("/1") + getRequest("/2") + getRequest("/3"));
  peer.endOutput();
  for (const char* url : {"/1", "/2", "/3"}) {
    const auto request = take();
    await([&] { return request->getConnection()->isClosed(); });
    answer(request, ok(request->getURL()));
    EXPECT_EQ(peer.readReply().body, url);
  }
  EXPECT_EQ(peer.readToEnd(), "");
}

TEST_F(HttpRequests, NoticesCountAgainstNoLimit) {
  start();
  const HandlerPtr server = onEvent([](const EventPtr& event) {
    if (const auto request = std::dynamic_pointer_cast<httpRequest>(event)) answer(request, ok("served"));
  });
  const SinkPtr sink = sandstorm->getManager()
                           .createStage("Limited", server, {"rateLimit.rate=0.001", "rateLimit.depth=20"})
                           ->getSink();
  port = httpServer::create(sandstorm->getManager(), sink, 0)->getServerSocket()->getLocalPort();
  for (int i = 0; i < 20; ++i) ASSERT_EQ(Peer(port).get("/").status, 200) << i;
  EXPECT_EQ(Peer(port).get("/").status, 503);
}

TEST_F(HttpRequests, NoticesAreNoResponsesToAController) {
  start();
  std::atomic<int> notices{0};
  const StagePtr stage = sandstorm->getManager().createStage(
      "Controlled", onEvent([&](const EventPtr&) { std::this_thread::sleep_for(2ms), ++notices; }),
      {"rtController.enable=true", "rtController.targetResponseTime=1"});
  port = httpServer::create(sandstorm->getManager(), stage->getSink(), 0)->getServerSocket()->getLocalPort();
  for (int i = 0; i < 100; ++i) Peer{port};
  await([&] { return notices == 201 || countsOf(stage).refused > 0; });
  EXPECT_EQ(countsOf(stage).refused, 0U);
  EXPECT_LE(stage->getWrapper()->getStats()->get90thRT(), 0);
  sandstorm.reset();
}

TEST_F(HttpRequests, HeaderAndBodyAtTheirLimitsAreTaken) {
  start();
  Peer peer(port);
  const std::string body = pattern(16 << 20);
  const std::string start = "POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 16777216\r\nBig: ";
  peer.send(start + std::string(65536 - start.size() - 4, 'x') + "\r\n\r\n" + body);
  EXPECT_TRUE(take()->getBody() == body);
}

TEST_F(HttpRequests, ContinueComesAfterEarlierRepliesAndBeforeTheBody) {
  start();
  Peer peer(port);
  peer.send(getRequest("/first") +
            "PUT / HTTP/1.1\r\nHost: h\r\nExpect: 100-Continue\r\nContent-Length: 2\r\n\r\n");
  answer(take(), ok("first"));
  EXPECT_EQ(peer.readReply().body, "first");
  EXPECT_EQ(peer.readReply().status, 100);
  peer.send("ok");
  EXPECT_EQ(take()->getBody(), "ok");
}

TEST_F(HttpRequests, ClientsThatStallOrTrickleAreClosed) {
  start({"global.http.headerTimeout=100", "global.http.idleTimeout=200"});
  Peer silent(port);
  Peer stalledBody(port);
  stalledBody.send("PUT / HTTP/1.1\r\nHost: h\r\nContent-Length: 9\r\n\r\nhalf");
  for (const std::string start :
       {"GET / HTTP/1.1\r\nHost: h\r\nX: ", "PUT / HTTP/1.1\r\nHost: h\r\nContent-Length: 999999\r\n\r\n"}) {
    Peer trickle(port);
    trickle.send(start);
    await([&] { return trickle.hasInput() || !trickle.send("x"); });
    EXPECT_EQ(trickle.readReply().status, 408);
  }
  EXPECT_EQ(silent.readToEnd(), "");
  EXPECT_EQ(stalledBody.readReply().status, 408);

  Peer patient(port);
  patient.send(getRequest("/"));
  const auto request = take();
  std::this_thread::sleep_for(250ms);
  answer(request, ok("the application may be slow"));
  EXPECT_EQ(patient.readReply().status, 200);
  EXPECT_EQ(patient.readToEnd(), "") << "and then it is idle";
}

TEST_F(HttpRequests, EndlessPipeliningIsPushedBack) {
  start({"global.http.maxPipelined=4"});
  Peer peer(port);
  std::string requests;
  while (requests.size() < 60'000) requests += getRequest("/");
  EXPECT_LT(peer.flood(requests, 100 << 20), 100U << 20);
  await([&] { return events->size() >= 2 + 4; });
  EXPECT_EQ(events->size(), 2 + 4);
  peer.reset();
}

}  // namespace
}  // namespace test
