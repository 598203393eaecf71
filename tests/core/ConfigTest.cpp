#include <sandstorm/core/config/ConfigSchema.h>

#include <random>

#include "support/Process.h"
#include "support/Testing.h"

namespace test {
namespace {

using Initargs = decltype(StageDescr::initargs);
using namespace std::string_literals;

class Config : public ::testing::Test {
 protected:
  SandstormConfig parse(const std::string& text, const Strings& overrides = {}) {
    return SandstormConfig(dir.write("app.cfg", text), overrides);
  }
  std::string errorIn(const std::string& text, const Strings& overrides = {}) {
    return messageOf<ConfigException>([&] { parse(text, overrides); });
  }
  static std::string withInitargs(const std::string& lines) {
    return oneStage("S", "class C\n<initargs>\n" + lines + "\n</initargs>");
  }

  TempDir dir;
};

TEST_F(Config, ValuesRunToTheEndOfTheLine) {
  const auto stages =
      parse(withInitargs("a  one \t two#three\nflag\nq \"x y\"\nhtml <b>hi</b>\n<db>\nport 5\n</db>"))
          .getStages();
  EXPECT_EQ(
      stages.at(0).initargs,
      (Initargs{{"a", "one two"}, {"flag", ""}, {"q", "\"x y\""}, {"html", "<b>hi</b>"}, {"db.port", "5"}}));
}

TEST_F(Config, RuntimeNamesIgnoreLetterCaseAndTheApplicationsDoNot) {
  const auto config = parse(
      "<SandStorm> <GLOBAL><Profile>\nENABLE Yes\n</profile></global>\n<Stages>\n"
      "<a>\nCLASS X\nthreadmanager tpstm\n<InitArgs>\nkey 1\nKey 2\n</initargs>\n</a>\n"
      "<A>\nclass Y\n</A>\n</stages></sandstorm>");
  EXPECT_EQ(config.getString("global.profile.enable"), "true");
  EXPECT_EQ(config.getString("Stages.a.THREADMANAGER"), "TPSTM");
  EXPECT_EQ(config.getStages().at(0).initargs.size(), 2U);
  EXPECT_EQ(config.getStages().at(1).className, "Y");
  EXPECT_THAT(config.getWarnings(), IsEmpty());
}

TEST_F(Config, OverridesBeatStageInitargsWhichBeatGlobalOnes) {
  const auto config = parse(oneStage("a.b", "class C\n<initargs>\nx stage\ny stage\n</initargs>",
                                     "<initargs>\nx global\ny global\nz global\n</initargs>"),
                            {"x=1==2=", "e=", "stages.a.b.queueThreshold=7", "stages.new.one.class=D"});
  const auto stages = config.getStages();
  ASSERT_EQ(stages.size(), 2U);
  EXPECT_EQ(stages[0].initargs, (Initargs{{"x", "1==2="}, {"y", "stage"}, {"z", "global"}, {"e", ""}}));
  EXPECT_EQ(stages[0].queueThreshold, 7);
  EXPECT_EQ(stages[1].stageName, "new.one");
}

TEST_F(Config, BadOverridesAreNamed) {
  const std::string file = oneStage("Echo", "class C");
  EXPECT_TRUE(
      mentions(errorIn(file, {"stages.Ecko.queueThreshold=1"}), {"no stage Ecko", "did you mean Echo"}));
  EXPECT_TRUE(mentions(errorIn(file, {"global.profile.delay=soon"}), {"global.profile.delay", "'soon'"}));
  EXPECT_TRUE(mentions(errorIn(file, {"verbose"}), {"'verbose'", "key=value"}));
  EXPECT_TRUE(mentions(errorIn(file, {"global..x=1"}), {"empty part"}));
}

TEST_F(Config, EachErrorNamesFileLineAndCause) {
  const std::vector<std::pair<std::string, Strings>> cases = {
      {"", {"app.cfg:1", "no <sandstorm>"}},
      {"# only\nport 80\n", {"app.cfg:2", "starts with <sandstorm>"}},
      {"<config>\n</config>", {"app.cfg:1", "<config>"}},
      {"<sandstorm>\n<global>\n", {"app.cfg:2", "<global>", "not closed"}},
      {"<sandstorm>\r\n<global\r\n", {"app.cfg:2", "closing '>'"}},
      {"<sandstorm>\r<global>\r</globe>", {"app.cfg:3", "</globe>", "<global>"}},
      {"<sandstorm>\n<!-- note -->", {"app.cfg:2", "comment starts with #"}},
      {"<sandstorm>\n<global/>", {"app.cfg:2", "close itself"}},
      {"\xFF\xFE<\0s\0"s, {"app.cfg:1", "UTF-16"}},
      {oneStage("My Stage", "class C"), {"app.cfg:3", "My Stage", "one word"}},
      {oneStage("S", "queueThreshold 1"), {"app.cfg:3", "stage S", "class"}},
      {oneStage("S", "class C\nCLASS D"), {"app.cfg:5", "repeated", "app.cfg:4"}},
      {oneStage("S", "class = C"), {"app.cfg:4", "one word"}},
      {oneStage("S", "class C </S>"), {"app.cfg:4", "line of its own"}},
      {oneStage("S", "class\u00A0C"), {"app.cfg:4", "no-break space"}},
      {oneStage("S", "class C\nqueueThreshold 10k"), {"app.cfg:5", "queueThreshold", "'10k'"}},
      {oneStage("S", "class C\nqueueThreshold -5"), {"app.cfg:5", "at least -1"}},
      {oneStage("S", "class C\nthreadManager fast"), {"app.cfg:5", "TPPTM, TPSTM"}},
      {oneStage("S", "class C\nthreadPool 4"), {"app.cfg:5", "must be a section"}},
      {oneStage("S", "class C\nthreadPool.maxThreads 4"), {"app.cfg:5", "nested sections"}},
      {withInitargs("port=80"), {"app.cfg:6", "port=80"}},
      {withInitargs("name caf\xE9"), {"app.cfg:6", "UTF-8"}},
      {withInitargs("<!include none.inc>"), {"app.cfg:6", "none.inc", "No such file"}},
      {withInitargs("<!include none.inc"), {"app.cfg:6", "closing '>'"}},
      {withInitargs("<!include .>"), {"app.cfg:6", "directory"}},
      {withInitargs("<!include app.cfg>"), {"app.cfg:6", "cycle"}},
  };
  for (const auto& [text, parts] : cases) EXPECT_TRUE(mentions(errorIn(text), parts)) << text;
}

TEST_F(Config, LikelyMistakesAreWarnings) {
  const auto config =
      parse(oneStage("S", "class C\nqueueTreshold 5\nport 80\nmaxThreads 3\n<initargs>\na = 1\n</initargs>",
                     "<aSocket>\nprovider NBIO\n</aSocket>") +
            "<late>");
  EXPECT_THAT(
      config.getWarnings(),
      ElementsAre(HasSubstr("app.cfg:5: unknown key 'queueTreshold' in <S>; did you mean queueThreshold?"),
                  HasSubstr("go in <initargs>"), HasSubstr("belongs in <threadPool>"),
                  HasSubstr("only a space"), HasSubstr("follows </sandstorm>")));
  EXPECT_EQ(config.getString("stages.S.port"), "80");
}

TEST_F(Config, IncludesNestAndWorkWithinAValue) {
  dir.write("parts/a b.inc", "\xEF\xBB\xBFx <!include value.inc> after # caf\xE9 <!include never>\n");
  dir.write("parts/value.inc", "middle");
  EXPECT_EQ(parse(withInitargs("<!include parts/a b.inc >")).getString("stages.S.initargs.x"),
            "middle after");
  dir.write("bad.inc", "\n\nx 1\nx 2\n");
  EXPECT_TRUE(mentions(errorIn(withInitargs("<!include bad.inc>")), {"bad.inc:4", "bad.inc:3"}));
}

TEST_F(Config, RefusesInputPastItsLimits) {
  EXPECT_THAT(errorIn(std::string((16 << 20) + 1, '#')), HasSubstr("16 MiB"));
  EXPECT_THAT(messageOf<ConfigException>([] { SandstormConfig("/dev/zero"); }), HasSubstr("16 MiB"));

  const auto include = [](int level) { return "<!include " + std::to_string(level) + ">"; };
  for (int level = 0; level < 70; ++level) dir.write(std::to_string(level), include(level + 1));
  dir.write("70", "");
  EXPECT_THAT(errorIn(withInitargs(include(0))), HasSubstr("64 levels"));
  EXPECT_NO_THROW(parse(withInitargs(include(7))));

  for (int level = 0; level < 40; ++level)
    dir.write(std::to_string(level), include(level + 1) + include(level + 1) + std::string(500, ' '));
  dir.write("40", "");
  EXPECT_THAT(errorIn(withInitargs(include(0))), HasSubstr("16 MiB"));

  std::string deep = "<sandstorm>";
  for (int level = 1; level < 64; ++level) deep += "<a>";
  EXPECT_THAT(errorIn(deep), HasSubstr("not closed"));
  EXPECT_THAT(errorIn(deep + "<a>"), HasSubstr("64 levels"));
}

TEST_F(Config, IsBuiltInCodeAndCopiesShareNothing) {
  SandstormConfig config(Strings{"mode=fast"});
  config.addStage("b", "B", {"x=1", "x.y=2"});
  config.addStage("a", "A");
  EXPECT_THROW(config.addStage("a", "A"), StageNameAlreadyBoundException);
  EXPECT_THROW(config.putString("global.shutdownTimeout", "long"), ConfigException);
  SandstormConfig copy = config.getCopy();
  copy.putInt("global.shutdownTimeout", 5);
  EXPECT_EQ(config.getInt("global.shutdownTimeout"), 10000);
  EXPECT_EQ(copy.getInt("global.shutdownTimeout"), 5);
  EXPECT_EQ(copy.getStages().at(0).initargs, (Initargs{{"x", "1"}, {"x.y", "2"}, {"mode", "fast"}}));
  EXPECT_THAT(copy.getKeys(), ElementsAre("global.", "stages."));
  EXPECT_THAT(copy.getKeys("stages.b"), ElementsAre("class", "initargs."));
}

/// Writes `stages` as a person might: any blanks, line ends, comments and letter case, and some by include.
class Typist {
 public:
  Typist(const TempDir& dir, unsigned seed) : dir_(dir), random_(seed) {}

  std::vector<StageDescr> inventStages() {
    std::vector<StageDescr> stages(random_() % 5);
    int id = 0;
    for (StageDescr& stage : stages) {
      stage = {
          word() + pick({"", ".x"}) + std::to_string(id++), word(), static_cast<int>(random_() % 9) - 1, {}};
      for (auto keys = random_() % 4; keys > 0; --keys) {
        stage.initargs[word()] = pick({"", word(), word() + " " + word(), "a=b", "\"q\"", "x<y>", "é 世"});
      }
    }
    return stages;
  }

  std::string type(const std::vector<StageDescr>& stages) {
    std::string body;
    for (const StageDescr& stage : stages) {
      std::string initargs;
      for (const auto& [key, value] : stage.initargs) initargs += line(key + " " + value);
      body +=
          section(stage.stageName,
                  line(anyCase("class") + " " + stage.className) + section(anyCase("initargs"), initargs) +
                      line(anyCase("queueThreshold") + " " + std::to_string(stage.queueThreshold)));
    }
    return pick({"", "\xEF\xBB\xBF"}) + section(anyCase("sandstorm"), section(anyCase("stages"), body));
  }

 private:
  std::string pick(const Strings& options) { return options[random_() % options.size()]; }
  std::string word() { return pick({"a", "Key", "x_y", "9", "ß", "class"}) + pick({"", "b", "-c"}); }

  std::string anyCase(std::string name) {
    for (char& c : name) c = static_cast<char>(random_() % 4 == 0 ? std::toupper(c) : c);
    return name;
  }

  std::string line(const std::string& text) {
    std::string typed = pick({"", "  ", "\t"});
    for (const char c : text) typed += c == ' ' ? pick({" ", "\t", "   "}) : std::string(1, c);
    return typed + pick({"", " ", "# <x> y", " # <!include z>"}) + pick({"\n", "\r\n", "\r", "\n\n"});
  }

  std::string section(const std::string& name, std::string body) {
    if (random_() % 4 == 0) {
      const std::string file = "part" + std::to_string(parts_++);
      dir_.write(file, body);
      body = line("<!include " + file + ">");
    }
    return line("<" + name + ">") + body + line("</" + name + ">");
  }

  const TempDir& dir_;
  std::mt19937 random_;
  int parts_ = 0;
};

TEST_F(Config, PropertyAnyTypingReadsBackTheSame) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    Typist typist(dir, seed);
    const auto written = typist.inventStages();
    const auto read = parse(typist.type(written)).getStages();
    ASSERT_TRUE(std::equal(read.begin(), read.end(), written.begin(), written.end(),
                           [](const auto& a, const auto& b) {
                             return a.stageName == b.stageName && a.className == b.className &&
                                    a.queueThreshold == b.queueThreshold && a.initargs == b.initargs;
                           }))
        << "seed " << seed;
  }
}

TEST_F(Config, PropertyDamageGivesAConfigOrALocatedError) {
  int errors = 0;
  for (unsigned seed = 0; seed < 500; ++seed) {
    Typist typist(dir, seed);
    std::string text = typist.type(typist.inventStages());
    std::mt19937 random(seed);
    for (int edit = 0; edit < 2; ++edit) {
      text.replace(random() % text.size(), random() % 4, 1,
                   std::string_view("<>/!#. \n\r=\xFF\0", 12)[random() % 12]);
    }
    try {
      static_cast<void>(parse(text).getStages());
    } catch (const ConfigException& error) {
      ++errors;
      ASSERT_THAT(error.what(), ::testing::ContainsRegex("(app\\.cfg|part[0-9]+):[1-9][0-9]*: ."))
          << "seed " << seed;
    }
  }
  EXPECT_GT(errors, 100);
}

TEST(ConfigDefaults, AreNotSetUntilSomeoneSetsThem) {
  SandstormConfig config;
  EXPECT_FALSE(config.isSet("global.shutdownTimeout"));
  config.putInt("global.shutdownTimeout", config.getInt("global.shutdownTimeout"));
  EXPECT_TRUE(config.isSet("global.shutdownTimeout"));
}

TEST(ConfigSchema, EveryKeyIsDocumented) {
  const std::string page = readFile(sourcePath("docs/configuration.md")) + readFile(sourcePath("docs/io.md"));
  for (const KeySpec& key : configKeys()) {
    if (key.path.contains(".multiclass.") || key.path.starts_with("AggTPSTM.")) continue;
    EXPECT_NE(page.find("`" + key.path + "`"), std::string::npos) << key.path;
  }
}

}  // namespace
}  // namespace test
