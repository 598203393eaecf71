// The profile file, the stage graph, statistics and the log.
#include "support/Testing.h"

namespace test {
namespace {

using ::testing::MatchesRegex;
using Profile = UnderEachManager;
RUN_UNDER_EACH_MANAGER(Profile);

TEST_P(Profile, AppendsInTheOriginalFormat) {
  const TempDir dir;
  const std::string file = dir.write("profile", "cut sho");
  {
    const Sandstorm sandstorm(
        config({"global.profile.enable=true", "global.profile.delay=2", "global.profile.filename=" + file}));
    const auto measure = [](ConfigDataIF& data) {
      data.getManager().getProfiler().add("my\ngauge", [] { return 42; });
    };
    const StagePtr stage = sandstorm.getManager().createStage(
        "Echo", handler({.init = measure}), {"threadPool.initialThreads=3", "threadPool.minThreads=3"});
    await([&] { return readFile(file).find("pr0 0 pr1 3 pr2 42 \n") != std::string::npos; });
    stage->destroy();
  }
  EXPECT_THAT(
      readFile(file),
      MatchesRegex("cut sho\n##### Profile started at \\w{3} \\w{3} [0-9]{2} [0-9:]{8} \\S+ [0-9]{4}\n"
                   "##### Sample delay 2 msec\n"
                   "(# Registered (0 Echo queueLength|1 ThreadPool <Echo>|2 my gauge)\n|"
                   "totalmem\\(kb\\) [0-9]+ freemem\\(kb\\) [0-9]+ (pr[0-2] [0-9]+ )*\n)+"));
  EXPECT_TRUE(readFile(file).ends_with("pr0 0 pr1 0 pr2 0 \n")) << "a destroyed stage's series read 0";
}

TEST_P(Profile, LinesDoNotGrowWithEveryStageThatThereHasBeen) {
  const TempDir dir;
  {
    const Sandstorm sandstorm(
        config({"global.profile.enable=true", "global.profile.filename=" + dir.path("profile")}));
    for (int i = 0; i < 600; ++i) sandstorm.getManager().createStage("Gone", handler({}))->destroy();
    sandstorm.getManager().getProfiler().add("late", [] { return 42; });
  }
  EXPECT_TRUE(readFile(dir.path("profile")).ends_with(" pr998 0 pr999 0 pr1200 42 \n"));
}

TEST_P(Profile, UnwritableFileFailsTheStart) {
  EXPECT_THAT(messageOf<std::system_error>([&] {
                Sandstorm(config({"global.profile.enable=true", "global.profile.filename=/nonexistent/p"}));
              }),
              HasSubstr("/nonexistent/p"));
}

TEST_P(Profile, GraphCountsEnqueuesAndEscapesNames) {
  const TempDir dir;
  Sandstorm sandstorm(
      config({"global.profile.graph=true", "global.profile.graphfilename=" + dir.path("graph")}));
  const SinkPtr last = sandstorm.getManager().createStage("b\"];x\\", handler({}))->getSink();
  const SinkPtr first = sandstorm.getManager().createStage("a", forwardTo(last))->getSink();
  for (int i = 0; i < 7; ++i) first->enqueue(number(i));
  sandstorm.stop();
  sandstorm.getManager().getProfiler().getGraphProfiler().dumpGraph();
  EXPECT_EQ(readFile(dir.path("graph")),
            "digraph sandstorm {\n  rankdir=TB;\n  \"a\" -> \"b\\\"];x\\\\\" [label=\"7\"];\n}\n");
}

TEST_P(Profile, StatsCountEventsAndSampleTheServiceRate) {
  const Sandstorm sandstorm(config());
  const StagePtr stage = sandstorm.getManager().createStage(
      "s", onEvent([](const EventPtr&) { std::this_thread::sleep_for(2ms); }));
  for (int i = 0; i < 5; ++i) stage->getSink()->enqueue(number(i));
  stage->destroy();
  const auto stats = stage->getWrapper()->getStats();
  EXPECT_EQ(stats->getTotalEvents(), 5);
  EXPECT_TRUE(stats->getServiceRate() > 0 && stats->getServiceRate() <= 500) << stats->getServiceRate();
  stats->reset();
  stats->recordServiceRate(10, 20);
  EXPECT_EQ(stats->getTotalEvents(), 10);
  EXPECT_EQ(stats->getServiceRate(), 500);
  EXPECT_EQ(stats->getEventCounts().handled, 5U);
}

TEST(Log, LevelsAreSetGloballyAndByStageName) {
  const CapturedLog log;
  const Sandstorm sandstorm(log.config({"global.log.level=warn"}, "log4cplus.logger.shop=DEBUG\n"));
  for (const char* name : {"plain", "shop.orders"}) {
    const LoggerIF& logger = sandstorm.getManager().createStage(name, handler({}))->getLogger();
    logger.debug("detail ", 1);
    logger.warn("100%n ", 2.5);
  }
  EXPECT_EQ(log.text(), "WARN plain: 100%n 2.5\nDEBUG shop.orders: detail 1\nWARN shop.orders: 100%n 2.5\n");
  EXPECT_THROW(Sandstorm(SandstormConfig(Strings{"global.log.config=/nonexistent"})), ConfigException);
}

}  // namespace
}  // namespace test
