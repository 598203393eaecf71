#include "support/Testing.h"

namespace test {
namespace {

using Watchdog = UnderEachManager;
RUN_UNDER_EACH_MANAGER(Watchdog);

TEST_P(Watchdog, OneStuckThreadIsFoundAmongBusyOnes) {
  Gate gate;
  Sandstorm sandstorm(config({"global.watchdog.timeout=100"}));
  const auto stickOnZero = onEvent([&](const EventPtr& event) {
    if (valueOf(event) == 0) gate.pass();
  });
  const SinkPtr watched =
      sandstorm.getManager().createStage("Watched", stickOnZero, {"threadPool.initialThreads=3"})->getSink();
  sandstorm.getManager()
      .createStage("Patient", stickOnZero, {"watchdog.timeout=0"})
      ->getSink()
      ->enqueue(number(0));
  watched->enqueue(number(0));
  gate.awaitArrivals(2);
  await([&] {
    watched->enqueue(number(1));
    return mentions(log.text(), {"stage Watched is stuck"});
  });
  gate.open();
  EXPECT_THAT(log.text(), Not(HasSubstr("Patient")));
}

TEST_P(Watchdog, StuckInitAndDestroyAreLogged) {
  const auto untilLogged = [&](const std::string& call) {
    await([&] { return mentions(log.text(), {"stage Slow is stuck: its handler has been in " + call}); });
  };
  SandstormConfig settings = config({"global.watchdog.timeout=50"});
  addScriptedStage(
      settings, "Slow",
      {.init = [&](ConfigDataIF&) { untilLogged("init"); }, .destroy = [&] { untilLogged("destroy"); }});
  Sandstorm sandstorm(settings);
  await([&] { return mentions(log.text(), {"no longer stuck"}); });
  EXPECT_EQ(sandstorm.stop(), 0) << log.text();
}

}  // namespace
}  // namespace test
