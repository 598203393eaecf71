#include <sandstorm/lib/aSocket/aSocket.h>

#include "NKey.h"
#include "NatsFixture.h"

namespace test {
namespace {

const std::string kSecret = "s3cr3t-w0rd";

class NatsWithPassword : public Nats {
 protected:
  NatsWithPassword() : Nats({"--user", "me", "--pass", kSecret}) {}
};

TEST_F(NatsWithPassword, CredentialsWorkAndReachNoLog) {
  const std::string address = "127.0.0.1:" + std::to_string(broker.port());
  startSender({"user=me", "password=wrong-" + kSecret}, {"global.log.level=TRACE"});
  awaitLog("Authentication");
  startSender({"url=nats://me:" + kSecret + "@" + address + "x"});
  awaitLog("is not available", 2);

  startReceiver(tally(), {"url=nats://me:" + kSecret + "@" + address});
  sendNumbers(*startSender({"user=me", "password=" + kSecret}), 0, 3);
  awaitDistinct(3);
  EXPECT_THAT(log.text(), Not(HasSubstr(kSecret)));
}

/// The log of a sender that sends one event, once that is stored or the broker has said no. If it
/// `persists`, it takes no such answer.
std::string outcomeOfSending(const Broker& broker, Strings initargs, bool persists = false) {
  const CapturedLog log;
  SandstormConfig config = log.config({"global.log.level=TRACE", "global.shutdownTimeout=0"});
  initargs.insert(initargs.begin(), {"url=" + broker.url(), "subject=jobs"});
  config.addStage("Work", "sandstorm.nats.Sender", initargs);
  Sandstorm sandstorm(config);
  const auto stored = std::make_shared<FiniteQueue>();
  sandstorm.getManager().getStage("Work")->getSink()->enqueue(bufferOf("1", stored));
  await([&] { return stored->size() > 0 || (!persists && mentions(log.text(), {"is not available"})); });
  std::string outcome = log.text() + (stored->size() > 0 ? "(stored)" : "");
  sandstorm.stop();
  stored->dequeue_all();  // a completion refers to its own queue
  return outcome;
}

TEST(NatsCredentials, TokenWorksAndReachesNoLog) {
  const Broker broker({"--auth", kSecret});
  using testing::AllOf;
  EXPECT_THAT(outcomeOfSending(broker, {"token=" + kSecret}),
              AllOf(HasSubstr("(stored)"), Not(HasSubstr(kSecret))));
  EXPECT_THAT(outcomeOfSending(broker, {"token=not-" + kSecret}),
              AllOf(HasSubstr("Authentication"), Not(HasSubstr(kSecret))));
}

TEST(NatsCredentials, CredentialsFileProvesTheUser) {
  const NKey owner('O');
  const NKey system('A');
  const NKey account('A');
  const NKey user('U');
  const std::string unlimited = R"("subs":-1,"data":-1,"payload":-1)";
  const std::string limits =
      R"(,"limits":{"conn":-1,"mem_storage":-1,"disk_storage":-1,"streams":-1,"consumer":-1,)" + unlimited +
      "}";
  const Broker broker({}, "operator: " + owner.vouchFor(owner, R"("type":"operator")") +
                              "\nsystem_account: " + system.name() +
                              "\nresolver: MEMORY\nresolver_preload: {\n" + system.name() + ": " +
                              owner.vouchFor(system, R"("type":"account")") + "\n" + account.name() + ": " +
                              owner.vouchFor(account, R"("type":"account")" + limits) + "\n}\n");
  const TempDir dir;
  const auto fileWith = [&](const NKey& key) {
    return "credentialsFile=" +
           dir.write("user.creds", "-----BEGIN NATS USER JWT-----\n" +
                                       account.vouchFor(user, R"("type":"user",)" + unlimited) +
                                       "\n------END NATS USER JWT------\n\n-----BEGIN USER NKEY SEED-----\n" +
                                       key.seed() + "\n------END USER NKEY SEED------\n");
  };
  // nats.c leaves out a signature that begins with a zero byte, so one attempt in 256 is refused.
  EXPECT_THAT(outcomeOfSending(broker, {fileWith(user)}, true),
              testing::AllOf(HasSubstr("(stored)"), Not(HasSubstr(user.seed()))));
  EXPECT_THAT(outcomeOfSending(broker, {fileWith(NKey('U'))}), HasSubstr("Authentication"));
}

/// nats-server and nats.c take no key that has a password.
std::string plainKeyOf(const Certificates& certificates, const TempDir& dir, const std::string& name) {
  shell("openssl pkey -in " + certificates.keyfile() + " -passin pass:" + Certificates::kPassword + " -out " +
        dir.path(name));
  return dir.path(name);
}

TEST(NatsOverTls, ClientCertificateIsPresented) {
  const Certificates server;
  const Certificates client;
  const TempDir dir;
  const std::string serverKey = plainKeyOf(server, dir, "server.key");
  const Broker broker(
      {"--tlsverify", "--tlscert", server.keyfile(), "--tlskey", serverKey, "--tlscacert", client.root()});
  const auto outcome = [&](const std::string& certificate, const std::string& key) {
    return outcomeOfSending(broker, {"url=tls://localhost:" + std::to_string(broker.port()),
                                     "caFile=" + server.root(), "certFile=" + certificate, "keyFile=" + key});
  };
  EXPECT_THAT(outcome(client.keyfile(), plainKeyOf(client, dir, "client.key")), HasSubstr("(stored)"));
  EXPECT_THAT(outcome("", ""), HasSubstr("is not available"));
  EXPECT_THAT(outcome(server.keyfile(), serverKey), HasSubstr("is not available"));
}

TEST(NatsOverTls, StalledHandshakeIsGivenUp) {
  using namespace seda::sandstorm::lib::aSocket;
  const CapturedLog log;
  const auto events = std::make_shared<FiniteQueue>();
  const Sandstorm silent{SandstormConfig(Strings{kLoopbackOnly})};
  const int port = ATcpServerSocket::create(0, events)->getLocalPort();
  next<ATcpListenSuccessEvent>(*events);

  SandstormConfig config = log.config();
  config.addStage("Work", "sandstorm.nats.Sender",
                  {"url=tls://127.0.0.1:" + std::to_string(port), "subject=jobs"});
  Sandstorm sandstorm(config);
  const auto connection = next<ATcpConnection>(*events);
  connection->enqueue(bufferOf("INFO {\"tls_required\":true}\r\n"));
  await([&] { return mentions(log.text(), {"is not available"}); });
  EXPECT_THAT(log.text(), HasSubstr("stalled"));
  connection->close(nullptr);
  EXPECT_EQ(sandstorm.stop(), 0);
  // The attempt that was left behind ends with its connection. If the process exited first, OpenSSL would
  // leak its state.
  await([] {
    return !mentions(shell("cat /proc/" + std::to_string(getpid()) + "/task/*/comm || true"),
                     {"sandstorm-nats"});
  });
}

TEST(NatsOverTls, ServerMustBeTrustedAndHaveItsName) {
  const Certificates certificates("DNS:localhost");
  const TempDir dir;
  const std::string key = plainKeyOf(certificates, dir, "key.pem");
  const Broker broker({"--tls", "--tlscert", certificates.keyfile(), "--tlskey", key});

  const auto outcome = [&](const std::string& host, const std::string& trust) {
    const CapturedLog log;
    SandstormConfig config = log.config();
    config.addStage(
        "Work", "sandstorm.nats.Sender",
        {"url=tls://" + host + ":" + std::to_string(broker.port()), "subject=jobs", "caFile=" + trust});
    const Sandstorm sandstorm(config);
    await([&] { return mentions(log.text(), {"NATS at"}); });
    return log.text();
  };
  EXPECT_THAT(outcome("localhost", certificates.root()), HasSubstr("connected to NATS"));
  EXPECT_THAT(outcome("localhost", ""), HasSubstr("is not available"));
  EXPECT_THAT(outcome("127.0.0.1", certificates.root()), HasSubstr("is not available"));
}

}  // namespace
}  // namespace test
