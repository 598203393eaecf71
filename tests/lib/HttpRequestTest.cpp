#include <sandstorm/lib/http/detail/RequestParser.h>

#include <random>

#include "HttpFixture.h"

namespace test {
namespace {

using HttpRequests = HttpFixture;
using Parser = seda::sandstorm::lib::http::detail::RequestParser;

const std::string kChunked = "POST /c HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";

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
  Parser parser(limits);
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
    return "GET /h HTTP/1.1\r\nX: " + std::string(size - 24, 'x') + "\r\n\r\n";
  };
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"GET /a HTTP/1.1\r\n\r\n\r\n" + kChunked + "3;e=1\r\nabc\r\n12\r\n" + std::string(18, 'd') +
           "\r\n0\r\nT: smuggled\r\n\r\n" + kChunked + "1\r\nx\r\n0\r\n\r\n" + kChunked +
           "0\r\n\r\nPUT /p HTTP/1.1\r\nContent-Length: 200\r\n\r\n" + std::string(200, 'p') +
           "GET /z HTTP/1.0\r\n\r\n",
       "/a= /c=abc" + std::string(18, 'd') + " /c=x /c= /p=" + std::string(200, 'p') + " /z= "},
      {headerOf(128) + headerOf(128), "/h= /h= "},
      {headerOf(129), "431"},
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
  const std::string post = "POST / HTTP/1.1\r\n";
  const std::vector<std::pair<std::string, int>> cases = {
      {"nonsense\r\n\r\n", 400},
      {"GET /\r\n", 400},
      {"GET / HTTP/1.1\n\n", 400},
      {"GET / HTTP/2.0\r\n\r\n", 400},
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

TEST_F(HttpRequests, HeaderAndBodyAtTheirLimitsAreTaken) {
  start();
  Peer peer(port);
  const std::string body = pattern(16 << 20);
  const std::string start = "POST / HTTP/1.1\r\nContent-Length: 16777216\r\nBig: ";
  peer.send(start + std::string(65536 - start.size() - 4, 'x') + "\r\n\r\n" + body);
  EXPECT_TRUE(take()->getBody() == body);
}

TEST_F(HttpRequests, ContinueComesAfterEarlierRepliesAndBeforeTheBody) {
  start();
  Peer peer(port);
  peer.send(getRequest("/first") + "PUT / HTTP/1.1\r\nExpect: 100-Continue\r\nContent-Length: 2\r\n\r\n");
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
  stalledBody.send("PUT / HTTP/1.1\r\nContent-Length: 9\r\n\r\nhalf");
  for (const std::string start :
       {"GET / HTTP/1.1\r\nX: ", "PUT / HTTP/1.1\r\nContent-Length: 999999\r\n\r\n"}) {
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
