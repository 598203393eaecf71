#include "support/Process.h"
#include "support/Testing.h"

namespace test {
namespace {

const std::string kRun =
    "##### Profile started at Mon Jan 07 10:00:00 PST 2002\n##### Sample delay 100 msec\n"
    "# Registered 0 Recv queueLength\n# Registered 1 ThreadPool <Recv>\n"
    "totalmem(kb) 2048 freemem(kb) 1024 pr0 5 pr1 1 \n"
    "# Registered 2 Late_comer (us)\n"
    "totalmem(kb) 4096 freemem(kb) 1000 pr0 7 pr1 2 pr2 3 \n"
    "totalmem(kb) 4096 freemem(kb) 900 pr0 6 pr1 2 pr2 4 \n";

class ProfileGraph : public ::testing::Test {
 protected:
  /// Returns the SVG, or the complaint.
  std::string draw(const std::string& profile, Strings options = {}) {
    std::filesystem::remove(dir.path("run.svg"));
    options.insert(options.begin(), {buildPath("bin/ssprofile-graph"), dir.write("run.txt", profile)});
    Process tool(options, {.directory = dir.path()});
    return tool.wait() == 0 ? readFile(dir.path("run.svg")) : tool.err();
  }

  const TempDir dir;
};

TEST_F(ProfileGraph, OptionsChooseTheSeries) {
  const auto drawn = [&](const Strings& options) {
    const std::string picture = draw(kRun, options);
    std::string names;
    for (const char* name : {"queueLength", "ThreadPool &lt;Recv", "Late_comer (us)", "heap in use"})
      names += picture.contains(name) ? name[0] : '-';
    return names;
  };
  EXPECT_EQ(drawn({}), "qTL-");
  EXPECT_EQ(drawn({"-o", "Recv", "-e", "^Thread", "-m"}), "q--h");
  EXPECT_EQ(drawn({"-o", "(us", "-o", "Pool"}), "-TL-");
  EXPECT_EQ(drawn({"-x", "0:0"}), "qT--");
}

TEST_F(ProfileGraph, DamagedAndRepeatedRunsDrawLikeCleanOnes) {
  const std::string clean = draw(kRun);
  ASSERT_THAT(clean, HasSubstr("<svg"));
  EXPECT_EQ(draw(kRun + "totalmem(kb) 40"), clean);
  EXPECT_EQ(draw(kRun + "totalmem(kb) 1 freemem(kb) 1 pr0 99"), clean);
  std::string windows = "\xEF\xBB\xBF";
  for (const char c : kRun) windows += c == '\n' ? "\r\n" : std::string(1, c);
  EXPECT_EQ(draw(windows), clean);

  const std::string twoRuns = kRun +
                              "totalmem(kb) 40##### Profile started at noon\n# Registered 0 "
                              "Other\ntotalmem(kb) 1 freemem(kb) 1 pr0 1 \n";
  EXPECT_TRUE(mentions(draw(twoRuns), {"run 2 of 2", "Other"}));
  EXPECT_TRUE(mentions(draw(twoRuns, {"-r", "1"}), {"run 1 of 2", "queueLength"}));
}

TEST_F(ProfileGraph, NamesAreNeverCommands) {
  const std::string name = "'; system 'touch run'; `touch run` @x \\";
  EXPECT_THAT(draw("# Registered 0 " + name + "\ntotalmem(kb) 1 freemem(kb) 1 pr0 1 \n"),
              HasSubstr("`touch run` @x"));
  EXPECT_FALSE(std::filesystem::exists(dir.path("run")));
}

TEST_F(ProfileGraph, MistakesAreNamed) {
  EXPECT_THAT(draw("some other file\n"), HasSubstr("holds no sample"));
  EXPECT_THAT(draw(kRun, {"-o", "Send"}), HasSubstr("the run has: Recv queueLength"));
  EXPECT_THAT(draw(kRun, {"-x", "5:9"}), HasSubstr("the run has 0:2"));
  EXPECT_THAT(draw(kRun, {"out.pdf"}), HasSubstr(".svg or .png"));
}

TEST_F(ProfileGraph, DrawsThisRuntimesFileAsPng) {
  SandstormConfig config(
      Strings{"global.profile.enable=true", "global.profile.filename=" + dir.path("own.txt")});
  addScriptedStage(config, "Idle", {});
  Sandstorm(config).stop();
  Process tool({buildPath("bin/ssprofile-graph"), "own.txt", "own.png"}, {.directory = dir.path()});
  EXPECT_EQ(tool.wait(), 0) << tool.err();
  EXPECT_THAT(tool.out(), HasSubstr("2 series"));
  EXPECT_EQ(readFile(dir.path("own.png")).substr(1, 3), "PNG");
}

}  // namespace
}  // namespace test
