#include <sys/resource.h>

#include "support/Process.h"
#include "support/Testing.h"

namespace test {
namespace {

class Crash : public ::testing::Test {
 protected:
  Crash() {
    const rlimit noCoreFiles{};
    setrlimit(RLIMIT_CORE, &noCoreFiles);
  }

  Runner& start(const std::string& act, const std::string& manager = "TPPTM") {
    const std::string file = dir.write("app.cfg", oneStage("Fragile", "class fixture.Actor"));
    return runner.emplace(Strings{"--plugin-path", buildPath("tests/fixtures/taker"), file, "act=" + act,
                                  "global.defaultThreadManager=" + manager});
  }

  const TempDir dir;
  std::optional<Runner> runner;
};

TEST_F(Crash, AbortNamesTheStageAndItsLibrary) {
  EXPECT_EQ(start("abort").wait(), -SIGABRT);
  EXPECT_TRUE(mentions(runner->err(), {"fatal signal SIGABRT (abort) in stage Fragile, whose handler is in " +
                                           fixtureLibrary("taker"),
                                       "Backtrace", "libtaker.so(+0x"}));
}

#ifndef SANDSTORM_SANITIZED  // a sanitizer has its own end for SIGSEGV
TEST_F(Crash, StackOverflowIsReportedToo) {
  for (const char* manager : {"TPPTM", "TPSTM"}) {
    EXPECT_EQ(start("overflow", manager).wait(), -SIGSEGV);
    EXPECT_TRUE(mentions(runner->err(), {"SIGSEGV", "in stage Fragile", "libtaker.so(+0x"}));
  }
}
#endif

TEST_F(Crash, SignalFromOutsideBlamesNoStage) {
  start("nothing").awaitLog("acting", 3);
  runner->awaitLog("Ready.");
  runner->signal(SIGABRT);
  EXPECT_EQ(runner->wait(), -SIGABRT);
  EXPECT_THAT(runner->err(), HasSubstr("outside any stage"));
}

TEST_F(Crash, HangUpWithoutWorkersIsAnOrderlyStop) {
  signal(SIGHUP, SIG_DFL);  // whatever started the tests may have ignored it
  start("nothing").awaitLog("Ready.");
  runner->signal(SIGHUP);
  EXPECT_EQ(runner->wait(), 0);
  EXPECT_THAT(runner->err(), HasSubstr("destroyed"));
}

}  // namespace
}  // namespace test
