#include <sandstorm/lib/admin/Overview.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "support/Network.h"
#include "support/Process.h"
#include "support/Testing.h"

namespace test {
namespace {

const std::string kHostileName = "<img src=x id=\"hostile\">\\\n\xff";

class AdminPages : public UnderEachManager {
 protected:
  void start(Strings settings = {}) {
    settings.insert(settings.end(), {kAnyAdminPort, "global.profile.delay=20"});
    sandstorm.emplace(config(settings));
    admin.emplace(log.text());
  }

  void TearDown() override { gate.open(); }

  StagePtr stage(const std::string& name, HandlerPtr handler, const Strings& initargs = {}) {
    return sandstorm->getManager().createStage(name, std::move(handler), initargs);
  }

  StagePtr blockedStage(const std::string& name, const Strings& initargs = {}) {
    return stage(name, onEvent([this](const EventPtr&) { gate.pass(); }), initargs);
  }

  double figure(const std::string& name, const std::string& stageName) {
    return admin->metric("sandstorm_stage_" + name + "{stage=\"" + stageName + "\"}");
  }

  std::string pageInBrowser() {
    const TempDir profile;
    Strings command{"chromium",
                    "--headless",
                    "--disable-gpu",
                    "--no-first-run",
                    "--disable-background-networking",
                    "--disable-component-update",
                    "--no-proxy-server",
                    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                    "--user-data-dir=" + profile.path(),
                    "--enable-logging=stderr",
                    "--virtual-time-budget=2500",
                    "--dump-dom",
                    "http://127.0.0.1:" + std::to_string(admin->port) + "/"};
    if (geteuid() == 0) command.emplace_back("--no-sandbox");  // it refuses to run as root with one
    Process browser(command, {});
    EXPECT_EQ(browser.wait(), 0) << browser.err();
    EXPECT_THAT(browser.err(), Not(HasSubstr("CONSOLE")));
    return browser.out();
  }

  Gate gate;
  std::optional<Sandstorm> sandstorm;
  std::optional<AdminClient> admin;
};
RUN_UNDER_EACH_MANAGER(AdminPages);

TEST_P(AdminPages, CountsAreExact) {
  start();
  const StagePtr picky = stage("Picky", onEvent([](const EventPtr& event) {
                                 if (valueOf(event) % 10 == 0) throw std::runtime_error("no");
                               }));
  for (int i = 0; i < 50; ++i) picky->getSink()->enqueue(number(i));
  const SinkPtr full = blockedStage("Full", {"queueThreshold=3"})->getSink();
  full->enqueue(number(0));
  gate.awaitArrivals(1);
  for (int i = 0; i < 10; ++i) full->enqueue_lossy(number(i));

  await([&] { return figure("events_handled_total", "Picky") == 45; });
  EXPECT_EQ(figure("events_failed_total", "Picky"), 5);
  EXPECT_EQ(figure("events_accepted_total", "Full"), 4);
  EXPECT_EQ(figure("events_refused_total", "Full"), 7);
  EXPECT_EQ(figure("queue_length", "Full"), 3);
  EXPECT_EQ(figure("concurrency", "Full"), 1);
  EXPECT_EQ(figure("concurrency_limit", "Full"), 1);
  EXPECT_GT(admin->metric("process_resident_memory_bytes"), 1e6);
}

TEST_P(AdminPages, TimesAreAtLeastWhatTheHandlerTook) {
  start();
  const StagePtr slow = stage("Slow", onEvent([](const EventPtr&) { std::this_thread::sleep_for(5ms); }));
  std::vector<EventPtr> events = numbers(10);
  slow->getSink()->enqueue_many(events);
  await([&] { return figure("events_handled_total", "Slow") == 10; });

  EXPECT_GE(figure("busy_seconds_total", "Slow"), 0.05);
  EXPECT_EQ(figure("service_seconds_count", "Slow"), 10);
  EXPECT_EQ(admin->metric(R"(sandstorm_stage_service_seconds_bucket{stage="Slow",le="0.0025"})"), 0);
  EXPECT_EQ(figure("waiting_seconds_count", "Slow"), 10);
  EXPECT_GE(figure("waiting_seconds_sum", "Slow"), 0.005 * 45);
}

TEST_P(AdminPages, EdgesCountEveryEventOfSendersThatTakeTurns) {
  start();
  const SinkPtr join = stage("Join", onEvent([](const EventPtr&) {}))->getSink();
  const SinkPtr left = stage("Left", forwardTo(join))->getSink();
  const SinkPtr right = stage("Right", forwardTo(join))->getSink();
  stage("Alone", forwardTo(join));
  for (int i = 0; i < 90'000; ++i) (i % 3 == 0 ? left : i % 9 == 1 ? join : right)->enqueue(number(i));
  await([&] { return figure("events_handled_total", "Join") == 90'000; });

  EXPECT_EQ(admin->get("/graph.dot").body,
            "digraph sandstorm {\n  rankdir=TB;\n  \"Alone\";\n  \"Left\" -> \"Join\" [label=\"30000\"];\n"
            "  \"Right\" -> \"Join\" [label=\"50000\"];\n}\n");
}

TEST_P(AdminPages, MetricsPassPromtoolWhateverTheNames) {
  start();
  const Strings controllers{"rtController.enable=true",    "rtController.targetResponseTime=50",
                            "rateLimit.rate=1000",         "threadPool.sizeController.enable=true",
                            "batchController.enable=true", "password=hunter2"};
  const StagePtr odd = stage(kHostileName, onEvent([](const EventPtr&) {}), controllers);
  stage("Front", forwardTo(odd->getSink()), controllers)->getSink()->enqueue(number(1));
  for (const int value : {2, 40})
    sandstorm->getManager().getProfiler().add("a \"series\"", [value] { return value; });
  await([&] {
    return admin->metric(R"(sandstorm_profile_value{series="a \"series\""})") == 42 &&
           countsOf(odd).handled == 1;
  });

  EXPECT_EQ(admin->objections(), "");
  EXPECT_EQ(admin->metric(R"(sandstorm_rt_controller_target_seconds{stage="Front"})"), 0.05);
  EXPECT_TRUE(mentions(admin->get("/metrics").body,
                       {"sandstorm_pool_controller_threads{", "sandstorm_batch_controller_size{",
                        "sandstorm_rate_limit_tokens{", "<img src=x id=\\\"hostile\\\">\\\\\\n"}));
  for (const char* page : {"/metrics", "/state.json", "/graph.dot", "/healthz"})
    EXPECT_THAT(admin->get(page).body, Not(HasSubstr("hunter2")));
}

TEST_P(AdminPages, ItOnlyReadsAndOnlyForLocalNames) {
  start();
  for (const char* host : {"localhost:1", "LOCALHOST", "127.0.0.1:8090", "[::1]:80"})
    EXPECT_EQ(admin->get("/healthz", host).status, 200) << host;
  for (const char* host : {"example.com", "localhost.example.com", "127.0.0.1.example.com", "10.0.0.1"})
    EXPECT_EQ(admin->get("/metrics", host).status, 403) << host;
  for (const char* host : {"localhost@example.com", ""})
    EXPECT_EQ(admin->get("/metrics", host).status, 400) << host;
  Peer peer(admin->port);
  peer.send("POST /metrics HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1\r\n\r\nx");
  EXPECT_EQ(peer.readReply().status, 405);
  EXPECT_EQ(admin->get("/../etc/passwd").status, 404);
}

TEST_P(AdminPages, ItAnswersWhileEveryStageIsStuckAndNamesThem) {
  start({"global.watchdog.timeout=100", "global.TPPTM.numCpus=1", "global.TPPTM.maxThreads=2"});
  std::mutex held;
  const auto hog = onEvent([&](const EventPtr&) {
    const std::lock_guard lock(held);
    gate.pass();
  });
  stage("First", hog)->getSink()->enqueue(number(0));
  gate.awaitArrivals(1);
  sandstorm->getManager().getProfiler().add("needs the lock", [&] {
    const std::lock_guard lock(held);
    return 1;
  });
  stage("Second", hog)->getSink()->enqueue(number(0));

  await([&] { return admin->get("/healthz").body == "ok\nstage First is stuck\nstage Second is stuck\n"; });
  EXPECT_GE(figure("stuck_seconds", "First"), 0.1);
  gate.open();
  await([&] { return admin->get("/healthz").body == "ok\n"; });
  sandstorm.reset();
  EXPECT_EQ(occurrences(log.text(), "stage First is stuck"), 1);
  EXPECT_EQ(occurrences(log.text(), "stage First is no longer stuck"), 1);
}

TEST_P(AdminPages, HealthIsBadDuringAStop) {
  start();
  blockedStage("Slow")->getSink()->enqueue(number(0));
  sandstorm->getManager().shutdown(0);
  const HttpReply reply = admin->get("/healthz");
  EXPECT_EQ(reply.status, 503);
  EXPECT_EQ(reply.body, "stopping\n");
}

TEST_P(AdminPages, TakenPortFailsTheStartWithAdvice) {
  start();
  const std::string message = messageOf<std::runtime_error>(
      [&] { Sandstorm(config({"global.admin.port=" + std::to_string(admin->port)})); });
  EXPECT_TRUE(mentions(message, {"Address already in use", "global.admin.port"}));
}

TEST_P(AdminPages, BrowserShowsTheBottleneckAndKeepsNamesAsText) {
#ifdef SANDSTORM_SANITIZED
  GTEST_SKIP() << "the browser is not what the sanitizers check";
#endif
  start({"global.watchdog.timeout=0"});
  const SinkPtr front =
      stage(kHostileName, forwardTo(blockedStage("Slow", {"queueCapacity=5"})->getSink()))->getSink();
  for (int i = 0; i < 5000; ++i) front->enqueue(number(i));
  await([&] {
    return nlohmann::json::parse(admin->get("/state.json").body)["bottlenecks"] == Strings{"Slow"};
  });

  const std::string page = pageInBrowser();
  EXPECT_TRUE(mentions(page, {"Bottleneck: Slow<", "class=\"node alarm\"", "class=\"rate\"",
                              "paused, waits for Slow", "<h3>&lt;img src=x"}));
  EXPECT_THAT(page, Not(HasSubstr("<img")));
  EXPECT_EQ(occurrences(page, "<canvas width="), 8);  // the chart library gives them their size
}

TEST_P(AdminPages, PageShowsAPathsPercentilesAndItsSlowestTrace) {
#ifdef SANDSTORM_SANITIZED
  GTEST_SKIP() << "the browser is not what the sanitizers check";
#endif
  start({"global.trace.sampleRate=1"});
  const StagePtr last = stage("Last", onEvent([](const EventPtr&) { std::this_thread::sleep_for(2ms); }));
  const SinkPtr door = stage(kHostileName, forwardTo(last->getSink()))->getSink();
  for (int i = 0; i < 10; ++i) door->enqueue(number(i));
  await([&] { return countsOf(last).handled == 10; });

  const std::string page = pageInBrowser();
  EXPECT_TRUE(mentions(
      page, {"p50 ", "p90 ", "p99 ", "of 10 sampled", "class=\"stage\" style=\"padding-left: 0em;\">Last<",
             "<i class=\"waiting\" style=\"left: ", "<i class=\"service\""}));
  EXPECT_EQ(occurrences(page, "class=\"span handled\""), 2);
  EXPECT_EQ(occurrences(page, "<button"), 5);
  EXPECT_THAT(page, Not(HasSubstr("<img")));
}

TEST_P(AdminPages, OwnMetricsAreInTheTextAndOnThePageAndStayText) {
  start();
  ManagerIF& manager = sandstorm->getManager();
  CounterMetric(manager, "orders_total", kHostileName).with({{"shop", kHostileName}}).add(3);
  GaugeMetric(manager, "stock", "In stock.", {{"item", "tea"}}).set(-1.5);
  GaugeMetric(manager, "undefined", "Left out.").set(std::nan(""));
  const HistogramMetric sizes(manager, "order_bytes", "Sizes.", {}, {10, 100});
  for (const double size : {10, 11, 1000}) sizes.observe(size);
  const HistogramMetric overflowing(manager, "huge", "Its sum is infinite.", {}, {1});
  for (int i = 0; i < 2; ++i) overflowing.observe(std::numeric_limits<double>::max());

  EXPECT_EQ(admin->objections(), "");
  EXPECT_EQ(admin->metric(R"(stock{item="tea"})"), -1.5);
  EXPECT_EQ(admin->metric(R"(order_bytes_bucket{le="10"})"), 1);
  EXPECT_EQ(admin->metric(R"(order_bytes_bucket{le="100"})"), 2);
  EXPECT_EQ(admin->metric("order_bytes_count"), 3);
  EXPECT_EQ(admin->metric("order_bytes_sum"), 1021);
  EXPECT_EQ(admin->metric("huge_count"), 2);
  EXPECT_EQ(occurrences(admin->get("/metrics").body, "\norders_total"), 1);
#ifndef SANDSTORM_SANITIZED
  const std::string page = pageInBrowser();
  EXPECT_TRUE(
      mentions(page, {"orders_total{shop=\"&lt;img", "</th><td>3</td><td>0/s</td>", "<td>-1.5</td>"}));
  EXPECT_THAT(page, Not(HasSubstr("id=\"hostile\"")));
#endif
}

TEST_P(AdminPages, DownstreamThatHangsShowsAsSaturationAndExpiredEventsAreCounted) {
  start({"global.trace.sampleRate=1"});
  ssTimer timer;
  const SinkPtr reply = stage("Reply", onEvent([](const EventPtr&) {}))->getSink();
  const SinkPtr caller =
      stage("Caller", onEvent([&](EventPtr event) { timer.registerEvent(1h, std::move(event), reply); }),
            {"maxInFlight=3"})
          ->getSink();
  for (int i = 0; i < 10; ++i) caller->enqueue(number(i));
  await([&] { return figure("saturation_ratio", "Caller") > 0.5; });
  EXPECT_EQ(figure("queue_length", "Caller"), 7);
  EXPECT_EQ(figure("in_flight", "Caller"), 3);
  EXPECT_EQ(figure("in_flight_limit", "Caller"), 3);

  {
    const DeadlineScope scope(0ms);
    reply->enqueue(number(0));
  }
  await([&] { return figure("events_expired_total", "Reply") == 1; });
  EXPECT_GT(admin->metric(R"(sandstorm_path_latency_seconds{percentile="90",stage="Reply"})"), 0);
  EXPECT_EQ(admin->objections(), "");
  sandstorm->stop();
}

TEST_P(AdminPages, PausedStageShowsWhomItWaitsForAndIsNoBottleneck) {
  start({"global.watchdog.timeout=0"});
  const SinkPtr middle = stage("Middle", forwardTo(blockedStage("Slow", {"queueCapacity=5"})->getSink()),
                               {"queueThreshold=5000"})
                             ->getSink();
  await([&] {
    while (middle->enqueue_lossy(number(0))) {
    }
    return figure("saturation_ratio", "Middle") > 0.5 && figure("saturation_ratio", "Slow") > 0.5;
  });
  EXPECT_EQ(nlohmann::json::parse(admin->get("/state.json").body)["bottlenecks"], Strings{"Slow"});
  EXPECT_EQ(figure("paused", "Slow"), 0);
  await([&] { return figure("paused", "Middle") == 1; });
  EXPECT_GT(figure("paused_seconds_total", "Middle"), 0);
  EXPECT_EQ(figure("queue_capacity", "Slow"), 5);
  EXPECT_EQ(admin->metric(R"(sandstorm_stage_waits_for{receiver="Slow",stage="Middle"})"), 1);
  EXPECT_EQ(admin->objections(), "");
}

TEST(Bottleneck, IsTheLastSaturatedStageOnAPathAndTheFullestInACycle) {
  const auto stage = [](const std::string& name, const std::string& sender, double saturation, int queue) {
    StageReport report;
    report.name = name;
    report.senders[sender] = 1;
    report.saturation = saturation;
    report.queueLength = queue;
    return report;
  };
  seda::sandstorm::lib::admin::Overview overview;
  std::vector<StageReport>& stages = overview.workers.emplace_back().stages;
  stages = {stage("A", "A", 0.4, 900), stage("B", "A", 0.1, 0)};
  EXPECT_THAT(overview.bottlenecks(), IsEmpty());
  stages = {stage("A", "A", 1, 900), stage("B", "A", 1, 10), stage("C", "B", 0, 0)};
  EXPECT_THAT(overview.bottlenecks(), ElementsAre("B"));
  stages = {stage("A", "B", 1, 5), stage("B", "A", 1, 10)};
  EXPECT_THAT(overview.bottlenecks(), ElementsAre("B"));
  stages = {stage("A", "", 1, 900)};
  stages[0].pausedShare = 0.9;
  EXPECT_THAT(overview.bottlenecks(), IsEmpty());
}

}  // namespace
}  // namespace test
