#include <sandstorm/testing/testing.h>

#include <iomanip>
#include <random>

#include "support/Process.h"
#include "support/Swapping.h"
#include "support/Testing.h"

namespace test {
namespace {

using seda::sandstorm::testing::Harness;

TEST(Basic, EachStageLogsEachTick) {
  SandstormConfig config;
  config.addStage("timer", "TimerHandler", {"delay=1000", "next_handler=work"});
  config.addStage("work", "GenericHandler", {"cpu1=1", "next_handler=sink"});
  config.addStage("sink", "DevNullHandler");
  Harness harness(config);
  harness.advance(3500ms);
  for (const std::string stage : {"timer", "work", "sink"})
    EXPECT_EQ(occurrences(harness.log(), stage + ": got BufferElement of 200 bytes"), 3) << stage;
}

TEST(Basic, TimerGoesOnAfterARefusal) {
  SandstormConfig config;
  config.addStage("timer", "TimerHandler", {"delay=1000", "next_handler=next"});
  Harness harness(config);
  auto& next = harness.standIn("next");
  next.setFull();
  harness.advance(2s);
  next.setFull(false);
  harness.advance(1s);
  EXPECT_EQ(occurrences(harness.log(), "refused an event"), 2);
  EXPECT_EQ(next.events().size(), 1U);
}

class Wordcount : public ::testing::Test {
 protected:
  std::string count(const std::string& text, Strings more = {}) {
    more.insert(more.begin(),
                {sourcePath("plugins/wordcount/wordcount.cfg"), "file=" + dir.write("text", text)});
    Runner runner(more);
    EXPECT_EQ(runner.wait(), 0) << runner.err();
    return runner.out();
  }

  TempDir dir;
};

TEST_F(Wordcount, AgreesWithAPlainCountAcrossManyChunks) {
  std::mt19937 random(3);
  std::map<std::string, int> expected;
  std::string text;
  const auto add = [&](const std::string& word) {
    ++expected[word];
    text += " \n\t\r\f\v"[random() % 6] + word;
  };
  while (text.size() < 2'000'000) add("wörd" + std::to_string(random() % (1 + random() % 5000)));
  add(std::string(700'000, 'x'));
  std::vector<std::pair<std::string, int>> sorted(expected.begin(), expected.end());
  std::stable_sort(sorted.begin(), sorted.end(),
                   [](const auto& a, const auto& b) { return a.second > b.second; });
  std::ostringstream report;
  for (const auto& [word, times] : sorted) report << std::setw(7) << times << ' ' << word << '\n';
  for (const std::string manager : {"TPPTM", "TPSTM"}) {
    EXPECT_TRUE(count(text, {"top=0", "global.defaultThreadManager=" + manager}) == report.str()) << manager;
  }
}

TEST_F(Wordcount, CounterSendsOneTotalThroughQueuesOfOneSlot) {
  std::string text;
  while (text.size() < 1'500'000) text += "some words ";
  Harness harness(sourcePath("plugins/wordcount/wordcount.cfg"),
                  {"file=" + dir.write("text", text), "stages.Splitter.queueThreshold=1",
                   "stages.Counter.queueThreshold=1"});
  auto& report = harness.standIn("Report");
  harness.runUntilIdle();
  EXPECT_EQ(harness.counts("Counter").handled, 7U);  // six chunks, and the end
  EXPECT_EQ(report.events().size(), 1U);
}

TEST_F(Wordcount, ReadsFilesAsPeopleSaveThem) {
  EXPECT_EQ(count(""), "");
  EXPECT_EQ(count("\xEF\xBB\xBF"
                  "b a\r\nb c",
                  {"top=2"}),
            "      2 b\n      1 a\n");
}

TEST_F(Wordcount, OnlyTheStageWithNoStateIsSwapped) {
  SandstormConfig config;
  for (const std::string stage : {"Splitter", "Counter"}) config.addStage(stage, "wordcount." + stage);
  const Sandstorm runtime(config);
  swapStage(runtime.getManager(), "Splitter");
  EXPECT_THAT(messageOf<std::exception>([&] { swapStage(runtime.getManager(), "Counter"); }),
              HasSubstr("a count that is under way"));
}

TEST_F(Wordcount, UnreadableFileIsAFailure) {
  for (const auto& [file, cause] :
       {std::pair{dir.path("absent"), "No such file"}, std::pair{dir.path(), "directory"},
        std::pair{dir.write("wide", "\xFF\xFEw"), "UTF-16"}}) {
    Runner runner({sourcePath("plugins/wordcount/wordcount.cfg"), "file=" + file});
    EXPECT_EQ(runner.wait(), 1);
    EXPECT_TRUE(mentions(runner.err(), {file, cause}));
    EXPECT_EQ(runner.out(), "");
  }
}

TEST_F(Wordcount, ItsConfigRunsFromAnyDirectory) {
  Runner runner({sourcePath("plugins/wordcount/wordcount.cfg")});
  EXPECT_EQ(runner.wait(), 0);
  EXPECT_EQ(occurrences(runner.out(), "\n"), 10);
}

}  // namespace
}  // namespace test
