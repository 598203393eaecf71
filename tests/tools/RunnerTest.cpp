#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "support/Process.h"
#include "support/Testing.h"

namespace test {
namespace {

class RunnerProgram : public ::testing::Test {
 protected:
  Strings actor(Strings more) {
    more.insert(more.begin(), {"--plugin-path=" + buildPath("tests/fixtures/taker"),
                               dir.write("app.cfg", oneStage("Ann", "class fixture.Actor"))});
    return more;
  }

  TempDir dir;
};

TEST_F(RunnerProgram, EitherSignalStopsItCleanly) {
  for (const int signal : {SIGINT, SIGTERM}) {
    Runner runner(actor({}));
    runner.awaitLog("Sandstorm: Ready.\n");
    runner.signal(signal);
    EXPECT_EQ(runner.wait(), 0);
    EXPECT_EQ(occurrences(runner.err(), "Ann: acting"), 3);
    EXPECT_EQ(occurrences(runner.err(), "Ann: destroyed"), 1);
    EXPECT_EQ(runner.out(), "");
  }
}

TEST_F(RunnerProgram, SecondSignalEndsItAtOnce) {
  Runner runner(actor({"act=hang", "global.shutdownTimeout=600000"}));
  runner.awaitLog("acting");
  runner.signal(SIGINT);
  runner.awaitLog("A second signal");
  runner.signal(SIGTERM);
  EXPECT_EQ(runner.wait(), -SIGTERM);
}

TEST_F(RunnerProgram, SignalEndsAStuckInit) {
  Runner runner(actor({"act=hangInit", "global.shutdownTimeout=10"}));
  runner.awaitLog("starting");
  runner.signal(SIGTERM);
  EXPECT_EQ(runner.wait(), 1);
  EXPECT_THAT(runner.err(), HasSubstr("outlasted global.shutdownTimeout"));
}

TEST_F(RunnerProgram, SignalEndsItWhileNobodyReadsItsLog) {
  const std::string pipe = dir.path("pipe");
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  const int unread = open(pipe.c_str(), O_RDWR | O_CLOEXEC);
  Strings command = actor({"act=chatter", "global.shutdownTimeout=10"});
  command.insert(command.begin(), {"sh", "-c", R"(exec "$@" 2>"$0")", pipe, buildPath("bin/sandstorm")});
  Process runner(command, {});
  await([&] {
    pollfd room{unread, POLLOUT, 0};
    return poll(&room, 1, 0) == 0;
  });
  runner.signal(SIGTERM);
  EXPECT_EQ(runner.wait(), 1);
  close(unread);
}

TEST_F(RunnerProgram, StuckHandlerIsReportedAndNotWaitedFor) {
  Runner runner(actor({"act=hang", "global.shutdownTimeout=10"}));
  runner.awaitLog("acting");
  runner.signal(SIGTERM);
  EXPECT_EQ(runner.wait(), 1);
  EXPECT_TRUE(mentions(runner.err(), {"stage Ann is still running", "discarded 2 events"}));
  EXPECT_THAT(runner.err(), Not(HasSubstr("Ann: destroyed")));
}

TEST_F(RunnerProgram, ExitStatusTellsWhatHappened) {
  const std::vector<std::tuple<Strings, int, Strings>> cases = {
      {actor({"act=exit", "status=7", "global.log.level=off"}), 7, {"Sandstorm: Ready."}},
      {actor({"act=failInit"}), 1, {"stage Ann", "init is refused"}},
      {actor({"stages.Ann.class=fixture.Stillborn"}), 1, {"stage Ann", "the constructor is refused"}},
      {actor({"act=throw", "global.crashOnException=yes"}), 1, {"Ann", "the event is refused"}},
      {actor({"stages.Ann.queueThreshold=many"}), 2, {"many"}},
      {actor({"--frobnicate"}), 2, {"--frobnicate", "--help"}},
      {actor({"--check", "--dump-config"}), 2, {"only one"}},
      {{}, 2, {"no config file"}},
      {{"absent.cfg"}, 2, {"absent.cfg", "No such file"}},
  };
  for (const auto& [arguments, status, parts] : cases) {
    Runner runner(arguments);
    EXPECT_EQ(runner.wait(), status) << runner.err();
    EXPECT_TRUE(mentions(runner.err(), parts));
  }
}

TEST_F(RunnerProgram, ProfileOptionWritesTheFile) {
  EXPECT_EQ(Runner(actor({"-profile", "act=exit", "status=0"}), {dir.path()}).wait(), 0);
  EXPECT_TRUE(mentions(readFile(dir.path("sandstorm-profile.txt")),
                       {"# Registered 0 Ann queueLength\n", "totalmem(kb) "}));
}

TEST_F(RunnerProgram, CheckSaysWhereClassesComeFromAndWhatItHasLeftOut) {
  Runner runner(actor({"--check"}));
  EXPECT_EQ(runner.wait(), 0);
  EXPECT_TRUE(mentions(runner.out(), {"OK, 1 stage\n", "Ann: fixture.Actor from " + fixtureLibrary("taker"),
                                      "Not checked", "initargs"}));
}

TEST_F(RunnerProgram, LogAndProfileGoOnAfterAFailedWrite) {
  const std::string console = dir.write("log",
                                        "log4cplus.rootLogger=INFO,c\nlog4cplus.appender.c=log4cplus::"
                                        "ConsoleAppender\nlog4cplus.appender.c.logToStdErr=true\n");
  for (const std::string& properties : {std::string(), console}) {
    const std::string profile = dir.write("profile", "");
    Process runner(
        {"--ignore-signal=XFSZ", buildPath("bin/sandstorm"),
         dir.write("tick.cfg", oneStage("T", "class TimerHandler")), "stages.N.class=DevNullHandler",
         "next_handler=N", "delay=5", "global.log.config=" + properties, "-profile", "global.profile.delay=5",
         "global.profile.filename=" + profile},
        {});
    runner.awaitLog("Ready.");
    const auto limitFilesTo = [&](rlim_t bytes) {
      const rlimit limit{bytes, RLIM_INFINITY};
      ASSERT_EQ(prlimit(runner.id(), RLIMIT_FSIZE, &limit, nullptr), 0);
    };
    // The last write before the limit is cut short, which shows that it has been reached.
    const std::size_t full = std::max(runner.err().size(), readFile(profile).size()) + 10'000;
    limitFilesTo(full);
    await([&] { return runner.err().size() >= full && readFile(profile).size() >= full; });
    std::this_thread::sleep_for(200ms);
    std::filesystem::resize_file("/proc/" + std::to_string(runner.id()) + "/fd/2", 0);
    runner.awaitLog("lines of the log were lost: File too large");
    limitFilesTo(RLIM_INFINITY);
    await([&] { return readFile(profile).find("# Registered 0 T queueLength", full) != std::string::npos; });
  }
}

TEST_F(RunnerProgram, DumpConfigLoadsNoPluginAndKeepsTextAsText) {
  Runner runner(
      {"--dump-config", dir.write("app.cfg", oneStage("S", "class Absent\nqueueTreshold 1")), "note=\"\\\n"});
  ASSERT_EQ(runner.wait(), 0);
  const auto dump = nlohmann::json::parse(runner.out());
  EXPECT_EQ(dump["stages"],
            nlohmann::json::parse(
                R"({"S": {"class": "Absent", "queueThreshold": -1, "initargs": {"note": "\"\\\n"}}})"));
  EXPECT_EQ(dump["settings"]["global.defaultThreadManager"], "TPPTM");
  EXPECT_THAT(runner.err(), HasSubstr("did you mean queueThreshold"));
}

TEST_F(RunnerProgram, DescribesItself) {
  for (const auto& [option, expected] :
       {std::pair{"--help", "--plugin-path DIR"}, std::pair{"--version", version()},
        std::pair{"--list-classes", "wordcount.Reader"}}) {
    Runner runner({option});
    EXPECT_EQ(runner.wait(), 0);
    EXPECT_THAT(runner.out(), HasSubstr(expected));
  }
}

}  // namespace
}  // namespace test
