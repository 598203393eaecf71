// Streams, consumers, permissions and limits that somebody else has set up.
#include "NatsFixture.h"

namespace test {
namespace {

std::string streamWith(const std::string& name, const std::string& subject, const std::string& settings) {
  return R"({"name":")" + name + R"(","subjects":[")" + subject + R"("],)" + settings + "}";
}

std::string consumerWith(const std::string& settings) {
  return R"({"stream_name":"sandstorm-jobs","config":{"durable_name":"sandstorm-jobs",)" + settings + "}}";
}

const std::string kMakeConsumer = "CONSUMER.DURABLE.CREATE." + kStream + "." + kStream;

TEST_F(Nats, StreamThatCanLoseEventsIsRefusedUntilItIsReplaced) {
  for (const auto& [settings, cause] : std::map<std::string, std::string>{
           {R"("retention":"interest")", "interest retention"},
           {R"("storage":"memory")", "kept in memory"},
           {R"("max_age":600000000000)", "max_age"},
           {R"("max_msgs":5)", "when it is full"},
           {R"("max_msgs_per_subject":5,"discard":"new")", "max_msgs_per_subject"},
           {R"("no_ack":true)", "no_ack"}}) {
    ask("STREAM.CREATE.theirs", streamWith("theirs", "jobs", settings));
    startSender()->enqueue(bufferOf("1", out));
    awaitLog(cause);
    EXPECT_EQ(out->size(), 0);
    ask("STREAM.DELETE.theirs", "");
    next<SinkDrainedEvent>(*out);
    sending.reset();
    ask("STREAM.DELETE." + kStream, "");
  }
}

TEST_F(Nats, LossyStreamForDeadLettersNeedsTheInitarg) {
  ask("STREAM.CREATE.theirs", streamWith("theirs", "jobs.dead", R"("retention":"interest")"));
  sendNumbers(*startSender(), 0, 1);
  startReceiver(tally());
  awaitLog("the stream theirs is refused");
  EXPECT_EQ(deliveries, 0);
  startReceiver(tally(), {"acceptLossyStream=true"});
  awaitDistinct(1);
}

TEST_F(Nats, ConsumerKeepsItsSettingsAndTheyAreHeeded) {
  sendNumbers(*startSender(), 0, 300);
  awaitMessages(kStream, 300);
  broker.publish("jobs", "no number");
  ask(kMakeConsumer,
      consumerWith(R"("ack_policy":"explicit","ack_wait":7000000000,"max_deliver":2,"max_ack_pending":50,)"
                   R"("max_batch":3,"max_expires":200000000,"description":"ours")"));
  startReceiver(tally(), {"ackWait=1000"});
  awaitMessages(kStream, 0);
  EXPECT_EQ(deliveries, 300);
  EXPECT_EQ(broker.stored(kDeadStream, 1).headers.at("Sandstorm-Cause"), "a handler threw at delivery 2");
  EXPECT_TRUE(mentions(broker.request("$JS.API.CONSUMER.INFO." + kStream + "." + kStream),
                       {R"("ack_wait":7000000000)", R"("max_ack_pending":50)", R"("description":"ours")"}));
  EXPECT_THAT(log.text(), HasSubstr("keeps its ack wait of 7000 ms"));
  EXPECT_THAT(log.text(), Not(HasSubstr("refused")));
}

TEST_F(Nats, LastDeliveryThatAStopCutsOffBecomesADeadLetter) {
  sendNumbers(*startSender(), 0, 1);
  awaitMessages(kStream, 1);
  ask(kMakeConsumer, consumerWith(R"("ack_policy":"explicit","max_deliver":1)"));
  startReceiver({.event = [&](EventPtr event) { out->enqueue(std::move(event)); }});
  const EventPtr held = receive(*out, 1).front();
  receiving.reset();
  EXPECT_THAT(broker.stored(kDeadStream, 1).headers.at("Sandstorm-Cause"), HasSubstr("a stop cut off"));
  awaitMessages(kStream, 0);
}

TEST_F(Nats, ConsumerThatWouldLoseEventsIsRefused) {
  ask("STREAM.CREATE." + kStream, streamWith(kStream, "jobs", R"("retention":"limits")"));
  for (const auto& [settings, cause] : std::map<std::string, std::string>{
           {R"("ack_policy":"all")", "ack policy"},
           {R"("ack_policy":"explicit","headers_only":true)", "only headers"},
           {R"("ack_policy":"explicit","deliver_subject":"there")", "push consumer"}}) {
    ask(kMakeConsumer, consumerWith(settings));
    startReceiver(tally());
    awaitLog(cause);
    receiving.reset();
    ask("CONSUMER.DELETE." + kStream + "." + kStream, "");
  }
}

TEST_F(Nats, RefusedPullIsReported) {
  ask("STREAM.CREATE." + kStream, streamWith(kStream, "jobs", R"("retention":"workqueue")"));
  ask(kMakeConsumer, consumerWith(R"("ack_policy":"explicit","max_waiting":1)"));
  SandstormConfig config = log.config();
  for (const char* name : {"One", "Two"})
    config.addStage(name, "sandstorm.nats.Receiver", initargs({"next_handler=Work"}));
  addScriptedStage(config, "Work", tally());
  receiving.emplace(config);
  awaitLog("has refused a request for messages: 409 Exceeded MaxWaiting");
}

struct NatsWithLimits : Nats {
  NatsWithLimits() : Nats({}, "jetstream { limits { max_request_batch: 4, max_ack_pending: 100 } }") {}
};

TEST_F(NatsWithLimits, PullsFitTheServer) {
  startReceiver(tally());
  sendNumbers(*startSender(), 0, 3000);
  awaitDistinct(3000);
  EXPECT_THAT(log.text(), Not(HasSubstr("WARN")));
}

/// Each user is denied one thing.
struct NatsWithPermissions : Nats {
  NatsWithPermissions()
      : Nats({}, R"(no_auth_user: all
    authorization { users: [
      {user: all, password: p}
      {user: mute, password: p, permissions: {publish: {deny: jobs}}}
      {user: deaf, password: p, permissions: {subscribe: {deny: "_INBOX.>"}}}
      {user: blind, password: p, permissions: {publish: {deny: "$JS.API.STREAM.>"}}}
      {user: idle, password: p, permissions: {publish: {deny: "$JS.API.CONSUMER.MSG.>"}}}
      {user: forgetful, password: p, permissions: {publish: {deny: "$JS.ACK.>"}}}
    ]})") {}
};

TEST_F(NatsWithPermissions, SenderReportsWhatIsDenied) {
  for (const auto& [user, denial] :
       std::map<std::string, std::string>{{"mute", "Publish to \"jobs\""},
                                          {"deaf", "Subscription to \"_INBOX."},
                                          {"blind", "Publish to \"$JS.API.STREAM."}}) {
    startSender({"user=" + user, "password=p"}, {"global.shutdownTimeout=0"})->enqueue(bufferOf("1"));
    awaitLog("Permissions Violation for " + denial);
    EXPECT_EQ(sending->stop(), 1);
  }
}

TEST_F(NatsWithPermissions, ReceiverReportsWhatIsDenied) {
  sendNumbers(*startSender(), 0, 1);
  startReceiver(tally(), {"user=idle", "password=p"});
  awaitLog("Permissions Violation for Publish to \"$JS.API.CONSUMER.MSG.NEXT.");
  startReceiver(tally(), {"user=forgetful", "password=p"});
  awaitLog("Permissions Violation for Publish to \"$JS.ACK.");
}

}  // namespace
}  // namespace test
