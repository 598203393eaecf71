#include <list>
#include <set>

#include "../../tools/sandstorm/workers/Backoff.h"
#include "support/Network.h"
#include "support/Process.h"
#include "support/Testing.h"

namespace test {
namespace {

namespace fs = std::filesystem;

bool isAlive(int process) {
  const std::string status = shell("cat /proc/" + std::to_string(process) + "/stat 2>/dev/null || true");
  return !status.empty() && !status.contains(") Z ");
}

/// Asks again and again, each time on a new connection.
class Load {
 public:
  explicit Load(int port)
      : thread_([this, port](const std::stop_token& stop) {
          while (!stop.stop_requested()) {
            try {
              ++(Peer(port).get("/", "Connection: close\r\n").status == 200 ? served : failed);
            } catch (const std::exception&) {
              ++failed;
            }
          }
        }) {}

  void awaitMore() const {
    await([this, before = served.load()] { return served > before + 50; });
  }

  std::atomic<int> served{0};
  std::atomic<int> failed{0};

 private:
  std::jthread thread_;
};

class Workers : public ::testing::Test {
 protected:
  Workers() {
    install(1);
    configure("word old");
  }

  /// As a deployment does: the running processes keep the old file.
  void install(int build) const {
    fs::remove(dir.path("libserver.so"));
    fs::copy(fixtureLibrary("server" + std::to_string(build)), dir.path("libserver.so"));
  }

  void configure(const std::string& initargs) const {
    dir.write("app.cfg",
              oneStage("Server", "class fixture.Server\n<initargs>\n" + initargs + "\n</initargs>"));
  }

  [[nodiscard]] Strings command(Strings more = {}, const std::string& count = "3") const {
    more.insert(more.begin(),
                {"--workers", count, dir.path("app.cfg"), kLoopbackOnly, "poison=" + dir.path("poison")});
    return more;
  }

  void start(const Strings& more = {}, const std::string& count = "3") {
    runner.emplace(command(more, count), Process::Options{.directory = dir.path()});
    runner->awaitLog("Ready.");
    port = runner->numberAfter("serving port ");
  }

  void TearDown() override {
    if (!runner) return;
    runner->signal(SIGTERM);
    EXPECT_EQ(runner->wait(), 0) << runner->err();
  }

  [[nodiscard]] std::string ask() const { return Peer(port).get("/").body; }

  /// Asks until it has met that many processes.
  [[nodiscard]] std::set<int> meet(std::size_t count = 3) const {
    std::set<int> met;
    await([&] { return met.insert(std::stoi(ask())), met.size() == count; });
    return met;
  }

  [[nodiscard]] bool isRefused() const {
    return messageOf<std::exception>([&] { Peer{port}; }).find("refused") != std::string::npos;
  }

  const TempDir dir;
  std::optional<Runner> runner;
  int port = 0;
};

TEST_F(Workers, ShareTheirPortsAndOneAdminPort) {
  start({"udp=true", kAnyAdminPort, "-profile"});
  const std::set<int> processes = meet();
  std::set<int> byDatagram;
  await([&] {
    Peer peer = Peer::udp(port);
    peer.send("?");
    byDatagram.insert(std::stoi(peer.readDatagram()));
    EXPECT_FALSE(peer.hasInput());
    return byDatagram == processes;
  });

  const AdminClient admin(runner->err());
  EXPECT_EQ(admin.get("/healthz").body, "ok\n");
  EXPECT_EQ(admin.metric("sandstorm_workers_running"), 3);
  EXPECT_EQ(admin.objections(), "");
  for (const std::string worker : {"1", "2", "3"}) {
    EXPECT_GT(admin.metric("sandstorm_connections_opened_total{worker=\"" + worker + "\"}"), 0);
    EXPECT_EQ(
        occurrences(readFile(dir.path("sandstorm-profile-worker" + worker + ".txt")), "Profile started"), 1);
  }
  EXPECT_EQ(occurrences(runner->err(), "Ready."), 1);
}

TEST_F(Workers, OwnMetricsAreSummedAndCountsOutlastAReloadAndADeath) {
  start({kAnyAdminPort});
  const AdminClient admin(runner->err());
  const auto askMany = [&] {
    for (int i = 0; i < 30; ++i) EXPECT_THAT(ask(), HasSubstr("build"));
  };
  askMany();
  EXPECT_EQ(admin.metric("fixture_requests_total"), 30);
  askMany();
  configure("word new");
  runner->signal(SIGHUP);
  runner->awaitLog("reloaded");
  await([&] { return admin.metric("fixture_requests_total") == 60; });
  EXPECT_EQ(admin.metric("fixture_servers"), 3);

  const int victim = std::stoi(ask());
  EXPECT_EQ(admin.metric("fixture_requests_total"), 61);
  kill(victim, SIGKILL);
  await([&] {
    return admin.metric("sandstorm_worker_deaths_total") == 1 && admin.metric("fixture_servers") == 3;
  });
  EXPECT_EQ(admin.metric("fixture_requests_total"), 61);
}

TEST_F(Workers, FrozenWorkerDoesNotSilenceTheAdminPort) {
  start({kAnyAdminPort, "global.workers.silenceTimeout=0"});
  const int frozen = *meet().begin();
  const AdminClient admin(runner->err());
  const auto reporting = [&] { return occurrences(admin.get("/metrics").body, "\nprocess_threads{"); };
  kill(frozen, SIGSTOP);
  await([&] { return reporting() == 2; });
  EXPECT_EQ(admin.get("/healthz").status, 503);
  kill(frozen, SIGCONT);
  await([&] { return reporting() == 3; });
}

TEST_F(Workers, FrozenWorkerIsReplacedAndItsWaitingClientsAreServed) {
  start({"global.workers.silenceTimeout=2000"}, "1");
  const int frozen = std::stoi(ask());
  kill(frozen, SIGSTOP);
  await([&] { return mentions(readFile("/proc/" + std::to_string(frozen) + "/stat"), {") T "}); });
  await([&] { return std::stoi(ask()) != frozen; });
  EXPECT_THAT(runner->err(), HasSubstr("had not answered for 2000 ms"));
}

TEST_F(Workers, TimeInWhichAllStoodStillIsNobodysFault) {
  start({"global.workers.silenceTimeout=2000"}, "1");
  const int worker = std::stoi(ask());
  for (const int process : {runner->id(), worker}) kill(process, SIGSTOP);
  std::this_thread::sleep_for(2200ms);
  kill(runner->id(), SIGCONT);
  std::this_thread::sleep_for(100ms);
  kill(worker, SIGCONT);
  EXPECT_EQ(std::stoi(ask()), worker);
}

TEST_F(Workers, SupervisorOutlastsGarbageOnALink) {
  for (const std::string garbage : {"text", R"({"kind":7})", R"({"kind":"release"})",
                                    R"({"kind":"bind","type":1,"host":"localhost","port":1e99})"}) {
    start({"babble=" + garbage}, "1");
    EXPECT_THAT(ask(), HasSubstr("build 1"));
    TearDown();
  }
}

TEST_F(Workers, ShareALogFileThatAReloadKeeps) {
  for (const std::string type :
       {"FileAppender", "RollingFileAppender", "DailyRollingFileAppender", "TimeBasedRollingFileAppender"}) {
    const bool byPattern = type.starts_with("Time");
    const std::string folder = dir.path(type);
    fs::create_directory(folder);
    const auto logged = [&] { return shell("cat " + folder + "/*"); };
    const std::string properties = dir.write(
        "log",
        "log4cplus.rootLogger=INFO,f\nlog4cplus.appender.f=log4cplus::" + type + "\nlog4cplus.appender.f." +
            (byPattern ? "FilenamePattern=" + folder + "/log-%d{yyyy-MM}\n" : "File=" + folder + "/log\n"));
    runner.emplace(command({"global.log.config=" + properties}), Process::Options{});
    runner->awaitLog("Ready.");
    runner->signal(SIGHUP);
    await([&] { return mentions(logged(), {"reloaded;"}); });
    TearDown();
    for (const std::string worker : {"1", "2", "3"})
      EXPECT_EQ(occurrences(logged(), "INFO - [worker " + worker + "] serving port"), 2) << logged();
  }
}

TEST_F(Workers, FrozenWorkerIsKilledInAStop) {
  start({"global.shutdownTimeout=10"}, "2");
  const int frozen = std::stoi(ask());
  kill(frozen, SIGSTOP);
  runner->signal(SIGTERM);
  EXPECT_EQ(runner->wait(), 1);
  EXPECT_THAT(runner->err(), HasSubstr("had not stopped in time"));
  EXPECT_FALSE(isAlive(frozen));
  runner.reset();
}

TEST_F(Workers, ReloadLetsTransfersOutlastTheShutdownTimeout) {
  constexpr int kSteps = 96;
  start({"global.shutdownTimeout=1000"}, "1");
  Peer download(port, 65536);
  download.send("GET /big HTTP/1.0\r\n\r\n");
  Peer upload(port);
  upload.send("POST / HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Length: " +
              std::to_string(kSteps) + "\r\n\r\n");
  ASSERT_EQ(upload.readReply(false).status, 100);
  std::size_t received = download.read(1).size();
  runner->signal(SIGHUP);
  runner->awaitLog("reloaded");

  // First one alone makes progress, and then the other.
  for (int step = 0; step < kSteps; ++step) {
    step < kSteps / 2 ? void(received += download.read(65536).size()) : void(upload.send("xx"));
    std::this_thread::sleep_for(30ms);
  }
  EXPECT_EQ(upload.readReply().status, 200);
  EXPECT_GT(received + download.readToEnd().size(), 12U << 20);
  EXPECT_THAT(runner->err(), Not(HasSubstr("ERROR")));
}

TEST_F(Workers, ReloadCutsATransferAtItsOwnLimit) {
  start({"global.shutdownTimeout=500", "global.workers.reloadTimeout=600"}, "1");
  Peer upload(port);
  upload.send("POST / HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Length: 1000000\r\n\r\n");
  ASSERT_EQ(upload.readReply(false).status, 100);
  runner->signal(SIGHUP);
  await([&] { return upload.send("x"), mentions(runner->err(), {"did not stop cleanly"}); });
}

TEST_F(Workers, AnotherInstanceCannotJoinThePort) {
  start();
  Strings arguments = command({"port=" + std::to_string(port)});
  for (int round = 0; round < 2; ++round) {
    Runner other(arguments);
    EXPECT_EQ(other.wait(), 1);
    EXPECT_THAT(other.err(), HasSubstr("Address already in use"));
    arguments.erase(arguments.begin(), arguments.begin() + 2);  // next without workers
  }
}

TEST_F(Workers, DeathCostsOnlyItsOwnConnections) {
  start();
  const std::set<int> processes = meet();
  const int victim = *processes.begin();
  std::list<Peer> bystanders;
  while (bystanders.size() < 10) {
    if (std::stoi(bystanders.emplace_back(port).get("/").body) == victim) bystanders.pop_back();
  }

  // What waits in the victim's backlog is its successor's.
  kill(victim, SIGSTOP);
  await([&] {
    return shell("cat /proc/" + std::to_string(victim) + "/task/*/stat | grep -v ') T ' || true").empty();
  });
  for (int i = 0; i < 30; ++i) bystanders.emplace_back(port);
  kill(victim, SIGKILL);

  for (Peer& peer : bystanders) EXPECT_EQ(peer.get("/").status, 200);
  EXPECT_FALSE(meet().contains(victim));
  EXPECT_THAT(runner->err(),
              HasSubstr("(pid " + std::to_string(victim) + ") has ended: it died of signal 9"));
}

TEST_F(Workers, OneThatKeepsDyingBacksOffAndRecovers) {
  start({kAnyAdminPort}, "1");
  dir.write("poison", "");
  kill(std::stoi(ask()), SIGKILL);
  runner->awaitLog("init is poisoned; as it keeps failing, the next starts in 200 ms");
  EXPECT_EQ(AdminClient(runner->err()).get("/healthz").status, 503);
  fs::remove(dir.path("poison"));
  EXPECT_THAT(ask(), HasSubstr("build 1"));
}

TEST(Backoff, DoublesUpToALimitAndForgetsAfterALongLife) {
  seda::sandstorm::runner::Backoff backoff;
  std::vector<long> delays(12);
  for (long& delay : delays) delay = backoff.afterDeath(1s).count();
  EXPECT_EQ(delays, (std::vector<long>{0, 100, 200, 400, 800, 1600, 3200, 6400, 12800, 25600, 30000, 30000}));
  EXPECT_EQ(backoff.afterDeath(1min), 0ms);
}

TEST_F(Workers, ConfigThatCannotStartFailsOnce) {
  const auto expectFailure = [](const Strings& arguments, int status, const std::string& cause) {
    Runner failing(arguments);
    EXPECT_EQ(failing.wait(), status) << cause;
    EXPECT_EQ(occurrences(failing.err(), cause), 1) << failing.err();
  };
  expectFailure(command({"stages.Server.class=no.Such"}), 2, "sandstorm: ");
  expectFailure(command({"global.shutdownTimeout=soon"}), 2, "soon");
  expectFailure(command({}, "0"), 2, "--workers takes auto or a number");
  const Strings actor{"--plugin-path", buildPath("tests/fixtures/taker"),
                      "stages.Server.class=fixture.Actor"};
  const auto acting = [&](Strings more) {
    more.insert(more.end(), actor.begin(), actor.end());
    return command(more);
  };
  expectFailure(acting({"act=hangInit", "global.workers.startTimeout=300"}), 1,
                "had not started after 300 ms");
  dir.write("poison", "");
  expectFailure(command(), 1, "init is poisoned");
}

TEST_F(Workers, EndWhenTheirApplicationsFinish) {
  Runner batch(command({"--plugin-path", buildPath("tests/fixtures/taker"),
                        "stages.Server.class=fixture.Actor", "act=exit", "status=0"}));
  EXPECT_EQ(batch.wait(), 0);
  EXPECT_EQ(occurrences(batch.err(), "destroyed"), 3);
}

TEST_F(Workers, NeverOutliveTheSupervisor) {
  start({}, "auto");
  const int worker = std::stoi(ask());
  ASSERT_TRUE(isAlive(worker));
  runner.reset();  // by SIGKILL
  await([&] { return !isAlive(worker) && isRefused(); });
}

TEST_F(Workers, SigtermLetsRequestsFinish) {
  start();
  const std::set<int> processes = meet();
  Peer peer(port);
  ASSERT_EQ(peer.get("/").status, 200);
  peer.send("GET / HTTP/1.1\r\nHost: h\r\n");
  runner->signal(SIGTERM);
  runner->awaitLog("Stopping.");
  peer.send("\r\n");
  EXPECT_EQ(peer.readReply().status, 200);
  EXPECT_EQ(runner->wait(), 0);
  for (const int process : processes) EXPECT_FALSE(isAlive(process));
}

TEST_F(Workers, PortThatTheApplicationClosesIsClosed) {
  start({}, "1");
  EXPECT_EQ(Peer(port).get("/close").status, 200);
  await([&] { return isRefused(); });
}

TEST_F(Workers, ReloadBringsNewCodeAndConfigAndFailsNoRequest) {
  start({"-profile"}, "2");
  const std::set<int> old = meet(2);
  const Load load(port);
  load.awaitMore();
  install(2);
  configure("word new");
  runner->signal(SIGHUP);
  runner->awaitLog("reloaded");
  await([&] { return std::ranges::none_of(old, isAlive); });
  load.awaitMore();

  EXPECT_EQ(load.failed, 0);
  EXPECT_THAT(ask(), HasSubstr("build 2 new"));
  EXPECT_TRUE(fs::exists(dir.path("sandstorm-profile-worker2-reload1.txt")));
}

TEST_F(Workers, FailedReloadLeavesTheOldOnesServing) {
  start({}, "2");
  const std::set<int> old = meet(2);
  const Load load(port);
  dir.write("app.cfg", "<sandstorm>\n<stages>\n");
  runner->signal(SIGHUP);
  runner->awaitLog("the old workers go on: " + dir.path("app.cfg"));

  // This one has the port open by the time it fails.
  configure("udp perhaps");
  runner->signal(SIGHUP);
  runner->awaitLog("the old workers go on: stage Server failed to start");
  load.awaitMore();
  EXPECT_EQ(load.failed, 0);
  EXPECT_EQ(meet(2), old);
}

TEST_F(Workers, CandidateThatIsSlowToGiveUpDoesNotPass) {
  start({}, "1");
  const std::string old = ask();
  configure("quits true\nlingers true");
  runner->signal(SIGHUP);
  runner->awaitLog("the old workers go on");
  EXPECT_EQ(ask(), old);
}

TEST_F(Workers, ReplacementGetsTheConfigOfTheLastGoodLoad) {
  configure("word old\nlingers true");
  start({}, "1");
  dir.write("app.cfg", "half an edit");
  const std::string first = Peer(port).get("/quit").body;
  runner->awaitLog("takes its place");
  await([&] { return ask() != first; });
  EXPECT_THAT(ask(), HasSubstr("build 1 old"));
  runner->awaitLog("it exited with status 3");
}

}  // namespace
}  // namespace test
