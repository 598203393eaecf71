#pragma once

#include <fstream>
#include <set>

#include "support/Network.h"
#include "support/Process.h"
#include "support/Testing.h"

namespace test {

/// The runner with the stages of fixtures/Tally.cpp, and a control socket.
class TallyService : public ::testing::Test {
 protected:
  struct Answer {
    int process = 0;
    std::string build;
    int count = 0;
  };

  TallyService() {
    std::filesystem::create_directory(dir.path("plugins"));
    install("one");
    configure("");
  }

  /// As `cp` does: the file is emptied, and then written.
  void install(const std::string& build) const { overwrite(readFile(fixtureLibrary("tally_" + build))); }
  void overwrite(const std::string& contents) const { dir.write("plugins/libtally.so", contents); }

  void configure(const std::string& tally) const {
    dir.write(
        "app.cfg",
        "<sandstorm>\n<global>\npluginPath plugins\n</global>\n<stages>\n<Door>\nclass tally.Door\n</Door>\n"
        "<Tally>\nclass tally.Tally\n" +
            tally + "\n</Tally>\n</stages>\n</sandstorm>\n");
  }

  [[nodiscard]] Strings command(Strings more = {}) const {
    more.insert(more.begin(), {dir.path("app.cfg"), kLoopbackOnly, "global.control.socket=ctl"});
    return more;
  }

  void start(const Strings& more = {}, const Strings& environment = {}) {
    runner.emplace(command(more), Process::Options{.directory = dir.path(), .environment = environment});
    runner->awaitLog("Ready.");
    port = runner->numberAfter("serving port ");
  }

  void TearDown() override {
    if (!runner) return;
    runner->signal(SIGTERM);
    EXPECT_EQ(runner->wait(), 0) << runner->err();
    EXPECT_FALSE(std::filesystem::exists(dir.path("ctl")));
  }

  /// What it prints, if it exits with `status`.
  std::string ctl(Strings words, int status = 0) const {  // NOLINT(modernize-use-nodiscard)
    words.insert(words.begin(), {"ctl", dir.path("ctl")});
    Runner client(words);
    EXPECT_EQ(client.wait(), status) << client.err();
    return status == 0 ? client.out() : client.err();
  }

  static Answer ask(Peer& peer) {
    Answer answer;
    std::istringstream(peer.get("/").body) >> answer.process >> answer.build >> answer.count;
    return answer;
  }

  [[nodiscard]] Answer ask() const {
    Peer peer(port);
    return ask(peer);
  }

  /// The builds that answer, once that many processes have.
  [[nodiscard]] std::set<std::string> buildsOf(std::size_t workers) const {
    std::set<int> met;
    std::set<std::string> builds;
    await([&] {
      const Answer answer = ask();
      builds.insert(answer.build);
      return met.insert(answer.process), met.size() == workers;
    });
    return builds;
  }

  const TempDir dir;
  std::optional<Runner> runner;
  int port = 0;
};

}  // namespace test
