#include <sandstorm/lib/aTLS/aTLS.h>

#include <csignal>

#include "support/Network.h"
#include "support/Process.h"
#include "support/Testing.h"

namespace test {
namespace {

using namespace seda::sandstorm::lib::aSocket;
using namespace seda::sandstorm::lib::aTLS;

class Tls : public ::testing::Test {
 protected:
  void start(const Certificates& certificates, const Strings& more = {}) {
    Strings settings = certificates.settings();
    settings.insert(settings.end(), {kLoopbackOnly, "global.log.level=TRACE"});
    settings.insert(settings.end(), more.begin(), more.end());
    sandstorm.emplace(log.config(settings));
    port = aTLSServerSocket::create(sandstorm->getManager(), serverEvents, 0)->getLocalPort();
    next<ATcpListenSuccessEvent>(*serverEvents);
  }

  std::string failureFor(const std::string& host) {
    aTLSClientSocket::create(host, port, clientEvents);
    return next<ATcpConnectFailedEvent>(*clientEvents)->getMessage();
  }

  void TearDown() override { EXPECT_THAT(log.text(), Not(HasSubstr(Certificates::kPassword))); }

  CapturedLog log;
  const std::shared_ptr<FiniteQueue> serverEvents = std::make_shared<FiniteQueue>();
  const std::shared_ptr<FiniteQueue> clientEvents = std::make_shared<FiniteQueue>();
  std::optional<Sandstorm> sandstorm;
  int port = 0;
};

TEST_F(Tls, ClientResumesItsLastSessionWithTheSameHostOnly) {
  const Certificates certificates;
  start(certificates);
  const auto resumes = [&](const std::string& host) {
    aTLSClientSocket::create(host, port, clientEvents);
    const auto client = next<aTLSConnection>(*clientEvents);
    client->startReader(clientEvents);
    next<aTLSConnection>(*serverEvents)->close(nullptr);
    next<SinkClosedEvent>(*clientEvents);  // the server's ticket has come before that
    return client->isResumed();
  };
  EXPECT_FALSE(resumes("localhost"));
  EXPECT_TRUE(resumes("localhost"));
  EXPECT_FALSE(resumes("127.0.0.1"));
}

TEST_F(Tls, LargeAndSmallWritesReachAOneSlotSinkIntact) {
  const Certificates certificates;
  start(certificates);
  serverEvents->setEnqueuePredicate(std::make_shared<QueueThresholdPredicate>(serverEvents, 1));
  for (const char* host : {"localhost", "127.0.0.1"}) {
    aTLSClientSocket::create(host, port, clientEvents);
    const auto client = next<aTLSConnection>(*clientEvents);
    std::string sent;
    for (const std::size_t size : {1, 2, 3, 6'000'000, 4, 5}) {
      client->enqueue(bufferOf(pattern(size)));
      sent += pattern(size);
    }
    client->close(clientEvents);
    next<aTLSConnection>(*serverEvents)->startReader(serverEvents);
    std::string got;
    while (got.size() < sent.size()) got += next<ATcpInPacket>(*serverEvents)->asText();
    EXPECT_TRUE(got == sent);
    next<SinkClosedEvent>(*serverEvents);
    next<SinkClosedEvent>(*clientEvents);
  }
}

TEST_F(Tls, ClientChecksTheNameAndTheChainUnlessToldNotTo) {
  const Certificates elsewhere("DNS:elsewhere.test");
  start(elsewhere);
  EXPECT_THAT(failureFor("localhost"), HasSubstr("hostname mismatch"));
  EXPECT_THAT(failureFor("127.0.0.1"), HasSubstr("IP address mismatch"));

  const Certificates good;
  for (const std::string& roots : {elsewhere.root(), std::string()}) {
    start(good, {"global.aTLS.rootfile=" + roots});
    EXPECT_THAT(failureFor("localhost"), HasSubstr("certificate verify failed"));
  }
  start(elsewhere, {"global.aTLS.verifyServer=false"});
  aTLSClientSocket::create("localhost", port, clientEvents);
  next<aTLSConnection>(*clientEvents);
}

TEST_F(Tls, ClientSendsTheNameAndGivesUpOnASilentServer) {
  const Certificates certificates;
  start(certificates, {"global.aTLS.handshakeTimeout=300"});
  const auto plain = std::make_shared<FiniteQueue>();
  port = ATcpServerSocket::create(0, plain)->getLocalPort();
  next<ATcpListenSuccessEvent>(*plain);
  EXPECT_THAT(failureFor("localhost"), HasSubstr("handshake timed out"));
  next<ATcpConnection>(*plain)->startReader(plain);
  EXPECT_THAT(std::string(next<ATcpInPacket>(*plain)->asText()), HasSubstr("localhost"));
}

TEST_F(Tls, ServerDropsSilentAndPlainClientsAndSpeaksOnlyRecentVersions) {
  const Certificates certificates;
  start(certificates, {"global.aTLS.handshakeTimeout=1000"});
  Peer silent(port);
  EXPECT_EQ(Peer(port).get("/").status, 0);
  EXPECT_EQ(silent.readToEnd(), "");
  EXPECT_EQ(serverEvents->size(), 0);

  start(certificates);
  const std::string client = "openssl s_client </dev/null -verify_return_error -CAfile " +
                             certificates.root() +
                             " -cipher DEFAULT@SECLEVEL=0 -connect 127.0.0.1:" + std::to_string(port);
  EXPECT_THAT(shell(client + " -tls1_2"), HasSubstr("New, TLSv1.2"));
  EXPECT_THAT(shell(client + " -tls1_3"), HasSubstr("New, TLSv1.3"));
  EXPECT_THAT(shell(client + " -tls1_1 || true"), HasSubstr("alert protocol version"));
}

TEST_F(Tls, TruncatedStreamIsAFailure) {
  const Certificates certificates;
  start(certificates);
  for (const bool truncated : {false, true}) {
    Process client({"sh", "-c",
                    std::string("exec openssl s_client ") + (truncated ? "-ign_eof " : "") +
                        "-connect 127.0.0.1:" + std::to_string(port) + " <<END\nhello\nEND"},
                   {});
    const auto connection = next<aTLSConnection>(*serverEvents);
    connection->startReader(serverEvents);
    EXPECT_EQ(next<ATcpInPacket>(*serverEvents)->asText(), "hello\n");
    if (truncated) {
      connection->enqueue(bufferOf("all read"));  // with unread input, its death would be a reset
      await([&] { return mentions(client.out(), {"all read"}); });
      client.signal(SIGKILL);
    }
    next<SinkClosedEvent>(*serverEvents);
    EXPECT_EQ(mentions(connection->getFailure().value_or(""), {"truncated"}), truncated);
    EXPECT_EQ(mentions(log.text(), {"truncated"}), truncated);
  }
}

TEST_F(Tls, CloseDoesNotWaitForAPeerThatNeverAnswers) {
  const Certificates certificates;
  start(certificates);
  aTLSClientSocket::create("localhost", port, clientEvents);
  const auto deaf = next<aTLSConnection>(*clientEvents);
  std::weak_ptr<aTLSConnection> weak;
  {
    const auto accepted = next<aTLSConnection>(*serverEvents);
    accepted->close(nullptr);
    weak = accepted;
  }
  await([&] { return weak.expired(); });
  // The peer has gone, which must not raise SIGPIPE.
  await([&] { return !deaf->enqueue_lossy(bufferOf("anyone?")); });
}

TEST_F(Tls, BadKeysAreNamedButNotThePassword) {
  const Certificates certificates;
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"password=wrong-guess", "global.aTLS.password"},
      {"password=", "global.aTLS.password"},
      {"keyfile=absent.pem", "No such file"},
      {"keyfile=", "needs global.aTLS.keyfile"},
      {"keyfile=" + certificates.root(), "key too"}};
  for (const auto& mistake : cases) {
    const std::string message =
        messageOf<ConfigException>([&] { start(certificates, {"global.aTLS." + mistake.first}); });
    EXPECT_THAT(message, HasSubstr(mistake.second));
    EXPECT_THAT(message, Not(HasSubstr("wrong-guess")));
  }
}

}  // namespace
}  // namespace test
