#include <sys/resource.h>
#include <sys/stat.h>

#include <fstream>
#include <list>
#include <set>

#include "support/Network.h"
#include "support/Process.h"
#include "support/Testing.h"

namespace test {
namespace {

namespace fs = std::filesystem;

const std::string kCaches = "stages.CacheStage.class=seda.apps.Haboob.cache.";

/// The root config, on a site of the test's own.
class Haboob : public ::testing::Test {
 protected:
  Haboob() { fs::create_directories(dir.path("site/sub dir")); }

  void start(Strings settings = {}) {
    settings.insert(settings.begin(), {sourcePath("sandstorm.cfg"), "httpPort=0", kAnyAdminPort,
                                       "rootDir=" + dir.path("site")});
    runner.emplace(settings);
    runner->awaitLog("Ready.");
    port = runner->numberAfter("http://127.0.0.1:");
  }

  void TearDown() override {
    if (!runner) return;
    runner->signal(SIGTERM);
    EXPECT_EQ(runner->wait(), 0) << runner->err();
  }

  HttpReply get(const std::string& target, const std::string& headers = "") const {
    return Peer(port).get(target, headers);
  }

  long statistic(const std::string& label) const {
    const std::string page = get("/HABOOB").body;
    return std::stol(page.substr(page.find("<td>", page.find(label)) + 4));
  }

  void put(const std::string& name, const std::string& contents) const {
    dir.write("site/" + name, contents);
  }

  const TempDir dir;
  std::optional<Runner> runner;
  int port = 0;
};

TEST_F(Haboob, ItsStagesCanBeSwappedDuringADownload) {
  const std::string large = pattern(30'000'000);
  put("large.bin", large);
  put("small.txt", "small");
  start({"global.control.socket=" + dir.path("ctl")});
  Peer downloader(port, 4096);
  downloader.send(getRequest("/large.bin"));
  await([&] { return downloader.hasInput(); });
  const auto ctl = [this](const std::string& words) {
    return shell(buildPath("bin/sandstorm") + " ctl " + dir.path("ctl") + " " + words);
  };
  for (const std::string stage : {"HttpRecv", "CacheStage", "HttpSend"}) {
    ctl("swap " + stage);
    EXPECT_EQ(get("/small.txt").body, "small");
  }
  EXPECT_EQ(occurrences(ctl("status"), "streamStage"), 2);
  EXPECT_TRUE(downloader.readReply().body == large);
  await([&] { return occurrences(ctl("status"), "PageCacheSized ") == 2; }, "the old helpers' end");
  EXPECT_EQ(statistic("Total requests"), 5);
}

TEST_F(Haboob, EveryCacheServesFilesOfEverySize) {
  const std::map<std::string, std::string> files = {
      {"empty.txt", ""}, {"small.PNG", pattern(8192)}, {"large.bin", pattern(3'000'001)}};
  for (const auto& [name, contents] : files) put(name, contents);
  for (const std::string cache : {"PageCacheSized", "PageCache", "BufferCache", "AFileRead"}) {
    start({kCaches + cache});
    Peer peer(port);
    for (int round = 0; round < 2; ++round) {
      for (const auto& file : files) peer.send(getRequest("/" + file.first));
    }
    for (int round = 0; round < 2; ++round) {
      for (const auto& [name, contents] : files)
        EXPECT_TRUE(peer.readReply().body == contents) << cache << name;
    }
    peer.send("HEAD /large.bin HTTP/1.1\r\nHost: h\r\n\r\n");
    EXPECT_EQ(peer.readReply(false).headers["Content-Length"], "3000001");
    EXPECT_EQ(peer.get("/small.PNG").headers["Content-Type"], "image/png");
  }
  start({kCaches + "StaticPage"});
  EXPECT_EQ(get("/anything").body.size(), 8192U);
}

TEST_F(Haboob, DirectoriesMissingFilesAndOtherMethods) {
  put("index.html", "home");
  put("sub dir/index.html", "sub");
  start();
  Peer peer(port);
  HttpReply home = peer.get("/");
  EXPECT_EQ(home.body, "home");
  EXPECT_EQ(home.headers["Content-Type"], "text/html; charset=utf-8");
  EXPECT_EQ(home.headers["Server"], "Haboob");
  EXPECT_EQ(peer.get("/sub%20dir?q=1").headers["Location"], "/sub%20dir/?q=1");
  EXPECT_EQ(peer.get("//sub%20dir").headers["Location"], "/sub%20dir/")
      << "two slashes would name another host";
  EXPECT_EQ(peer.get("/sub%20dir/").body, "sub");
  EXPECT_EQ(peer.get("/sub%20dir/.././/index.html").body, "home");
  const HttpReply missing = peer.get("/<script>");
  EXPECT_EQ(missing.status, 404);
  EXPECT_THAT(missing.body, HasSubstr("&lt;script&gt;"));
  EXPECT_THAT(missing.body, Not(HasSubstr(dir.path())));
  for (const auto& [line, status] : std::map<std::string, int>{
           {"POST /", 405}, {"OPTIONS *", 405}, {"DELETE /HABOOB", 405}, {"get /", 501}, {"BREW /", 501}}) {
    peer.send(line + " HTTP/1.1\r\nHost: h\r\nContent-Length: 1\r\n\r\nx");
    HttpReply reply = peer.readReply();
    EXPECT_EQ(reply.status, status) << line;
    EXPECT_EQ(reply.headers["Allow"], "GET, HEAD");
  }
  for (const auto& [name, type] :
       std::map<std::string, std::string>{{"a.txt", "text/plain; charset=utf-8"},
                                          {"a.unheard", "application/octet-stream"},
                                          {"css", "application/octet-stream"}}) {
    put(name, "");
    EXPECT_EQ(peer.get("/" + name).headers["Content-Type"], type);
  }
}

TEST_F(Haboob, DotFilesAreHiddenHoweverTheyAreSpelled) {
  for (const char* name : {".env", ".git/config", "sub dir/.env", ".well-known/.env", ".well-known/a.txt",
                           ".well-known2/a", "a.b"})
    put(name, "x");
  fs::create_symlink(".git", dir.path("site/link"));
  fs::create_symlink("a.b", dir.path("site/.link"));
  const Strings hidden{
      "/.env",           "/%2eenv", "/%2Egit%2fconfig",  "//.git/./config",      "/sub%20dir/../.env",
      "/sub%20dir/.env", "/.git",   "/.well-known/.env", "/.well-known/../.env", "/.well-known2/a",
      "/link/config",    "/.link",  "http://h/.env"};
  start();
  for (const std::string& path : hidden) EXPECT_EQ(get(path).status, 404) << path;
  for (const char* path : {"/.well-known/a.txt", "/./a.b"}) EXPECT_EQ(get(path).status, 200) << path;
  start({"serveDotFiles=true"});
  for (const std::string& path : hidden) EXPECT_LT(get(path).status, 400) << path;
}

TEST_F(Haboob, TagChangesWithTheContentsWhateverTheSizeAndTime) {
  start({"maxCacheSize=0"});
  for (const std::size_t size : {1000, 2'000'000}) {
    put("file", std::string(size, 'a'));
    const auto time = fs::last_write_time(dir.path("site/file"));
    std::set<std::string> tags{get("/file").headers["ETag"], get("/file").headers["ETag"]};
    EXPECT_EQ(tags.size(), 1U);
    for (const std::string name : {"file", "next"}) {
      put(name, std::string(size, name.front()));
      fs::last_write_time(dir.path("site/" + name), time);
      fs::rename(dir.path("site/" + name), dir.path("site/file"));
      EXPECT_TRUE(tags.insert(get("/file").headers["ETag"]).second) << size << name;
    }
  }
}

TEST_F(Haboob, DownloadBreaksOffIfItsFileIsOverwrittenButNotIfItIsReplaced) {
  constexpr std::size_t size = 32 << 20;
  const std::string file = dir.path("site/large");
  const auto isWholeAfter = [&](const std::function<void()>& change) {
    put("large", "");
    fs::resize_file(file, size);
    Peer peer(port, 65536);
    peer.send(getRequest("/large", "Connection: close\r\n"));
    EXPECT_EQ(peer.readReply(false).status, 200);
    change();
    const std::string body = peer.readToEnd();
    EXPECT_EQ(body.find('n'), std::string::npos);
    return body.size() == size;
  };
  const auto overwrite = [&] { std::fstream(file).seekp(size - 3) << "new"; };
  start();
  EXPECT_FALSE(isWholeAfter(overwrite));
  EXPECT_FALSE(isWholeAfter([&] {
    const auto time = fs::last_write_time(file);
    overwrite();
    fs::last_write_time(file, time);
  }));
  EXPECT_TRUE(isWholeAfter([&] { fs::rename(dir.write("next", "new"), file); }));
  EXPECT_TRUE(isWholeAfter([&] { fs::rename(file, file + ".old"); }));
}

// All of this file fits into the server's socket, but not into the client's.
TEST_F(Haboob, DownloadBreaksOffIfWhatTheKernelHoldsOfItIsOverwritten) {
  constexpr std::size_t kSize = 600'000;
  put("large", std::string(kSize, 'A'));
  start();
  Peer peer(port, 16384);
  peer.send(getRequest("/large", "Connection: close\r\n"));
  EXPECT_EQ(peer.readReply(false).status, 200);
  EXPECT_EQ(get("/HABOOB").status, 200);  // time for the download to get as far as it can
  std::fstream(dir.path("site/large")) << std::string(kSize, 'B');
  EXPECT_LT(peer.readToEnd().size(), kSize);
}

TEST_F(Haboob, FailedAllocationCostsOneConnection) {
#ifdef SANDSTORM_SANITIZED
  GTEST_SKIP() << "a sanitizer ends the process when it gets no memory";
#endif
  put("file", "served");
  start({"global.http.maxBodySize=1000000000"});
  Peer bystander(port);
  EXPECT_EQ(bystander.get("/file").body, "served");
  const std::string status = readFile("/proc/" + std::to_string(runner->id()) + "/status");
  const rlim_t most = 1024 * std::stoul(status.substr(status.find("VmData:") + 7)) + (100 << 20);
  const rlimit cap{most, most};
  ASSERT_EQ(prlimit(runner->id(), RLIMIT_DATA, &cap, nullptr), 0);
  for (int i = 0; i < 2; ++i) {
    const Peer greedy(port);
    greedy.send("PUT / HTTP/1.1\r\nHost: h\r\nContent-Length: 1000000000\r\n\r\n");
    const std::string piece(1 << 20, 'x');
    for (int sent = 0; greedy.send(piece); ++sent) ASSERT_LT(sent, 500);
    EXPECT_EQ(bystander.get("/file").body, "served");
  }
  runner->awaitLog("memory has run out");
}

TEST_F(Haboob, ServesOnWhicheverAllocationFails) {
#ifdef SANDSTORM_SANITIZED
  GTEST_SKIP() << "a sanitizer has an operator new of its own";
#endif
  put("file", "served");
  // Under TPSTM the thread that receives does only the library's work.
  runner.emplace(Strings{sourcePath("sandstorm.cfg"), "httpPort=0", kAnyAdminPort,
                         "rootDir=" + dir.path("site"), "global.defaultThreadManager=TPSTM"},
                 Process::Options{.environment = {"LD_PRELOAD=" + fixtureLibrary("failing_new")}});
  port = runner->numberAfter("http://127.0.0.1:");
  Peer bystander(port);
  int cost = 0;
  for (int successes = 0; successes < 40; ++successes) {
    for (const std::string failures : {"1", "2", "3"}) {
      const std::string order = "Fail: " + std::to_string(successes) + " " + failures + "\r\n";
      Peer first(port);
      EXPECT_EQ(bystander.get("/file").body, "served");
      // A failure falls on this request, or on accepting the next.
      cost += first.get("/file", order).status != 200 ? 1 : 0;
      cost += get("/file").status != 200 ? 1 : 0;
      ASSERT_EQ(bystander.get("/file").body, "served") << order;
    }
  }
  EXPECT_GT(cost, 0);
}

TEST_F(Haboob, NoPathLeavesTheRoot) {
  fs::create_directory(dir.path("site-private"));
  dir.write("site-private/secret", "SECRET");
  put("public", "public");
  fs::create_symlink("../site-private/secret", dir.path("site/relative"));
  fs::create_symlink(dir.path("site-private"), dir.path("site/absolute"));
  fs::create_symlink(dir.path("site/public"), dir.path("site/inside"));
  fs::create_symlink("loop", dir.path("site/loop"));
  ASSERT_EQ(mkfifo(dir.path("site/pipe").c_str(), 0600), 0);
  start();
  for (const std::string& path :
       Strings{"/../site-private/secret", "/%2e%2e/site-private/secret", "/..%2fsite-private%2fsecret",
               "/sub%20dir/../../site-private/secret", "/%252e%252e/site-private/secret", "/relative",
               "/absolute/secret", "/absolute", "/" + dir.path("site-private/secret"), "/public%00.html",
               "/..", "/loop", "/pipe", "/" + std::string(5000, 'a')})
    EXPECT_EQ(get(path).status, 404) << path;
  EXPECT_EQ(get("/inside").body, "public");
}

TEST_F(Haboob, ConditionsAndRangesWorkForHeldAndStreamedFiles) {
  start();
  for (const std::size_t size : {1000, 2'000'000}) {
    const std::string url = "/" + std::to_string(size);
    const std::string contents = pattern(size);
    put(url, contents);
    Peer peer(port);
    auto headers = peer.get(url).headers;
    EXPECT_EQ(peer.get(url, "If-None-Match: \"x\", W/" + headers["ETag"] + "\r\n").status, 304);
    EXPECT_EQ(peer.get(url, "If-Modified-Since: " + headers["Last-Modified"] + "\r\n").status, 304);
    EXPECT_EQ(peer.get(url, "If-Modified-Since: Sun, 06 Nov 1994 08:49:37 GMT\r\n").status, 200);
    for (const std::string& other : {std::string("\"x\""), "W/" + headers["ETag"], "x" + headers["ETag"]})
      EXPECT_EQ(peer.get(url, "If-Match: " + other + "\r\n").status, 412) << other;
    EXPECT_EQ(peer.get(url, "If-Match: \"x\", " + headers["ETag"] + "\r\n").status, 200);
    EXPECT_EQ(peer.get(url, "Range: BYTES=0-1\r\n").status, 206);

    const auto range = [&](const std::string& text) {
      return peer.get(url, "Range: bytes=" + text + "\r\n");
    };
    HttpReply part = range("250-259");
    EXPECT_EQ(part.status, 206);
    EXPECT_EQ(part.body, contents.substr(250, 10));
    EXPECT_EQ(part.headers["Content-Range"], "bytes 250-259/" + std::to_string(size));
    EXPECT_EQ(range("-300").body, contents.substr(size - 300));
    EXPECT_TRUE(range("7-").body == contents.substr(7));
    EXPECT_TRUE(range("7-99999999999999999999999").body == contents.substr(7));
    for (const std::string& beyond : Strings{std::to_string(size) + "-", "-0"})
      EXPECT_EQ(range(beyond).status, 416) << beyond;
    for (const char* ignored : {"5-1", "0-1,5-6", "x-y", "-", "0-1\r\nIf-Range: \"old\""})
      EXPECT_EQ(range(ignored).status, 200) << ignored;
    EXPECT_EQ(range("0-1\r\nIf-Range: " + headers["ETag"]).status, 206);
  }
}

TEST_F(Haboob, CacheKeepsToItsSizeAndReadsAMissOnce) {
  for (int i = 0; i < 30; ++i) put(std::to_string(i), pattern(10'000 + 100 * i));
  std::this_thread::sleep_for(30ms);  // a file that has only just been written is read again
  start({"maxCacheSize=100"});
  Peer peer(port);
  std::string burst;
  for (int i = 0; i < 16; ++i) burst += getRequest("/0");
  peer.send(burst);
  for (int i = 0; i < 16; ++i) EXPECT_EQ(peer.readReply().body, pattern(10'000));
  EXPECT_EQ(statistic("Files read"), 1);
  for (int i = 0; i < 30; ++i) {
    EXPECT_EQ(peer.get("/" + std::to_string(i)).body, pattern(10'000 + 100 * i));
    EXPECT_LE(statistic("Bytes in the cache"), 102'400);
  }
  EXPECT_GE(statistic("Files in the cache"), 6);
}

TEST_F(Haboob, EditOrDeletionShowsASecondLater) {
  put("edited", "old");
  put("deleted", "old");
  start();
  EXPECT_EQ(get("/edited").body + get("/deleted").body, "oldold");
  put("edited", "new");
  fs::remove(dir.path("site/deleted"));
  std::this_thread::sleep_for(1s);
  EXPECT_EQ(get("/edited").body, "new");
  EXPECT_EQ(get("/deleted").status, 404);
}

TEST_F(Haboob, FileThatShrinksOrAClientThatLeavesEndsADownload) {
  put("huge", "");
  fs::resize_file(dir.path("site/huge"), std::uintmax_t{5} << 30);
  start();
  EXPECT_EQ(get("/huge", "Range: bytes=5000000000-5000000001\r\n").body, std::string(2, '\0'));
  Peer leaver(port);
  Peer stayer(port);
  for (Peer* peer : {&leaver, &stayer}) {
    peer->send(getRequest("/huge"));
    EXPECT_EQ(peer->readReply(false).headers["Content-Length"], "5368709120");
  }
  leaver.reset();
  fs::resize_file(dir.path("site/huge"), 0);
  EXPECT_LT(stayer.readToEnd().size(), 64U << 20);
  runner->awaitLog("changed while it was being sent");
  await([&] {
    return shell("ls -l /proc/" + std::to_string(runner->id()) + "/fd || true").find("huge") ==
           std::string::npos;
  });
}

TEST_F(Haboob, DynamicPagesComeFromAnyPluginAndFailQuietly) {
  const std::string pages = dir.write("pages",
                                      "\xEF\xBB\xBF# pages\r\n/test seda.apps.Haboob.hdapi.test.Test\r\n\r\n"
                                      "/own\tfixture.Page # mine\r\n/absent no.Such");
  start({"--plugin-path", buildPath("tests/fixtures/page"), "configfile=" + pages});
  const std::string shown = get("/test?<i>", "X-Probe: <b>\r\nCookie: hush\r\n").body;
  EXPECT_TRUE(mentions(shown, {"&lt;i&gt;", "X-Probe: &lt;b&gt;"}));
  EXPECT_THAT(shown, Not(HasSubstr("hush")));
  EXPECT_EQ(get("/own?say=hello").body, "hello");
  EXPECT_EQ(get("/absent").status, 500);
  const HttpReply failed = get("/own");
  EXPECT_EQ(failed.status, 500);
  EXPECT_THAT(failed.body, Not(HasSubstr("private detail")));
  runner->awaitLog("private detail");
  EXPECT_TRUE(mentions(runner->err(), {"DynamicHttp [/absent]", "no.Such"}));
}

TEST_F(Haboob, OverloadedPagesGet503WhileFilesAreServed) {
  put("file", "static");
  start({"stages.BottleneckStage.class=seda.apps.Haboob.bottleneck.Bottleneck",
         "stages.BottleneckStage.queueThreshold=1", "bottleneckURL=/bottleneck", "cpuMillis=20",
         "stages.DynamicHttp.rtController.targetResponseTime=1"});
  for (const char* url : {"/primes?n=200000", "/bottleneck/x"}) {
    std::list<Peer> crowd;
    while (crowd.size() < 150) crowd.emplace_back(port);
    for (const Peer& peer : crowd) peer.send(getRequest(url));
    EXPECT_EQ(get("/file").body, "static");
    std::map<int, int> statuses;
    for (Peer& peer : crowd) ++statuses[peer.readReply().status];
    EXPECT_GT(statuses[200], 0) << url;
    EXPECT_GT(statuses[503], 0) << url;
    EXPECT_EQ(statuses[200] + statuses[503], 150) << url;
  }
}

TEST_F(Haboob, LimitsOnConnectionsAndRequestsAreExact) {
  put("file", "x");
  start({"maxConnections=1", "maxRequests=3", "maxSimultaneousRequests=1"});
  Peer first(port);
  Peer second(port);
  second.send(getRequest("/file"));
  first.send(getRequest("/file") + getRequest("/absent"));
  EXPECT_EQ(first.readReply().status, 200);
  EXPECT_EQ(first.readReply().status, 404);
  EXPECT_FALSE(second.hasInput());
  EXPECT_EQ(first.get("/file").headers["Connection"], "close");
  EXPECT_EQ(second.readReply().status, 200);
}

TEST_F(Haboob, MistakesInItsConfigEndItWithTheCause) {
  start();
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"httpPort=" + std::to_string(port), "port " + std::to_string(port)},
      {"httpPort=70000", "httpPort"},
      {"rootDir=/no/such/place", "rootDir is '/no/such/place'"},
      {"maxCacheSize=200MB", "maxCacheSize"},
      {"maxRequests=0", "maxRequests"},
      {"httpSecurePort=0", "global.aTLS.keyfile"},
      {"configfile=" + dir.write("pages", "/a A\n/b\n"), "pages:2"}};
  for (const auto& [setting, cause] : cases) {
    Runner second({sourcePath("sandstorm.cfg"), "httpPort=0", kAnyAdminPort, setting});
    EXPECT_EQ(second.wait(), 1) << setting;
    EXPECT_THAT(second.err(), HasSubstr(cause));
  }
}

TEST_F(Haboob, RunningOutOfDescriptorsNeitherSpinsNorEndsAccepting) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "UBSan needs a pipe to check an object, and takes the lack of one for a bad object";
#endif
  start();
  // UBSan opens a pipe the first time that it meets a type.
  EXPECT_GT(statistic("Total requests"), 0);
  rlimit few{64, 64};
  ASSERT_EQ(prlimit(runner->id(), RLIMIT_NOFILE, &few, nullptr), 0);
  std::list<Peer> crowd;
  while (crowd.size() < 100) crowd.emplace_back(port);
  runner->awaitLog("Too many open files");
  // A spinning loop would have left thousands out before the log's next line.

  EXPECT_LT(runner->numberAfter("Too many open files (and "), 1000);
  Peer last(port);
  crowd.clear();
  EXPECT_EQ(last.get("/HABOOB").status, 200);
}

TEST_F(Haboob, SigtermUnderLoadCutsNoReply) {
  const std::string contents = pattern(1'500'000);
  put("large", contents);
  put("small", "small");
  start();
  std::atomic<int> replies{0};
  std::vector<std::jthread> clients;
  clients.reserve(8);
  for (int i = 0; i < 8; ++i) {
    clients.emplace_back([&, large = i % 2 == 0, peer = Peer(port)]() mutable {
      for (bool open = true; open; ++replies) {
        HttpReply reply = peer.get(large ? "/large" : "/small");
        if (reply.status == 0) return;  // it was idle, so the request has not been read
        ASSERT_TRUE(reply.body == (large ? contents : "small")) << reply.status;
        open = reply.headers["Connection"] != "close";
      }
    });
  }
  await([&] { return replies > 200; });
  runner->signal(SIGTERM);
  clients.clear();
  EXPECT_EQ(runner->wait(), 0) << runner->err();
  runner.reset();
}

TEST_F(Haboob, StagesWithSeveralThreadsServeEachClientItsOwn) {
  constexpr int kClients = 6;
  const auto contentsOf = [](int file) { return pattern(file == 0 ? 300'000 : 1000 * file); };
  for (int file = 0; file < 20; ++file) put(std::to_string(file), contentsOf(file));
  for (Strings settings : kEachPool) {
    settings.insert(settings.end(),
                    {"global.threadPool.initialThreads=4", "maxCacheSize=60",
                     "maxSimultaneousRequests=" + std::string(settings.size() > 1 ? "3" : "-1")});
    start(settings);
    std::vector<std::jthread> clients;
    while (clients.size() < kClients) {
      clients.emplace_back([&, first = static_cast<int>(clients.size())] {
        Peer peer(port);
        for (int round = 0; round < 4; ++round) {
          std::string burst;
          for (int i = 0; i < 21; ++i) burst += getRequest("/" + std::to_string((first + i) % 21));
          peer.send(burst);
          for (int i = 0; i < 21; ++i) {
            const int file = (first + i) % 21;
            const HttpReply reply = peer.readReply();
            ASSERT_TRUE(file == 20 ? reply.status == 404 : reply.body == contentsOf(file)) << file;
          }
        }
      });
    }
    clients.clear();
    EXPECT_EQ(statistic("Total requests"), kClients * 4 * 21 + 1);
    TearDown();
    runner.reset();
  }
}

TEST_F(Haboob, CurlAndOpensslWorkAgainstIt) {
  const Certificates certificates;
  put("large", pattern(3'000'000));
  put("small", "hello");
  Strings settings = certificates.settings();
  settings.emplace_back("httpSecurePort=0");
  start(settings);
  const std::string secure = "127.0.0.1:" + std::to_string(runner->numberAfter("https://127.0.0.1:"));
  const std::string curl = "curl -sSf --noproxy '*' --cacert " + certificates.root() + " ";
  for (const std::string& site : {"http://127.0.0.1:" + std::to_string(port), "https://" + secure}) {
    EXPECT_TRUE(shell(curl + site + "/large") == pattern(3'000'000));
    EXPECT_THAT(
        shell(curl + "-H 'Transfer-Encoding: chunked' -T " + dir.path("site/large") + " " + site + "/test"),
        HasSubstr("A body of 3000000 bytes"));
  }
  EXPECT_THAT(
      shell(
          "printf 'GET /small HTTP/1.0\\r\\n\\r\\n' | openssl s_client -quiet -verify_return_error -CAfile " +
          certificates.root() + " -connect " + secure),
      HasSubstr("\r\n\r\nhello"));
  EXPECT_THAT(runner->err(), Not(HasSubstr(Certificates::kPassword)));
}

TEST_F(Haboob, TlsSessionResumesOnAnyWorker) {
  const Certificates certificates;
  Strings settings = certificates.settings();
  settings.insert(settings.end(), {"httpSecurePort=0", "--workers", "2"});
  start(settings);
  for (const std::string version : {"-tls1_2", "-tls1_3"}) {
    const std::string client =
        "printf 'GET / HTTP/1.0\\r\\n\\r\\n' | openssl s_client -ign_eof " + version +
        " -connect 127.0.0.1:" + std::to_string(runner->numberAfter("https://127.0.0.1:"));
    shell(client + " -sess_out " + dir.path("session"));
    for (int i = 0; i < 8; ++i)
      EXPECT_THAT(shell(client + " -sess_in " + dir.path("session")), HasSubstr("Reused, TLS"));
  }
}

TEST_F(Haboob, SystemsHigherMinimumOfTlsStays) {
  const Certificates certificates;
  Strings settings = certificates.settings();
  settings.insert(settings.begin(),
                  {sourcePath("sandstorm.cfg"), "httpPort=-1", "httpSecurePort=0", kAnyAdminPort});
  const std::string system = dir.write(
      "openssl.cnf", "openssl_conf=a\n[a]\nssl_conf=b\n[b]\nsystem_default=c\n[c]\nMinProtocol=TLSv1.3\n");
  runner.emplace(settings, Process::Options{.environment = {"OPENSSL_CONF=" + system}});
  const std::string client = "openssl s_client </dev/null -connect 127.0.0.1:" +
                             std::to_string(runner->numberAfter("https://127.0.0.1:"));
  EXPECT_THAT(shell(client + " -tls1_3"), HasSubstr("New, TLSv1.3"));
  EXPECT_THAT(shell(client + " -tls1_2 || true"), HasSubstr("alert protocol version"));
}

TEST_F(Haboob, RootConfigServesTheWelcomeSiteFromAnyDirectory) {
  runner.emplace(Strings{sourcePath("sandstorm.cfg"), "httpPort=0", kAnyAdminPort});
  port = runner->numberAfter("http://127.0.0.1:");
  EXPECT_THAT(get("/").body, HasSubstr("Haboob is running"));
  EXPECT_EQ(get("/primes?n=100").body, "There are 25 primes below 100.\n");
  EXPECT_THAT(get("/HABOOB?graph").body, HasSubstr("stage graph"));
}

TEST_F(Haboob, LinkToTheLiveViewSaysWhenItHasNoAddress) {
  start();
  EXPECT_THAT(get("/HABOOB?live").body, HasSubstr("the server's log"));
  start({"global.admin.port=-1"});
  EXPECT_THAT(get("/HABOOB?live").body, HasSubstr("is off"));
}

}  // namespace
}  // namespace test
