#include <link.h>
#include <sys/stat.h>

#include <cstring>
#include <random>

#include "fixtures/Parcel.h"
#include "support/Process.h"
#include "support/Testing.h"

namespace test {
namespace {

std::string fixtureDir(const std::string& name) { return buildPath("tests/fixtures/" + name); }
std::string fixtureBytes(const std::string& name) { return readFile(fixtureLibrary(name)); }

class Loader : public ::testing::Test {
 protected:
  /// Runs a config with one stage, Pay, and expects the runner to turn it down before any library runs.
  std::string refusal(const std::string& body) {
    Runner runner({dir.write("app.cfg", oneStage("Pay", body))});
    EXPECT_EQ(runner.wait(), 2);
    EXPECT_EQ(runner.out(), "");
    EXPECT_TRUE(mentions(runner.err(), {"app.cfg:4", "stage Pay"}));
    return runner.err();
  }

  TempDir dir;
};

TEST_F(Loader, MissingClassSuggestsNamesAndListsDirectories) {
  dir.write("libnoisy.so", fixtureBytes("noisy"));
  dir.write("libbroken.so", "");
  EXPECT_TRUE(mentions(refusal("class fixture.Nosy"), {"did you mean fixture.Noisy?", dir.path() + "\n",
                                                       "sandstorm/plugins", "libbroken.so is empty"}));
  EXPECT_THAT(refusal("class Noisy"), HasSubstr("did you mean fixture.Noisy?"));
}

TEST_F(Loader, StaleAbiIsRefusedBeforeItsCodeRuns) {
  const std::string library = dir.write("libstale.so", fixtureBytes("stale"));
  EXPECT_TRUE(mentions(refusal("class fixture.Noisy"), {library, "ABI 0", "rebuild"}));
}

TEST_F(Loader, UnresolvedSymbolIsNamed) {
  const std::string library = dir.write("libunresolved.so", fixtureBytes("unresolved"));
  EXPECT_TRUE(mentions(refusal("class fixture.Noisy"), {library, "fixture::missingFunction(int)"}));
}

TEST_F(Loader, NamedLibraryThatIsNoGoodIsExplained) {
  const std::string whole = fixtureBytes("noisy");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "is empty"},
      {"INPUT(libc.so.6)\n", "not a shared library"},
      {whole.substr(0, 20), "truncated"},
      {whole.substr(0, whole.size() / 2), "truncated"},
      {whole.substr(0, whole.size() - 1), "truncated"},
      {fixtureBytes("maker"), "has no class fixture.Noisy"}};
  for (const auto& [bytes, cause] : cases) {
    const std::string library = dir.write("lib/libx.so", bytes);
    EXPECT_TRUE(mentions(refusal("class fixture.Noisy\nlibrary lib/libx.so"), {library, cause}));
  }
  EXPECT_THAT(refusal("class fixture.Noisy\nlibrary nowhere"), HasSubstr("nowhere does not exist"));
}

TEST_F(Loader, ClassThatIsNoHandlerIsRefused) {
  dir.write("libmaker.so", fixtureBytes("maker"));
  EXPECT_THAT(refusal("class fixture.Greeter"), HasSubstr("EventHandlerIF"));
}

TEST_F(Loader, TwoLibrariesWithOneClassNeedTheLibraryKey) {
  const std::string one = dir.write("libone.so", fixtureBytes("noisy"));
  const std::string two = dir.write("libtwo.so", fixtureBytes("noisy"));
  EXPECT_TRUE(mentions(refusal("class fixture.Noisy"), {one, two, "library"}));
  Runner runner({dir.write("app.cfg", oneStage("Pay", "class fixture.Noisy\nlibrary two"))});
  EXPECT_EQ(runner.wait(), 0);
  EXPECT_EQ(runner.out(), "noisy is loaded\n");
}

TEST_F(Loader, UnrelatedAndBrokenLibrariesDoNoHarm) {
  const std::string noisy = fixtureBytes("noisy");
  dir.write("libnoisy.so", noisy);
  dir.write("empty.so", "");
  dir.write("folder.so/file", "");
  ASSERT_EQ(mkfifo(dir.path("pipe.so").c_str(), 0600), 0);
  std::filesystem::create_symlink("nowhere", dir.path("dangling.so"));
  std::filesystem::create_symlink(dir.write("libtaker.so", fixtureBytes("taker")), dir.path("alias.so"));
  std::mt19937 random(7);
  for (int i = 0; i < 100; ++i) {
    std::string damaged = noisy;  // in the file header, and in the section table at the end
    for (int edit = 0; edit < 20; ++edit)
      damaged[damaged.size() - 1 - random() % 2000] = static_cast<char>(random());
    if (i % 2 == 0) damaged[4 + random() % 60] = static_cast<char>(random());
    dir.write("damaged" + std::to_string(i) + ".so", damaged);
  }
  Runner runner({dir.write("app.cfg", oneStage("Pay", "class fixture.Actor")), "act=exit", "status=0"});
  EXPECT_EQ(runner.wait(), 0) << runner.err();
  EXPECT_EQ(runner.out(), "");
}

TEST_F(Loader, SymbolWhoseNameLiesOutsideItsTableIsPassedOver) {
  std::string bytes = fixtureBytes("noisy");
  ElfW(Ehdr) header{};
  std::memcpy(&header, bytes.data(), sizeof header);
  for (unsigned i = 0; i < header.e_shnum; ++i) {
    ElfW(Shdr) section{};
    std::memcpy(&section, &bytes[header.e_shoff + i * sizeof section], sizeof section);
    if (section.sh_type != SHT_DYNSYM && section.sh_type != SHT_SYMTAB) continue;
    for (std::size_t at = 0; at < section.sh_size; at += sizeof(ElfW(Sym)))
      std::memset(&bytes[section.sh_offset + at], 0x7f, sizeof(ElfW(Sym)::st_name));
  }
  dir.write("libnoisy.so", bytes);
  EXPECT_THAT(refusal("class fixture.Noisy"), HasSubstr("no plugin has the class"));
}

TEST_F(Loader, DirectoriesAreSearchedInOrder) {
  const std::string config =
      dir.write("config/app.cfg", oneStage("Pay", "class fixture.Noisy", "pluginPath ../setting"));
  const Strings order{"option", "variable", "setting", "config"};
  for (const std::string& name : order) dir.write(name + "/libx.so", fixtureBytes("stale"));
  for (const std::string& name : order) {
    Runner runner({"--check", "--plugin-path", "option", config},
                  {dir.path(), {"SANDSTORM_PLUGIN_PATH=absent:variable"}});
    EXPECT_EQ(runner.wait(), 2);
    EXPECT_THAT(runner.err(), HasSubstr(dir.path(name + "/libx.so")));
    std::filesystem::remove(dir.path(name + "/libx.so"));
  }
}

TEST_F(Loader, CheckAndListRunNoLibraryCode) {
  const std::string config = dir.write("app.cfg", oneStage("Pay", "class fixture.Noisy"));
  for (const auto& [option, expected] :
       {std::pair{"--check", "OK, 1 stage"}, std::pair{"--list-classes", "fixture.Noisy"}}) {
    Runner runner({option, "--plugin-path", fixtureDir("noisy"), config});
    EXPECT_EQ(runner.wait(), 0);
    EXPECT_THAT(runner.out(), ::testing::AllOf(HasSubstr(expected), Not(HasSubstr("is loaded"))));
  }
}

TEST_F(Loader, EventTypeAndExceptionCrossTwoPlugins) {
  const CapturedLog log;
  SandstormConfig config = log.config();
  config.addPluginPath(fixtureDir("maker"));
  config.addPluginPath(fixtureDir("taker"));
  config.addStage("maker", "fixture.Outer$Maker", {"next_handler=taker"});
  config.addStage("taker", "fixture.Taker");
  EXPECT_EQ(Sandstorm(config).stop(), 0);
  EXPECT_EQ(log.text(), "INFO taker: caught a refusal from the maker\n");
}

TEST_F(Loader, EventOutlivesItsStageAndRuntime) {
  EventPtr kept;
  SandstormConfig config;
  config.addPluginPath(fixtureDir("maker"));
  config.addStage("maker", "fixture.Maker", {"next_handler=keeper"});
  addScriptedStage(config, "keeper", {.event = [&](EventPtr event) { kept = std::move(event); }});
  Sandstorm(config).stop();
  EXPECT_THROW(event_cast<fixture::Parcel>(kept)->open(), fixture::Refusal);
  EXPECT_THROW(ClassLoader(SandstormConfig()).find("fixture.Maker"), ClassLoadException)
      << "a loaded plugin is not on every path";
}

TEST_F(Loader, MakesObjectsAsAnyBase) {
  ClassLoader loader(SandstormConfig(Strings{"global.pluginPath=" + fixtureDir("maker")}));
  EXPECT_EQ(loader.create<fixture::Greeter>("fixture.Greeter")->greet(), "hello");
  EXPECT_THROW(loader.create<fixture::Greeter>("fixture.Maker"), ClassLoadException);
}

}  // namespace
}  // namespace test
