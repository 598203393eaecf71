#include <sys/resource.h>

#include <regex>

#include "CtlFixture.h"

namespace test {
namespace {

namespace fs = std::filesystem;

class PluginCopy : public TallyService {
 protected:
  [[nodiscard]] fs::path store() const { return dir.path("tmp/sandstorm-" + std::to_string(geteuid())); }
  void startWithOwnStore() { start({}, {"TMPDIR=" + dir.path("tmp"), "HOME=" + dir.path("home")}); }
};

TEST_F(PluginCopy, FindsWhatStandsNearTheOriginal) {
  fs::create_directory(dir.path("lib"));
  fs::copy(fixtureLibrary("beside"), dir.path("plugins"));
  fs::copy(fixtureLibrary("below"), dir.path("lib"));
  install("neighbours");
  start();
  overwrite("");
  EXPECT_THAT(Peer(port).get("/").body, HasSubstr("neighbours 1 beside below"));
}

TEST_F(PluginCopy, ACrashReportLeadsToTheSymbolsOfTheBuildThatRan) {
  const rlimit noCoreFiles{};
  setrlimit(RLIMIT_CORE, &noCoreFiles);
  startWithOwnStore();
  install("two");
  ctl({"swap", "Tally"});
  overwrite("");
  Peer(port).get("/crash");
  EXPECT_EQ(runner->wait(), -SIGABRT);
  const std::string report = runner->err();
  runner.reset();
  EXPECT_THAT(report, HasSubstr("whose handler is in " + dir.path("plugins/libtally.so")));
  std::smatch frame;
  ASSERT_TRUE(std::regex_search(report, frame, std::regex(R"(\n(/\S+/libtally\.so)\(\S*handleEvent)")))
      << report;
  EXPECT_THAT(shell("nm -C " + frame.str(1)), HasSubstr("tally::Tally::handleEvent"));
}

TEST_F(PluginCopy, IsSharedAndOldOnesAreClearedAway) {
  startWithOwnStore();
  const auto copies = [this] { return std::distance(fs::directory_iterator(store()), {}); };
  const fs::path inUse = *fs::directory_iterator(store());
  fs::last_write_time(inUse, fs::file_time_type::clock::now() - 100h);
  for (int i = 0; i < 40; ++i) fs::create_directory(store() / std::to_string(i));
  install("two");
  ctl({"swap", "Tally"});
  EXPECT_EQ(copies(), 34);
  ctl({"swap", "Door"});
  EXPECT_EQ(copies(), 34);
  EXPECT_TRUE(fs::exists(inUse));
}

TEST_F(PluginCopy, IsNotPutWhereOthersCanWrite) {
  fs::create_directories(store());
  fs::permissions(store(), fs::perms::all);
  startWithOwnStore();
  EXPECT_THAT(ctl({"status"}), HasSubstr(dir.path("home/.cache/sandstorm/plugins/")));
  TearDown();

  fs::remove_all(dir.path("home"));
  dir.write("home", "not a directory");
  startWithOwnStore();
  EXPECT_THAT(runner->err(), HasSubstr("overwriting " + dir.path("plugins/libtally.so") + " would crash"));
  EXPECT_THAT(ctl({"swap", "Tally"}, 1), HasSubstr("TMPDIR"));
  EXPECT_EQ(ask().build, "one");
}

}  // namespace
}  // namespace test
