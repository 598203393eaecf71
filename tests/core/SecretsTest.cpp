// <!env>, <!secret>, and what is never printed.
#include <sandstorm/core/config/HideCredentials.h>

#include <nlohmann/json.hpp>

#include "support/Process.h"
#include "support/Testing.h"

namespace test {
namespace {

const std::string kHushed = "hu#sh  <!include x> </initargs> 7391";

class Secrets : public ::testing::Test {
 protected:
  Secrets() { dir.write("key", kHushed + "\n"); }

  [[nodiscard]] std::string fileWith(const std::string& initargs, const std::string& global = "",
                                     const std::string& type = "GenericHandler") const {
    return dir.write("app.cfg",
                     oneStage("S", "class " + type + "\n<initargs>\n" + initargs + "\n</initargs>", global));
  }

  TempDir dir;
};

TEST_F(Secrets, TextIsTakenAsItIs) {
  dir.write("notepad", "\xEF\xBB\xBF two\r\nlines \r\n");
  const SandstormConfig config(
      fileWith("a <!secret key>\nb [<!SECRET  notepad >] # note\nc <!env SANDSTORM_UNSET a#b  c>\n"
               "d <!env PATH other>:<!env SANDSTORM_UNSET x>"));
  const char* const path = std::getenv("PATH");
  ASSERT_TRUE(path != nullptr);
  EXPECT_THAT(config.getStages().at(0).initargs,
              ElementsAre(std::pair{"a", kHushed}, std::pair{"b", "[ two\r\nlines ]"},
                          std::pair{"c", "a#b  c"}, std::pair{"d", std::string(path) + ":x"}));
  EXPECT_THAT(config.getWarnings(), IsEmpty());
}

TEST_F(Secrets, MistakesAreNamedWithTheirLine) {
  dir.write("wide", std::string("a\0b\0", 4));
  for (const auto& mistake :
       std::map<std::string, std::string>{{"a <!env SANDSTORM_UNSET>", "'SANDSTORM_UNSET' is not set"},
                                          {"a <!env>", "names no variable"},
                                          {"a <!env PATH", "closing '>'"},
                                          {"a <!secret absent>", "No such file"},
                                          {"a <!secret wide>", "UTF-16"},
                                          {"a <!secret /dev/zero>", "binary"},
                                          {"<!secret key> a", "only in a value"},
                                          {"<x<!env PATH>>", "only in a value"}}) {
    EXPECT_TRUE(mentions(messageOf<ConfigException>([&] { SandstormConfig{fileWith(mistake.first)}; }),
                         {"app.cfg:6", mistake.second}));
  }
}

TEST_F(Secrets, HashThatTouchesAValueGetsAWarningThatDoesNotShowIt) {
  const std::string warning =
      "the # in the value of 'password' starts a comment; put a space on each side of a comment's #, or give "
      "the value with <!env> or <!secret>";
  for (const char* line :
       {"password ab#cd", "password #abcd", "password ab# cd", "password <!env PATH>#cd"}) {
    EXPECT_THAT(SandstormConfig(fileWith(line)).getWarnings(),
                ElementsAre(testing::EndsWith("app.cfg:6: " + warning)))
        << line;
  }
  for (const char* line : {"a b #note", "a # note", "#a#b", "<a>#note\n</a>"})
    EXPECT_THAT(SandstormConfig(fileWith(line)).getWarnings(), IsEmpty()) << line;
}

TEST_F(Secrets, DumpHidesThemAndPasswords) {
  Runner runner(
      {"--dump-config",
       fileWith(
           "a x<!secret key>y\nb <!env SHOWN>\npassword <!env SHOWN>\n<db>\nurl pg://me:hush@h/db\n</db>",
           "<aTLS>\npassword hush\n</aTLS>"),
       "apiToken=hush"},
      {.environment = {"SHOWN=shown"}});
  EXPECT_EQ(runner.wait(), 0);
  EXPECT_EQ(nlohmann::json::parse(runner.out())["stages"]["S"]["initargs"],
            (nlohmann::json{{"a", "x***y"},
                            {"b", "shown"},
                            {"password", "***"},
                            {"db.url", "pg://me:***@h/db"},
                            {"apiToken", "***"}}));
  EXPECT_THAT(runner.out(), testing::AllOf(Not(HasSubstr("hush")), Not(HasSubstr("7391"))));
}

TEST_F(Secrets, NoErrorShowsOne) {
  const auto expectHidden = [](const Strings& command) {
    Runner runner(command);
    EXPECT_NE(runner.wait(), 0);
    EXPECT_THAT(runner.err(), HasSubstr("***"));
    EXPECT_THAT(runner.err(), Not(HasSubstr("hu#sh")));
  };
  expectHidden({fileWith("", "shutdownTimeout <!secret key>")});
  expectHidden({fileWith("", "<log>\nconfig <!secret key>\n</log>")});
  expectHidden({fileWith("sleep <!secret key>\nnext_handler S")});
  expectHidden({fileWith("next_handler <!secret key>"), "--workers", "1"});
  expectHidden({fileWith("file <!secret key>\nnext_handler S", "", "wordcount.Reader")});
}

TEST_F(Secrets, LogHidesThem) {
  dir.write("short", "zq7");
  const SandstormConfig config(fileWith("a <!secret key>\nb <!secret short>"));
  const CapturedLog log;
  const Sandstorm sandstorm(log.config());
  sandstorm.getManager().createStage("S", handler({}))->getLogger().info("x", kHushed, "x zq7, zq78");
  EXPECT_THAT(log.text(), HasSubstr("x***x ***, zq78"));
}

TEST(HideCredentials, GoesByNamesAndUrls) {
  for (const char* name :
       {"password", "DB_PASSWORD2", "pass", "proxyPass", "token", "client-secret", "apiKey"})
    EXPECT_EQ(hideCredentials(name, "x"), "***") << name;
  for (const char* name : {"passwordFile", "credentialsFile", "keyfile", "maxTokens", "bypass"})
    EXPECT_EQ(hideCredentials(name, "x"), "x") << name;
  for (const auto& [given, shown] : std::map<std::string, std::string>{
           {"nats://me:p@ss/w,d@h:1", "nats://me:***@h:1"},
           {"nats://tok@a,tls://me:p@b", "nats://***@a,tls://me:***@b"},
           {"me:p@h:4222", "me:***@h:4222"},
           {"https://h/?a=1&access_token=t?u&b=2", "https://h/?a=1&access_token=***&b=2"},
           {"host=h password='a b' user=u", "host=h password=***' user=u"}})
    EXPECT_EQ(hideCredentials("url", given), shown);
  for (const char* plain : {"me@example.com", "https://h/@me", "http://h:80/a?b=c", ""})
    EXPECT_EQ(hideCredentials("url", plain), plain);
}

}  // namespace
}  // namespace test
