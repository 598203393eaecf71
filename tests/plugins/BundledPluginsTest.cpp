#include <iomanip>
#include <random>

#include "support/Process.h"
#include "support/Testing.h"

namespace test {
namespace {

using Basic = UnderEachManager;
RUN_UNDER_EACH_MANAGER(Basic);

TEST_P(Basic, EachStageLogsEachTick) {
  SandstormConfig settings = config();
  settings.addStage("timer", "TimerHandler", {"delay=1", "next_handler=work"});
  settings.addStage("work", "GenericHandler", {"cpu1=1", "next_handler=sink"});
  settings.addStage("sink", "DevNullHandler");
  Sandstorm sandstorm(settings);
  await([&] { return occurrences(log.text(), "sink: got BufferElement of 200 bytes") >= 3; });
  EXPECT_EQ(sandstorm.stop(), 0);
  EXPECT_EQ(occurrences(log.text(), "timer: got"), occurrences(log.text(), "sink: got"));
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

TEST_F(Wordcount, ReadsFilesAsPeopleSaveThem) {
  EXPECT_EQ(count(""), "");
  EXPECT_EQ(count("\xEF\xBB\xBF"
                  "b a\r\nb c",
                  {"top=2"}),
            "      2 b\n      1 a\n");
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
