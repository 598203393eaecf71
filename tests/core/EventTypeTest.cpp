#include "support/Network.h"
#include "support/Process.h"
#include "support/Testing.h"

/// As in the fixtures, where each build has other members.
template <class, class>
struct Pair final : test::QueueElementIF {
  long first;
  int second;
};

namespace test {
namespace {

Strings commandFor(const TempDir& dir, const std::string& one, const std::string& other) {
  return {dir.write("app.cfg", oneStage("A", "class fixture.Clash\nlibrary " + fixtureLibrary(one))),
          "stages.B.class=fixture.Clash", "stages.B.library=" + fixtureLibrary(other)};
}

TEST(EventTypes, TwoLayoutsOfOneNameAreRefusedBeforeEitherRuns) {
  const TempDir dir;
  for (const auto& [other, difference] : std::map<std::string, std::string>{{"larger", "40 bytes"},
                                                                            {"padded", "32 in use"},
                                                                            {"aligned", "aligned to 32"},
                                                                            {"owning", "such as a string"},
                                                                            {"versioned", "version 2"}}) {
    for (const bool checks : {false, true}) {
      Strings command = commandFor(dir, "plain", other);
      if (checks) command.emplace_back("--check");
      Runner runner(command);
      EXPECT_EQ(runner.wait(), 2) << other;
      EXPECT_EQ(runner.out(), "");
      EXPECT_TRUE(mentions(runner.err(), {"stage B", "Pair<int, char>", fixtureLibrary("plain"),
                                          fixtureLibrary(other), difference}));
    }
  }
}

TEST(EventTypes, StrippedLibraryIsRefusedWhenItIsOpened) {
  const TempDir dir;
  Strings command = commandFor(dir, "plain", "larger");
  shell("strip " + fixtureLibrary("larger") + " -o " + dir.path("stripped.so"));
  command.push_back("stages.B.library=" + dir.path("stripped.so"));
  Runner runner(command);
  EXPECT_EQ(runner.wait(), 2);
  EXPECT_EQ(runner.out(), "");
  EXPECT_TRUE(mentions(runner.err(), {"Pair<int, char>", fixtureLibrary("plain"), dir.path("stripped.so")}));
}

TEST(EventTypes, EqualLayoutsAndPrivateTypesAreNoConflict) {
  const TempDir dir;
  Runner runner(commandFor(dir, "plain", "same_but_for_private_types"));
  EXPECT_EQ(runner.wait(), 0) << runner.err();
}

TEST(EventTypes, ProgramsOwnTypesCount) {
  EXPECT_EQ((event_cast<Pair<int, char>>(number(1))), nullptr);
  ClassLoader loader{SandstormConfig()};
  EXPECT_TRUE(
      mentions(messageOf<ClassLoadException>([&] { loader.find("fixture.Clash", fixtureLibrary("larger")); }),
               {"Pair<int, char>", "the program itself", fixtureLibrary("larger")}));
  EXPECT_NO_THROW(loader.find("fixture.Clash", fixtureLibrary("plain")));
}

}  // namespace
}  // namespace test
