#include <sstream>

#include "support/Process.h"
#include "support/Testing.h"

namespace test {
namespace {

TEST(NewProject, AnyDirectoryNameGivesAnIdentifier) {
  const TempDir dir;
  for (const auto& [name, identifier] : std::map<std::string, std::string>{{"my-stage", "my_stage"},
                                                                           {"a/b/My  Stage!/", "my_stage"},
                                                                           {"3d", "stage_3d"},
                                                                           {"舞台", "stage"},
                                                                           {"class/.", "class"}}) {
    Runner runner({"new", name}, {.directory = dir.path()});
    ASSERT_EQ(runner.wait(), 0) << runner.err();
    EXPECT_THAT(readFile(dir.path(name + "/stage.cpp")), HasSubstr("namespace " + identifier + "_plugin {"));
  }
}

TEST(NewProject, WritesNothingIfAnyFileExists) {
  const TempDir dir;
  dir.write("stage.h", "mine");
  Runner runner({"new", dir.path()});
  EXPECT_EQ(runner.wait(), 2);
  EXPECT_THAT(runner.err(), HasSubstr("stage.h exists already"));
  EXPECT_EQ(readFile(dir.path("stage.h")), "mine");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(dir.path()), {}), 1);
}

TEST(NewProject, NeedsOneDirectory) {
  for (const Strings& arguments : {Strings{"new"}, Strings{"new", "a", "b"}, Strings{"new", ""}})
    EXPECT_EQ(Runner(arguments).wait(), 2);
}

TEST(ManPage, HasEveryOption) {
  Runner runner({"--help"});
  ASSERT_EQ(runner.wait(), 0);
  std::string page = readFile(sourcePath("docs/sandstorm.1"));
  std::erase(page, '\\');
  int options = 0;
  std::istringstream help(runner.out());
  for (std::string line, option; std::getline(help, line);) {
    if (!line.starts_with("  --") || !(std::istringstream(line) >> option)) continue;
    EXPECT_THAT(page, HasSubstr(option));
    ++options;
  }
  EXPECT_GE(options, 7);
}

}  // namespace
}  // namespace test
