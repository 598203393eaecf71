#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "CtlFixture.h"

namespace test {
namespace {

using ::testing::ContainsRegex;
using Ctl = TallyService;

/// Stands where systemd would.
class NotifySocket {
 public:
  explicit NotifySocket(const std::string& path) : variable("NOTIFY_SOCKET=" + path) {
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    path.copy(address.sun_path, sizeof address.sun_path - 1);
    const timeval patience{.tv_sec = kPatienceMillis / 1000, .tv_usec = 0};
    setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    EXPECT_EQ(bind(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  }
  NotifySocket(const NotifySocket&) = delete;
  NotifySocket& operator=(const NotifySocket&) = delete;
  ~NotifySocket() { close(socket_); }

  [[nodiscard]] std::string next() const {
    std::string text(256, '\0');
    text.resize(std::max<ssize_t>(0, recv(socket_, text.data(), text.size(), 0)));
    return text;
  }

  const std::string variable;

 private:
  const int socket_ = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
};

TEST_F(Ctl, SwapsOneStageAndKeepsItsStateAndTheConnections) {
  start();
  Peer peer(port);
  EXPECT_EQ(ask(peer).count, 1);
  install("two");
  EXPECT_EQ(ask(peer).build, "one");
  EXPECT_THAT(ctl({"swap", "Tally"}),
              HasSubstr("swapped stage Tally for the build in " + dir.path("plugins/libtally.so")));
  const Answer answer = ask(peer);
  EXPECT_EQ(answer.build, "two");
  EXPECT_EQ(answer.count, 3);

  install("one");
  ctl({"swap", "Door"});
  EXPECT_EQ(ask().build, "two");
  ctl({"swap", "Tally"});
  EXPECT_EQ(ask(peer).build, "one");
  EXPECT_EQ(occurrences(runner->err(), "swapped stage"), 3);
  EXPECT_EQ(occurrences(runner->err(), "which has not changed"), 1);
}

TEST_F(Ctl, ABadBuildLeavesTheOldOneRunning) {
  start();
  const std::string whole = readFile(fixtureLibrary("tally_two"));
  const auto expectRefusal = [this](const std::string& cause) {
    EXPECT_TRUE(mentions(ctl({"swap", "Tally"}, 1), {"stage Tally has not been swapped", cause}));
    EXPECT_EQ(ask().build, "one");
  };
  overwrite("");
  expectRefusal("is empty");
  overwrite(whole.substr(0, whole.size() / 2));
  expectRefusal("is truncated or damaged");
  overwrite(readFile(fixtureLibrary("maker")));
  expectRefusal("no plugin has the class tally.Tally");
  install("neighbours");
  expectRefusal("libbeside.so: cannot open shared object file");
  install("wider_shared");
  expectRefusal("the event type tally::Shared differs");
  install("wider_private");
  expectRefusal("the event type tally::(anonymous namespace)::Visit differs");
  install("single_threaded");
  expectRefusal("single-threaded");
  install("two");
  dir.write("throw", "");
  expectRefusal("init is poisoned");

  ctl({"swap", "Tally"});
  EXPECT_EQ(ask().count, 9);
}

TEST_F(Ctl, StatusShowsLimitsBuildsAndChanges) {
  start();
  EXPECT_EQ(ask().count, 1);
  EXPECT_EQ(ctl({"set", "stages.Tally.queuethreshold=17", "global.log.level=off"}),
            "set global.log.level=OFF stages.Tally.queueThreshold=17\n");
  EXPECT_THAT(runner->err(), HasSubstr("set global.log.level=OFF"));
  EXPECT_THAT(ctl({"set", "stages.Tally.class=x"}, 1),
              HasSubstr("nothing has been set: 'stages.Tally.class' cannot change"));
  ctl({"swap", "\x1b[2J"}, 1);
  const std::string status = ctl({"status"});
  EXPECT_TRUE(status.starts_with("ok\n"));
  EXPECT_THAT(status, ContainsRegex("Tally +1 +17 +- +0 +1 "));
  EXPECT_TRUE(mentions(status, {dir.path("plugins/libtally.so"), "  stages.Tally.queueThreshold=17\n",
                                "nothing has been set"}));
  EXPECT_THAT(status, Not(HasSubstr("\x1b")));
}

TEST_F(Ctl, AWrongCommandOrSocketIsExplained) {
  EXPECT_TRUE(mentions(ctl({"status"}, 1), {"cannot reach a service at " + dir.path("ctl"), "No such file"}));
  for (const Strings& words :
       {Strings{}, {"stats"}, {"swap"}, {"swap", "A", "B"}, {"set"}, {"reload", "now"}})
    EXPECT_THAT(ctl(words, 2), HasSubstr("status, set KEY=VALUE..., swap STAGE or reload"));
  start();
  EXPECT_THAT(ctl({"reload"}, 1), HasSubstr("--workers"));
}

TEST_F(Ctl, TheSocketIsTheOwnersAndOnlyAStaleOneIsReplaced) {
  const auto refusal = [this](const Strings& more) {
    Runner second(command(more), {.directory = dir.path()});
    EXPECT_EQ(second.wait(), 2);
    return second.err();
  };
  const mode_t mask = umask(0);
  start();
  umask(mask);
  EXPECT_EQ(std::filesystem::status(dir.path("ctl")).permissions(), std::filesystem::perms(0600));
  EXPECT_THAT(refusal({}), HasSubstr("global.control.socket: ctl is in use"));
  EXPECT_THAT(refusal({"global.control.socket=app.cfg"}), HasSubstr("exists, and is not a socket"));
  EXPECT_THAT(refusal({"global.control.socket=no/ctl"}), HasSubstr("No such file or directory"));
  EXPECT_THAT(refusal({"global.control.socket=" + std::string(200, 'x')}), HasSubstr("only 107 bytes"));
  runner->signal(SIGKILL);
  runner->wait();
  start();
  ctl({"status"});
}

TEST_F(Ctl, WatchSwapsWhatHasBeenRebuiltAndOutlastsABadBuild) {
  start({"--watch"});
  overwrite("half a build");
  runner->awaitLog("has not been swapped", 2);
  std::filesystem::remove_all(dir.path("plugins"));
  std::filesystem::create_directory(dir.path("plugins"));
  install("two");
  runner->awaitLog("swapped stage", 2);
  EXPECT_EQ(ask().build, "two");
}

TEST_F(Ctl, SystemdHearsOfTheStartEachReloadAndTheStop) {
  const NotifySocket systemd(dir.path("notify"));
  start({"--workers", "2"}, {systemd.variable});
  EXPECT_EQ(systemd.next(), "READY=1\nSTATUS=");
  for (const bool fails : {true, false}) {
    configure(fails ? "queueThreshold many" : "");
    ctl({"reload"}, fails ? 1 : 0);
    EXPECT_THAT(systemd.next(), ContainsRegex("^RELOADING=1\nMONOTONIC_USEC=[0-9]+$"));
    EXPECT_THAT(systemd.next(), ContainsRegex(fails ? "^READY=1\nSTATUS=.*failed" : "^READY=1\nSTATUS=$"));
  }
  TearDown();
  EXPECT_EQ(systemd.next(), "STOPPING=1");

  start({}, {systemd.variable});
  EXPECT_EQ(systemd.next(), "READY=1\nSTATUS=");
  TearDown();
  EXPECT_EQ(systemd.next(), "STOPPING=1");
  runner.reset();
}

class CtlWithWorkers : public TallyService {
 protected:
  void killOne() const {
    const int deaths = occurrences(runner->err(), "takes its place");
    kill(ask().process, SIGKILL);
    runner->awaitLog("takes its place", deaths + 1);
  }
};

TEST_F(CtlWithWorkers, AChangeReachesAllAndOutlivesAReplacement) {
  start({"--workers", "3", kAnyAdminPort}, {"TMPDIR=" + dir.path("tmp")});
  install("two");
  ctl({"swap", "Tally"});
  ctl({"set", "stages.Tally.queueThreshold=17"});
  EXPECT_THAT(buildsOf(3), ElementsAre("two"));

  overwrite("a build that no worker could start with");
  std::filesystem::remove_all(dir.path("tmp"));
  killOne();
  EXPECT_THAT(buildsOf(3), ElementsAre("two"));
  const AdminClient admin(runner->err());
  for (const std::string worker : {"1", "2", "3"})
    EXPECT_EQ(admin.metric("sandstorm_stage_queue_threshold{stage=\"Tally\",worker=\"" + worker + "\"}"), 17);

  install("one");
  ctl({"swap", "Door"});
  EXPECT_THAT(buildsOf(3), ElementsAre("two"));
}

TEST_F(CtlWithWorkers, OneThatRefusesCrashesOrHangsKeepsAllOnTheOldBuild) {
  start({"--workers", "3", "global.control.swapTimeout=1000", "global.workers.startTimeout=6000"});
  install("two");
  for (const auto& [poison, cause] : {std::pair{"throw3", "worker 3: the new handler's init threw"},
                                      {"abort1", "worker 1: it has ended"},
                                      {"hang2", "worker 2 has not answered"}}) {
    dir.write(poison, "");
    EXPECT_THAT(ctl({"swap", "Tally"}, 1), HasSubstr(cause));
    await([this] { return occurrences(ctl({"status"}), "running") == 3; });
    EXPECT_THAT(buildsOf(3), ElementsAre("one"));
  }
  EXPECT_EQ(occurrences(runner->err(), "takes its place"), 2);
  ctl({"swap", "Tally"});
  EXPECT_THAT(buildsOf(3), ElementsAre("two"));
}

#ifndef SANDSTORM_SANITIZED  // a sanitizer needs descriptors of its own
TEST_F(CtlWithWorkers, OneThatHasRunOutOfDescriptorsStillTakesASetting) {
  start({"--workers", "1"});
  const int worker = ask().process;
  rlimit limit{};
  ASSERT_EQ(prlimit(worker, RLIMIT_NOFILE, nullptr, &limit), 0);
  const rlimit few{3, limit.rlim_max};
  ASSERT_EQ(prlimit(worker, RLIMIT_NOFILE, &few, nullptr), 0);
  ctl({"set", "stages.Tally.queueThreshold=17"});
  ASSERT_EQ(prlimit(worker, RLIMIT_NOFILE, &limit, nullptr), 0);
  EXPECT_THAT(ctl({"status"}), ContainsRegex("Tally +1 +17 "));
}
#endif

TEST_F(CtlWithWorkers, OneThatIsUnderADebuggerMakesAChangeFailAndLives) {
  start({"--workers", "1", "global.workers.silenceTimeout=0"});
  const int worker = ask().process;
  kill(worker, SIGSTOP);
  EXPECT_THAT(ctl({"set", "stages.Tally.queueThreshold=17"}, 1), HasSubstr("worker 1 has not answered"));
  kill(worker, SIGCONT);
  EXPECT_THAT(ctl({"set", "stages.Tally.deadline=0"}, 1), HasSubstr("must be more than 0"));
  EXPECT_THAT(ctl({"status"}), ContainsRegex("Tally +1 +- "));
  EXPECT_EQ(ask().process, worker);
}

TEST_F(CtlWithWorkers, ReloadWaitsReportsAndGoesBackToTheConfig) {
  start({"--workers", "2"});
  ctl({"set", "stages.Tally.queueThreshold=17"});
  install("two");
  dir.write("throw2", "");
  EXPECT_TRUE(mentions(ctl({"reload"}, 1), {"the reload has failed", "init is poisoned"}));
  EXPECT_THAT(ctl({"status"}), ContainsRegex("Tally +1 +17 "));

  EXPECT_EQ(ctl({"reload"}), "reloaded, which drops these settings: stages.Tally.queueThreshold=17\n");
  EXPECT_THAT(ctl({"status"}), ContainsRegex("Tally +1 +- "));
  await([this] { return ask().build == "two"; });
}

TEST_F(CtlWithWorkers, ChangesAndReloadsThatMeetTakeTurnsAndFailNoRequest) {
  start({"--workers", "2"});
  std::atomic<int> failed{0};
  const std::jthread load([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) failed += ask().count == 0 ? 1 : 0;
  });
  {
    std::vector<std::jthread> operators;
    for (const Strings& words :
         {Strings{"swap", "Door"}, {"swap", "Tally"}, {"set", "global.deadline=60000"}, {"status"}}) {
      operators.emplace_back([this, words] {
        for (int i = 0; i < 8; ++i) ctl(words);
      });
    }
    runner->signal(SIGHUP);
    ctl({"reload"});
  }
  EXPECT_EQ(failed, 0);
}

}  // namespace
}  // namespace test
