#include <sandstorm/lib/admin/Bottlenecks.h>
#include <sandstorm/lib/admin/Json.h>
#include <sandstorm/lib/admin/Warnings.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "support/Network.h"
#include "support/Process.h"
#include "support/Testing.h"

namespace test {
namespace {

namespace admin = seda::sandstorm::lib::admin;
using ::testing::Pair;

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

  nlohmann::json report() { return nlohmann::json::parse(admin->get("/state.json").body)["workers"][0]; }
  nlohmann::json bottlenecks() { return report()["bottlenecks"]; }

  std::map<std::string, int> eventsFromOutside() {
    const nlohmann::json stages = report()["stages"];
    std::map<std::string, int> events;
    for (const nlohmann::json& each : stages) events.emplace(each["name"], each["fromOutside"]);
    return events;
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

TEST_P(AdminPages, BusyTimeGrowsDuringALongCallAndIsNotCountedAgainAtItsEnd) {
  start();
  const auto began = std::chrono::steady_clock::now();
  blockedStage("Slow")->getSink()->enqueue(number(0));
  await([&] { return figure("busy_seconds_total", "Slow") > 0.5; });
  gate.open();
  await([&] { return figure("events_handled_total", "Slow") == 1; });
  const double busy = figure("busy_seconds_total", "Slow");
  EXPECT_GT(busy, 0.5);
  EXPECT_LE(busy, toSeconds(std::chrono::steady_clock::now() - began));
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
  EXPECT_THAT(eventsFromOutside(), ElementsAre(Pair("Alone", 0), Pair("Join", 10'000), Pair("Left", 30'000),
                                               Pair("Right", 50'000)));
}

TEST_P(AdminPages, EventsOfARunningStageNeverSeemToComeFromOutside) {
  start();
  constexpr int kHops = 100'000;
  SinkPtr self;
  const StagePtr loop = stage("Loop", onEvent([&](const EventPtr& event) {
                                if (valueOf(event) < kHops) self->enqueue(number(valueOf(event) + 1));
                              }));
  self = loop->getSink();
  self->enqueue(number(1));
  await([&] {
    EXPECT_EQ(eventsFromOutside().at("Loop"), 1);
    return countsOf(loop).handled == kHops;
  });
}

TEST_P(AdminPages, EventsOfAnotherRuntimeComeFromOutside) {
  start();
  const StagePtr last = stage("Last", onEvent([](const EventPtr&) {}));
  const Sandstorm other(config());
  const SinkPtr first = other.getManager().createStage("First", forwardTo(last->getSink()))->getSink();
  for (int i = 0; i < 3; ++i) first->enqueue(number(i));
  await([&] { return countsOf(last).handled == 3; });

  EXPECT_THAT(eventsFromOutside(), ElementsAre(Pair("Last", 3)));
  EXPECT_THAT(admin->get("/graph.dot").body, Not(HasSubstr("->")));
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

TEST_P(AdminPages, OwnMetricsAreInTheText) {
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
  EXPECT_EQ(bottlenecks(), Strings{"Slow"});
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
  const auto paused = [](StageReport report) {
    report.pausedShare = 0.9;
    return report;
  };
  const auto among = [](std::vector<StageReport> stages) {
    Report report;
    report.stages = std::move(stages);
    return admin::bottlenecksOf(report);
  };
  EXPECT_THAT(among({stage("A", "A", 0.4, 900), stage("B", "A", 0.1, 0)}), IsEmpty());
  EXPECT_THAT(among({stage("A", "A", 1, 900), stage("B", "A", 1, 10), stage("C", "B", 0, 0)}),
              ElementsAre("B"));
  EXPECT_THAT(among({stage("A", "B", 1, 5), stage("B", "A", 1, 10)}), ElementsAre("B"));
  EXPECT_THAT(among({paused(stage("A", "", 1, 900))}), IsEmpty());
  EXPECT_THAT(among({stage("A", "", 1, 5), paused(stage("B", "A", 0, 10))}), ElementsAre("A"));
  EXPECT_THAT(among({paused(stage("A", "B", 1, 900)), stage("B", "A", 1, 10), stage("Apart", "", 1, 1)}),
              ElementsAre("Apart", "B"));
  EXPECT_THAT(among({stage("A", "B", 1, 900), stage("B", "A", 1, 10), stage("After", "B", 1, 1)}),
              ElementsAre("After"));
}

class ServiceWarnings : public ::testing::Test {
 protected:
  using Kind = admin::History::Kind;
  using State = admin::WorkerSlot::State;

  [[nodiscard]] Strings after(std::chrono::seconds span) const {
    Strings texts;
    for (const admin::Warning& warning : admin::warningsOf(overview, RealClock::now() + span))
      texts.push_back(warning.text);
    return texts;
  }

  admin::Overview overview{.phase = "running", .workers = {}, .figures = {}};
};

TEST_F(ServiceWarnings, DeathIsToldOfForAMinuteAndLastingTroubleUntilItEnds) {
  overview.slots = {
      {1, State::Running, 1}, {2, State::Silent, 0}, {3, State::Empty, 2}, {4, State::Finished, 0}};
  overview.history = {{.kind = Kind::Death, .failed = true, .text = "", .worker = 1}};
  EXPECT_THAT(after(0s), ElementsAre("worker 1 has died in the last minute", "worker 2 does not answer",
                                     "worker 3 keeps dying"));
  EXPECT_THAT(after(61s), ElementsAre("worker 2 does not answer", "worker 3 keeps dying"));
  overview.phase = "stopping";
  EXPECT_THAT(after(0s), IsEmpty());
}

TEST_F(ServiceWarnings, FailedReloadLastsUntilOneSucceedsButARefusedChangeIsOnlyListed) {
  overview.history = {{.kind = Kind::Reload, .failed = true, .text = "a"},
                      {.kind = Kind::Swap, .failed = false, .text = "b"}};
  EXPECT_THAT(after(24h), ElementsAre("the last reload has failed"));
  overview.history.push_back({.kind = Kind::Reload, .failed = false, .text = "c"});
  overview.history.push_back({.kind = Kind::Swap, .failed = true, .text = "d"});
  overview.history.push_back({.kind = Kind::Setting, .failed = true, .text = "e"});
  EXPECT_THAT(after(0s), IsEmpty());

  const nlohmann::json state = nlohmann::json::parse(admin::renderState(overview));
  Strings kinds;
  for (const nlohmann::json& entry : state["history"]) kinds.push_back(entry["kind"]);
  EXPECT_THAT(kinds, ElementsAre("reload", "swap", "reload", "swap", "setting"));
}

}  // namespace
}  // namespace test
