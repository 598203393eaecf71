#include <nlohmann/json.hpp>

#include "HttpFixture.h"

namespace test {
namespace {

/// The fixture's server is the collector.
class Otlp : public HttpFixture {
 protected:
  void SetUp() override {
    start();
    traced.emplace(
        tracedLog.config({"global.trace.sampleRate=1", "global.trace.serviceName=shop", kAnyAdminPort,
                          "global.trace.otlpUrl=http://me:hunter2@127.0.0.1:" + std::to_string(port)}));
    last = traced->getManager().createStage("La\"st\xff", onEvent([](const EventPtr& event) {
                                              if (event_cast<Classed>(event) != nullptr)
                                                throw std::runtime_error("no");
                                            }));
    door = traced->getManager().createStage("Door", forwardTo(last->getSink()))->getSink();
  }

  static void reply(const std::shared_ptr<httpRequest>& request, int status, std::string_view body = "{}") {
    answer(request, makeEvent<httpResponse>(status, "application/json", body));
  }

  double spans(const std::string& which) {
    return AdminClient(tracedLog.text()).metric("sandstorm_trace_spans_" + which + "_total");
  }

  CapturedLog tracedLog;
  std::optional<Sandstorm> traced;
  StagePtr last;
  SinkPtr door;
};

TEST_F(Otlp, ExportFitsThePublishedSchema) {
  {
    const RequestScope scope(RequestContext(
        {.traceParent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", .traceState = "a=1"}));
    door->enqueue(makeEvent<Classed>(2));
  }
  const auto request = take();
  reply(request, 200);
  EXPECT_EQ(request->getMethod(), "POST");
  EXPECT_EQ(request->getURL(), "/v1/traces");
  EXPECT_EQ(request->getHeader("Content-Type"), "application/json");
  EXPECT_EQ(request->getHeader("Authorization"), "Basic bWU6aHVudGVyMg==");
  const auto resource = nlohmann::json::parse(request->getBody())["resourceSpans"][0];
  EXPECT_EQ(resource["resource"]["attributes"][0]["value"]["stringValue"], "shop");
  const auto& all = resource["scopeSpans"][0]["spans"];
  ASSERT_EQ(all.size(), 3U);
  EXPECT_EQ(all[0]["traceId"], "0af7651916cd43dd8448eb211c80319c");
  EXPECT_EQ(all[0]["parentSpanId"], all[2]["spanId"]);
  EXPECT_EQ(all[1]["parentSpanId"], all[0]["spanId"]);
  EXPECT_EQ(all[2]["parentSpanId"], "b7ad6b7169203331");
  EXPECT_NEAR(std::stod(all[2]["startTimeUnixNano"].get<std::string>()) / 1e9,
              static_cast<double>(time(nullptr)), 600);

  const std::string python = sourcePath("build/tools/otlp/bin/python");
  if (!std::filesystem::exists(python) && std::getenv("CI") == nullptr)
    GTEST_SKIP() << "tools/test fetches the schema, if micromamba is installed";
  const TempDir dir;
  const std::string check = python + " " + sourcePath("tests/lib/check_otlp.py") + " ";
  EXPECT_EQ(shell(check + dir.write("good", request->getBody())), "Door|\nLa\"st|failed\npath Door|failed\n");
  EXPECT_ANY_THROW(shell(check + dir.write("bad", R"({"resourceSpans": [{"spans": []}]})")));
}

TEST_F(Otlp, OnlyWhatTheProtocolAllowsIsRetriedAndTheRestIsCounted) {
  door->enqueue(number(0));
  const auto busy = take();
  reply(busy, 503);
  const auto again = take();
  EXPECT_EQ(again->getBody(), busy->getBody());
  reply(again, 200, R"({"partialSuccess": {"rejectedSpans": "1"}})");
  await([&] { return spans("exported") == 2 && spans("dropped") == 1; });

  door->enqueue(number(0));
  reply(take(), 400);
  await([&] { return spans("dropped") == 4; });
  EXPECT_THAT(tracedLog.text(), HasSubstr("cannot export 3 spans to global.trace.otlpUrl: status 400"));
  EXPECT_THAT(tracedLog.text(), Not(HasSubstr("hunter2")));
}

TEST_F(Otlp, CollectorThatHangsHoldsUpNeitherAStageNorTheStop) {
  door->enqueue(number(0));
  const auto unanswered = take();
  for (int i = 0; i < 8000; ++i) door->enqueue(number(i));
  await([&] { return countsOf(last).handled == 8001; });
  EXPECT_GT(spans("dropped"), 0);
  EXPECT_EQ(traced->stop(), 0);
  EXPECT_THAT(tracedLog.text(), HasSubstr("24003 spans in all were not exported"));
}

TEST_F(Otlp, StopSendsWhatIsLeft) {
  door->enqueue(number(0));
  const std::jthread stopping([&] { traced->stop(); });
  const auto request = take();
  reply(request, 200);
  EXPECT_THAT(request->getBody(), HasSubstr("path Door"));
}

TEST(OtlpUrl, IsCheckedWithoutBeingShown) {
  for (const std::string url : {"localhost:4318", "ftp://me:hunter2@host", "http://"}) {
    const std::string message =
        messageOf<ConfigException>([&] { SandstormConfig(Strings{"global.trace.otlpUrl=" + url}); });
    EXPECT_THAT(message, HasSubstr("otlpUrl must be a URL such as"));
    EXPECT_THAT(message, Not(HasSubstr("hunter2")));
  }
}

}  // namespace
}  // namespace test
