#include <sandstorm/core/queue/Carrier.h>
#include <sandstorm/testing/testing.h>

#include "support/Testing.h"

namespace test {
namespace {

using seda::sandstorm::testing::Harness;

struct Tick final : QueueElementIF {};

struct Retry final : QueueElementIF {
  Retry(EventPtr given, int tried) : request(std::move(given)), attempts(tried) {}
  EventPtr request;
  int attempts;
};

/// One stage with a timer, on the fake clock, so that how long a stop takes is exact.
class TimersInAStop : public ::testing::Test {
 protected:
  void start(std::function<void(EventPtr)> action, const std::function<void()>& init = nullptr) {
    harness.add("Stage", handler({.init =
                                      [this, init](ConfigDataIF& config) {
                                        self = config.getStage()->getSink();
                                        if (init) init();
                                      },
                                  .event = std::move(action)}));
    harness.start();
  }

  /// Expects status 0, and returns how long it took.
  std::chrono::nanoseconds stop() {
    const auto begun = ssTimer::now();
    EXPECT_EQ(harness.stop(), 0) << harness.log();
    return ssTimer::now() - begun;
  }

  ssTimer timer;
  SinkPtr self;
  int count = 0;
  Harness harness;
};

TEST_F(TimersInAStop, AcceptedEventFinishesThroughManyRounds) {
  start([this](EventPtr event) {
    if (++count < 30) timer.registerEvent(5, std::move(event), self);
  });
  self->enqueue(number(0));
  stop();
  EXPECT_EQ(count, 30);
}

TEST_F(TimersInAStop, SoDoesOneThatNeedsMostOfTheTimeAllowed) {
  start([this](EventPtr event) {
    if (++count < 40) timer.registerEvent(100, std::move(event), self);
  });
  self->enqueue(number(0));
  EXPECT_GT(stop(), 3s);
  EXPECT_EQ(count, 40);
}

TEST_F(TimersInAStop, SoDoesOneThatIsWrappedAnewEachTime) {
  start([this](const EventPtr& event) {
    auto* retry = event_cast<Retry>(event);
    count = retry != nullptr ? retry->attempts + 1 : 0;
    if (count < 6)
      timer.registerEvent(20, makeEvent<Retry>(retry != nullptr ? retry->request : event, count), self);
  });
  self->enqueue(number(0));
  stop();
  EXPECT_EQ(count, 6);
}

TEST_F(TimersInAStop, SoDoesANewEventThatIsTriedAgainAfterEachRefusal) {
  const auto out = std::make_shared<FiniteQueue>();
  const auto room = std::make_shared<QueueThresholdPredicate>(out, 0);
  out->setEnqueuePredicate(room);
  start([&](const EventPtr&) {
    if (++count == 20) room->setThreshold(1);
    if (!out->enqueue_lossy(number(7))) timer.registerEvent(5, makeEvent<Tick>(), self);
  });
  self->enqueue(number(0));
  stop();
  EXPECT_THAT(valuesOf(out->dequeue_all()), ElementsAre(7));
}

TEST_F(TimersInAStop, SoDoesOneShortDelay) {
  const auto out = std::make_shared<FiniteQueue>();
  start([&](const EventPtr& event) { timer.registerEvent(50, number(valueOf(event) + 1), out); });
  self->enqueue(number(1));
  stop();
  EXPECT_THAT(valuesOf(out->dequeue_all()), ElementsAre(2));
}

TEST_F(TimersInAStop, HeartbeatDelaysNothingEvenIfItsEventIsAlsoSentOn) {
  harness.standIn("Next");
  start(
      [this](EventPtr event) {
        harness.send("Next", event);
        timer.registerEvent(100, std::move(event), self);
      },
      [this] { timer.registerEvent(100, makeEvent<Tick>(), self); });
  harness.advance(250ms);
  EXPECT_LT(stop(), 10ms);
  EXPECT_EQ(harness.log(), "");
}

TEST_F(TimersInAStop, NorDoesOneThatARequestHasStarted) {
  start([this](const EventPtr&) { timer.registerEvent(100, makeEvent<Tick>(), self); });
  self->enqueue(number(0));
  harness.advance(150ms);
  EXPECT_LT(stop(), 10ms);
  EXPECT_THAT(harness.log(),
              HasSubstr("INFO Stage: stage Stage dropped 1 timer event"));  // it might be a retry
}

TEST_F(TimersInAStop, NorDoesOneThatTheStageHasSentItselfFirst) {
  start([this](EventPtr event) { timer.registerEvent(100, std::move(event), self); },
        [this] { self->enqueue(makeEvent<Tick>()); });
  harness.advance(150ms);
  EXPECT_LT(stop(), 10ms);
}

TEST_F(TimersInAStop, NorDoesAnIdleTimeout) {
  start([this](const EventPtr&) { timer.registerEvent(30s, makeEvent<Tick>(), self); });
  self->enqueue(number(0));
  EXPECT_LT(stop(), 10ms);
  EXPECT_THAT(harness.log(), HasSubstr("INFO Stage: stage Stage dropped 1 timer event"));
}

TEST_F(TimersInAStop, WorkThatIsDueTooLateIsReportedAtOnceWrappedOrNot) {
  start([this](const EventPtr& event) {
    timer.registerEvent(1h, valueOf(event) < 2 ? event : makeEvent<Retry>(event, 0), self);
  });
  for (EventPtr& event : numbers(3)) self->enqueue(std::move(event));
  const auto begun = ssTimer::now();
  EXPECT_EQ(harness.stop(), 1);
  EXPECT_LT(ssTimer::now() - begun, 10ms);
  EXPECT_THAT(harness.log(), HasSubstr("stage Stage discarded 3 timer events"));
}

TEST_F(TimersInAStop, WorkOfAStageThatIsDestroyedIsReported) {
  start([this](EventPtr event) { timer.registerEvent(100, std::move(event), self); });
  self->enqueue(number(0));
  harness.runUntilIdle();
  harness.manager().destroyStage("Stage");
  harness.advance(100ms);
  EXPECT_EQ(harness.stop(), 1);
  EXPECT_THAT(harness.log(), HasSubstr("discarded 1 timer event"));
}

TEST_F(TimersInAStop, LongestDelaysNeverFire) {
  using namespace std::chrono;
  const auto out = std::make_shared<FiniteQueue>();
  const auto setAll = [&](auto... times) { (timer.registerEvent(times, number(0), out), ...); };
  setAll(INT64_MAX, nanoseconds::max(), milliseconds::max(), seconds::max(), hours::max(),
         duration<double>::max(), steady_clock::time_point::max(), system_clock::time_point::max(),
         sys_seconds::max(), time_point<steady_clock, hours>::max());
  harness.advance(24h);
  EXPECT_EQ(out->size(), 0);
  setAll(seconds::min(), sys_seconds::min(), duration<double>(0.5));
  harness.advance(500ms);
  EXPECT_EQ(out->size(), 3);
}

/// Sends on in eights.
class Batcher final : public EventHandlerIF {
 public:
  void init(ConfigDataIF& config) override {
    next_ = config.getManager().getStage(config.requireString("next"))->getSink();
  }

  void handleEvent(EventPtr event) override {
    held_.push_back(std::move(event));
    if (held_.size() == 8) finishWork();
  }

  void finishWork() override {
    next_->enqueue_many(held_);
    held_.clear();
  }

 private:
  SinkPtr next_;
  std::vector<EventPtr> held_;
};

TEST(FinishWork, FlushesBatchersInWhicheverOrderTheyStand) {
  std::array<int, 3> order{0, 1, 2};
  do {
    Harness harness;
    for (const int i : order) harness.add<Batcher>(std::to_string(i), {"next=" + std::to_string(i + 1)});
    auto& out = harness.standIn("3");
    for (EventPtr& event : numbers(13)) harness.send("0", std::move(event));
    EXPECT_EQ(harness.stop(), 0);
    EXPECT_EQ(valuesOf(out.events()), upTo(13));
  } while (std::ranges::next_permutation(order).found);
}

TEST(FinishWork, AlsoComesBeforeDestroyStageAndFailsTheRunIfItThrows) {
  Harness harness;
  auto& out = harness.standIn("Out");
  for (const char* name : {"First", "Second"}) harness.add<Batcher>(name, {"next=Out"});
  for (const char* name : {"First", "Second"}) harness.send(name, number(1));
  harness.manager().destroyStage("First");
  harness.runUntilIdle();
  EXPECT_EQ(out.events().size(), 1U);
  out.setFull();
  EXPECT_THROW(harness.stop(), SinkFullException);
  EXPECT_EQ(harness.stop(), 1);
}

using FinishWorkUnder = UnderEachManager;
RUN_UNDER_EACH_MANAGER(FinishWorkUnder);

TEST_P(FinishWorkUnder, RunsAloneAndOnlyAfterEvents) {
  /// Its first finishWork() makes one more event, which another thread would be free to take.
  struct Flusher final : EventHandlerIF {
    void handleEvent(EventPtr /*event*/) override { calls += 'e'; }
    void finishWork() override {
      if (calls == "e") self->enqueue(number(0));
      std::this_thread::sleep_for(10ms);
      calls += 'f';
    }
    void destroy() override { self = nullptr; }
    SinkPtr self;
    std::string calls;
  };
  const std::array flushers{std::make_shared<Flusher>(), std::make_shared<Flusher>()};
  Sandstorm sandstorm(config({"global.threadPool.initialThreads=3"}));
  for (const auto& flusher : flushers)
    flusher->self = sandstorm.getManager().createStage("s", flusher)->getSink();
  flushers[0]->self->enqueue(number(0));
  EXPECT_EQ(sandstorm.stop(), 0);
  EXPECT_EQ(flushers[0]->calls, "efef");
  EXPECT_EQ(flushers[1]->calls, "");
}

TEST(StopDeadline, BacklogThatKeepsFallingIsFinishedUnlessTheTimeoutIsSet) {
  for (const bool set : {false, true}) {
    Harness harness(SandstormConfig(set ? Strings{"global.shutdownTimeout=10000"} : Strings{}));
    FiniteQueue never;
    harness.add("Slow", onEvent([&](const EventPtr&) { never.blocking_dequeue(3000); }));
    for (EventPtr& event : numbers(10)) harness.send("Slow", std::move(event));
    EXPECT_EQ(harness.stop(), set ? 1 : 0);
    EXPECT_EQ(harness.counts("Slow").handled == 10, !set);
  }
}

TEST(Carrier, EventThatGoesRoundThroughASorterGainsNoLayers) {
  const EventPtr original = number(0);
  EventPtr event = original;
  for (int round = 0; round < 5; ++round) {
    EventContext context;
    context.makeNotes().sampledAt = {};
    event = Carrier::pack(std::move(event), std::move(context));
    EXPECT_NE(Carrier::unpack(event).notes, nullptr);
  }
  EXPECT_FALSE(std::get_deleter<Carrier>(std::get_deleter<Carrier>(event)->event));
}

}  // namespace
}  // namespace test
