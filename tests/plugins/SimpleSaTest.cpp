#include <sandstorm/testing/testing.h>

#include <csignal>

#include "support/Network.h"
#include "support/Process.h"
#include "support/Testing.h"

namespace test {
namespace {

using seda::sandstorm::testing::Harness;

SandstormConfig benchmark(const std::string& client, const std::string& server, const Strings& initargs) {
  SandstormConfig config;
  config.addStage("Client", client, {"recv_handler=Recv", "rate=1000", "num_msgs=1000"});
  config.addStage("Recv", "RecvStage", {"next_handler=Process"});
  config.addStage("Process", server, initargs);
  return config;
}

/// Runs it to its end by the fake clock, and returns what it prints last.
std::string totalOf(Harness& harness) {
  ::testing::internal::CaptureStdout();
  harness.advance(2s);
  EXPECT_EQ(harness.shutdownStatus(), 0);
  harness.stop();
  const std::string output = ::testing::internal::GetCapturedStdout();
  return output.substr(output.rfind("Total"));
}

TEST(SimpleP2p, ServerAnswersItsClientAndFramesThatComeInPieces) {
  Runner server({sourcePath("plugins/simplesa/simple-p2p.cfg"), kLoopbackOnly, "port=0", "cpu_time=0",
                 "stages.ProcessStage.rtController.enable=false", "stages.ProcessStage.rateLimit.rate=0.001",
                 "stages.ProcessStage.rateLimit.depth=101"});
  server.awaitLog("Ready.");
  const int port = server.numberAfter("listening on port ");
  const Strings client{sourcePath("plugins/simplesa/simple-p2p-client.cfg"), "host=127.0.0.1",
                       "port=" + std::to_string(port), "rate=5000", "num_msgs=100"};
  Runner served(client);
  EXPECT_EQ(served.wait(), 0) << served.err();
  EXPECT_TRUE(mentions(served.out(), {"Total: 90 messages", "\n0 rejected"}));

  const std::string frame = "\x01\x02\x03\x84" + std::string(28, '\0');
  Peer peer(port);
  peer.send(frame + frame.substr(0, 3));
  EXPECT_EQ(peer.read(32), frame);
  peer.send(frame.substr(3));
  peer.endOutput();
  EXPECT_EQ(peer.readToEnd(), "\x01\x02\x03\x84\xff" + std::string(27, '\0'));

  server.signal(SIGTERM);
  EXPECT_EQ(server.wait(), 0) << server.err();
  Runner alone(client);
  EXPECT_EQ(alone.wait(), 1);
  EXPECT_THAT(alone.err(), HasSubstr("refused"));
}

TEST(SimpleSa, LoadIsOpenLoop) {
  Harness harness(benchmark("ClientStage", "unused", {}));
  const auto& silent = harness.standIn("Process");
  harness.advance(499ms);
  EXPECT_EQ(silent.events().size(), 500U);
  harness.advance(1min);
  EXPECT_EQ(silent.events().size(), 1000U);
}

TEST(SimpleSa, ReportCountsRefusalsAfterTheWarmUp) {
  SandstormConfig config = benchmark("ClientStage", "ProcessStageConstCPU",
                                     {"cpu_time=0", "rateLimit.rate=251", "rateLimit.depth=1"});
  Harness harness(config);
  EXPECT_TRUE(mentions(totalOf(harness), {"Total: 900 messages in 899.000 msec",
                                          "675 rejected, fraction 0.750", "RT: avg 0.000"}));
}

TEST(SimpleSa, ResponseTimeRunsFromWhenAMessageWasDue) {
  Harness harness(benchmark("ClientStage", "ProcessStageSleep", {"sleep_time=0"}));
  auto& delay = harness.standIn("Recv");
  harness.advance(1s);
  for (const EventPtr& message : delay.takeAll()) harness.send("Process", message);
  EXPECT_THAT(totalOf(harness), HasSubstr("RT: avg 450.500 max 900.000 90th 810.000"));
}

TEST(SimpleSa, ClassesAreMixedAndReportedApart) {
  SandstormConfig config =
      benchmark("ClientStageMulticlass", "ProcessStageExpCPU",
                {"mu=1e6", "rateLimit.multiclass.class0Rate=0", "rateLimit.multiclass.class2Rate=1e6"});
  Harness harness(config);
  const std::string total = totalOf(harness);
  EXPECT_NEAR(std::stod(total.substr(total.find("fraction ") + 9)), 0.7, 0.05);
  EXPECT_TRUE(mentions(total, {"RT2: avg 0.000 max 0.000 90th 0.000 frac_rejected 0.000"}));
}

TEST(SimpleSa, ScheduleGoesRoundThroughASorter) {
  Harness harness(benchmark("ClientStage", "ProcessStageExpCPUSched", {"sched=300:1e5 100:2e5"}));
  EXPECT_NE(harness.manager().getStage("Process")->getWrapper()->getBatchSorter(), nullptr);
  EXPECT_THAT(totalOf(harness), HasSubstr("900 messages"));
  EXPECT_EQ(occurrences(harness.log(), "mu is now 100000"), 3);
  EXPECT_EQ(occurrences(harness.log(), "mu is now 200000"), 2);
}

TEST(SimpleSa, FileThatCannotBeReadFailsEachMessage) {
  const TempDir dir;
  for (const auto& [file, fails] :
       {std::pair{dir.write("data", "x"), false}, {dir.path("absent"), true}, {dir.path(), true}}) {
    SandstormConfig config = benchmark("ClientStage", "ProcessStageFileIO", {"filename=" + file});
    config.putInt("stages.Client.initargs.num_msgs", 10);
    Harness harness(config);
    EXPECT_EQ(occurrences(totalOf(harness), "9 failed"), fails) << file;
    EXPECT_EQ(occurrences(harness.log(), "cannot be read"), fails);
  }
}

TEST(SimpleSa, TreadmillsKeepTheirMessagesUntilTheStop) {
  for (const auto& [server, population] :
       {std::pair{"ProcessStageBatch", 10'000}, {"ProcessStageComplex", 1000}}) {
    SandstormConfig config;
    config.addStage("Process", server, {"num_loops=20", "batch_size=200"});
    Harness harness(config);
    for (int i = 0; i < 30; ++i) harness.step();
    EXPECT_GE(harness.counts("Process").handled, 30U);
    EXPECT_EQ(harness.manager().getStage("Process")->getSink()->size(), population);
    EXPECT_EQ(harness.stop(), 0);
  }
}

TEST(SimpleSa, BadInitargsAreNamed) {
  for (const auto& [server, initarg, cause] :
       {std::tuple{"ProcessStageExpCPU", "mu=0", "initarg mu"},
        {"ProcessStageSleep", "x=1", "initarg sleep_time"},
        {"ProcessStageExpCPUSched", "sched=10:5 7", "'7' in the initarg sched"}}) {
    const SandstormConfig config = benchmark("ClientStage", server, {initarg});
    EXPECT_THAT(messageOf<StageInitException>([&] { Harness(config).start(); }), HasSubstr(cause));
  }
}

TEST(SimpleSa, ItsConfigRunsOnRealThreads) {
  Runner runner({sourcePath("plugins/simplesa/simple-sa.cfg"), "num_msgs=100", "rate=2000", "mu=5000"});
  EXPECT_EQ(runner.wait(), 0) << runner.err();
  EXPECT_THAT(runner.out(), HasSubstr("Total: 90 messages"));
}

}  // namespace
}  // namespace test
