// The client on real connections. tests/testing/HttpDoublesTest.cpp has its rules for time and retries.
#include <fcntl.h>
#include <netinet/in.h>
#include <sandstorm/lib/aSocket/aSocket.h>

#include <filesystem>
#include <set>

#include "HttpFixture.h"
#include "core/coroutine/Coroutines.h"

namespace test {
namespace {

using namespace seda::sandstorm::lib::aSocket;

class HttpClient : public HttpFixture {
 protected:
  void open(const httpClient::Options& options = {}, const Strings& settings = {}) {
    start(settings);
    client = httpClient::create(sandstorm->getManager(), options);
  }

  [[nodiscard]] std::string url(const std::string& path = "/") const {
    return "http://127.0.0.1:" + std::to_string(port) + path;
  }

  void call(const std::string& method, const std::string& to, const std::string& body = "") {
    client->send(std::make_shared<httpClientRequest>(method, to, "", body), results);
  }

  /// From here on the server is a plain socket.
  void listenPlainly() { port = ATcpServerSocket::create(0, events)->getLocalPort(); }

  std::shared_ptr<ATcpConnection> acceptAndRead() {
    take<ATcpConnection>()->startReader(events);
    return take<ATcpInPacket>()->getConnection();
  }

  httpClientException failure() { return next<httpClientFailure>(*results)->getException(); }

  const std::shared_ptr<FiniteQueue> results = std::make_shared<FiniteQueue>();
  std::shared_ptr<httpClient> client;
};

TEST_F(HttpClient, MethodsHeadersAndBodiesGoOverOneKeptConnection) {
  open();
  std::set<std::shared_ptr<httpConnection>> connections;
  const std::string large = pattern(3 << 20);
  for (const auto& [method, body] : std::vector<std::pair<std::string, std::string>>{
           {"POST", large}, {"GET", ""}, {"HEAD", ""}, {"PUT", ""}, {"DELETE", ""}, {"PATCH", {"a\0b", 3}}}) {
    const auto sent = std::make_shared<httpClientRequest>(method, url("/a/../b?c=d"), "", body);
    sent->addHeader("X-Empty", "");
    client->send(sent, results);
    const auto request = take();
    connections.insert(request->getConnection());
    EXPECT_EQ(request->getMethod(), method);
    EXPECT_EQ(request->getURL(), "/a/../b");
    EXPECT_EQ(request->getHeader("X-Empty"), "");
    EXPECT_EQ(request->getHeader("Content-Type"), std::nullopt);
    EXPECT_TRUE(request->getBody() == body) << method;
    answer(request, ok(large));
    const auto response = next<httpClientResponse>(*results);
    EXPECT_EQ(response->getCode(), 200);
    EXPECT_EQ(response->getHeader("content-length"), std::to_string(large.size()));
    EXPECT_TRUE(response->getBody() == (method == "HEAD" ? "" : large)) << method;
  }
  EXPECT_EQ(connections.size(), 1U);
  client = nullptr;
  take<SinkClosedEvent>();
}

TEST_F(HttpClient, ChunksAreJoinedAndEachBrokenResponseNamesItsCause) {
  open({.retries = 0, .maxResponseBytes = 10});
  listenPlainly();
  const auto serve = [&](const std::string& reply) {
    call("GET", url());
    const auto connection = acceptAndRead();
    connection->enqueue(bufferOf(reply));
    try {
      connection->close(nullptr);
    } catch (const SinkClosedException&) {  // a client that refuses the reply may have closed it first
    }
  };
  const std::string chunked = "HTTP/1.1 200 OK\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n";
  serve("HTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\n" + chunked + "5\r\nhello\r\n5\r\nworld\r\n0\r\n\r\n");
  const auto response = next<httpClientResponse>(*results);
  EXPECT_EQ(response->getBody(), "helloworld");
  EXPECT_EQ(response->getHeader("Link"), std::nullopt);

  std::string manyHeaders = "HTTP/1.1 200 OK\r\n";
  for (int i = 0; i < 2000; ++i) manyHeaders += "A: b\r\n";
  using enum httpClientError;
  for (const auto& [reply, error, words] : std::vector<std::tuple<std::string, httpClientError, std::string>>{
           {chunked + "b\r\nhello world\r\n0\r\n\r\n", TooLarge, "maxResponseBytes"},
           {"HTTP/1.1 200 OK\r\nContent-Length: 11\r\n\r\n", TooLarge, "maxResponseBytes"},
           {manyHeaders, TooLarge, "header"},
           {"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nshort", ConnectionLost, "4 bytes"},
           {"HTTP/1.1 200 OK\r\nContent-Ty", ConnectionLost, "header"},
           {"", ConnectionLost, "Empty reply"},
           {"SSH-2.0-Something\r\n", BadResponse, "HTTP/0.9"}}) {
    serve(reply);
    const httpClientException failed = failure();
    EXPECT_EQ(failed.getError(), error) << failed.what();
    EXPECT_THAT(failed.what(), HasSubstr(words));
  }
}

TEST_F(HttpClient, PostIsNotSentAgainWhenAKeptConnectionDies) {
  open();
  listenPlainly();
  call("GET", url());
  const auto connection = acceptAndRead();
  connection->enqueue(bufferOf("HTTP/1.1 204 No Content\r\n\r\n"));
  next<httpClientResponse>(*results);
  call("POST", url(), "pay");
  take<ATcpInPacket>();
  connection->close(nullptr);
  const httpClientException lost = failure();
  EXPECT_EQ(lost.getError(), httpClientError::ConnectionLost);
  EXPECT_TRUE(lost.mayHaveArrived());
}

TEST_F(HttpClient, RefusedConnectionIsTriedAgainAndNamed) {
  open({.firstRetryDelay = 1ms});
  const auto gone = ATcpServerSocket::create(0, events);
  port = gone->getLocalPort();
  gone->close();
  take<ATcpServerSocketClosedEvent>();
  call("POST", url());
  const httpClientException refused = failure();
  EXPECT_EQ(refused.getError(), httpClientError::ConnectFailed);
  EXPECT_FALSE(refused.mayHaveArrived());
  EXPECT_TRUE(mentions(refused.what(), {"POST " + url(), "after 3 attempts", "connect"}));
}

TEST_F(HttpClient, CancellingOrATimeoutClosesTheConnection) {
  open();
  call("GET", url());
  const auto cancelled = take();
  EXPECT_EQ(client->cancelAll(), 1);
  EXPECT_EQ(failure().getError(), httpClientError::Cancelled);
  take<SinkClosedEvent>();
  listenPlainly();
  const auto unanswered = std::make_shared<httpClientRequest>("GET", url());
  unanswered->setTimeout(20ms);
  client->send(unanswered, results);
  EXPECT_EQ(failure().getError(), httpClientError::TimedOut);
}

TEST_F(HttpClient, TlsVerifiesTheChainAndTheName) {
  const Certificates ours("DNS:localhost");
  const Certificates others;
  open({}, ours.settings());
  const std::string secure = std::to_string(
      httpSecureServer::create(sandstorm->getManager(), events, 0)->getServerSocket()->getLocalPort());
  call("GET", "https://localhost:" + secure);
  answer(take(), ok("safe"));
  EXPECT_EQ(next<httpClientResponse>(*results)->getBody(), "safe");

  call("GET", "https://127.0.0.1:" + secure);
  EXPECT_THAT(failure().what(), HasSubstr("subject name"));
  client = httpClient::create(sandstorm->getManager(), {.rootfile = others.root()});
  call("GET", "https://localhost:" + secure);
  EXPECT_EQ(failure().getError(), httpClientError::TlsFailed);
  EXPECT_THROW(httpClient::create(sandstorm->getManager(), {.rootfile = "missing.pem"}), ConfigException);
}

TEST_F(HttpClient, CoroutinesOnSeveralThreadsShareAFewConnectionsAndAStopWaitsForThem) {
  for (const std::string manager : {"TPPTM", "TPSTM"}) {
    std::set<std::shared_ptr<httpConnection>> connections;
    Sandstorm server(log.config({kLoopbackOnly}));
    const StagePtr echo = server.getManager().createStage("Echo", onEvent([&](const EventPtr& event) {
                                                            const auto request =
                                                                std::dynamic_pointer_cast<httpRequest>(event);
                                                            if (!request) return;
                                                            connections.insert(request->getConnection());
                                                            answer(request, ok(request->getBody()));
                                                          }));
    port = httpServer::create(server.getManager(), echo->getSink(), 0)->getServerSocket()->getLocalPort();
    Sandstorm caller(log.config({"global.defaultThreadManager=" + manager}));
    client = httpClient::create(caller.getManager(), {.maxConnectionsPerHost = 3});
    const auto body = [&](EventPtr event) -> Task<> {
      const std::string text = std::to_string(valueOf(event));
      const auto response = co_await client->post(url(), "text/plain", text);
      EXPECT_EQ(response->getBody(), text);
    };
    const StagePtr stage =
        caller.getManager().createStage("S", coroutine(body), {"threadPool.initialThreads=4"});
    for (int i = 0; i < 300; ++i) stage->getSink()->enqueue(number(i));
    EXPECT_EQ(caller.stop(), 0) << log.text();
    EXPECT_EQ(countsOf(stage).handled, 300U);
    EXPECT_THROW(call("GET", url()), SinkClosedException);
    server.stop();
    EXPECT_LE(connections.size(), 3U);
  }
}

TEST_F(HttpClient, ChildProcessWouldNotInheritAConnection) {
  open();
  call("GET", url());
  const auto request = take();
  int connections = 0;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int descriptor = std::stoi(entry.path().filename());
    sockaddr_in peer{};
    socklen_t size = sizeof(peer);
    if (getpeername(descriptor, reinterpret_cast<sockaddr*>(&peer), &size) != 0 ||
        peer.sin_family != AF_INET || ntohs(peer.sin_port) != port)
      continue;
    ++connections;
    EXPECT_EQ(fcntl(descriptor, F_GETFD), FD_CLOEXEC);
  }
  EXPECT_EQ(connections, 1);
  answer(request, ok(""));
  next<httpClientResponse>(*results);
}

TEST_F(HttpClient, AwaitedCallThatOutlastsTheStopEndsWithItsCoroutine) {
  open({}, {"global.shutdownTimeout=50"});
  listenPlainly();
  const StagePtr stage = sandstorm->getManager().createStage(
      "S", coroutine([&](EventPtr /*event*/) -> Task<> { co_await client->get(url()); }));
  stage->getSink()->enqueue(number(0));
  const auto connection = acceptAndRead();
  EXPECT_EQ(sandstorm->stop(), 1);
  EXPECT_EQ(countsOf(stage).finished(), 1U);
}

TEST_F(HttpClient, CallThatOutlastsTheStopIsReported) {
  open({}, {"global.shutdownTimeout=50"});
  listenPlainly();
  call("GET", url());
  const auto connection = acceptAndRead();
  EXPECT_EQ(sandstorm->stop(), 1);
  EXPECT_THAT(failure().what(), HasSubstr("the runtime has stopped"));
}

}  // namespace
}  // namespace test
