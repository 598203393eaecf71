#include <sandstorm/testing/testing.h>

#include "support/Testing.h"

namespace test {
namespace {

using seda::sandstorm::testing::Harness;

/// Who is paused, and when, step by step. A stage that is taken off its thread manager stands for one that is
/// behind.
class Pausing : public ::testing::Test {
 protected:
  void relay(const std::string& name, const std::string& next, const Strings& settings = {}) {
    harness.add(name, onEvent([this, next](EventPtr event) { harness.send(next, std::move(event)); }),
                settings);
  }
  void end(const std::string& name, const Strings& settings = {}) {
    harness.add(name, onEvent([this](const EventPtr& event) { arrived.push_back(valueOf(event)); }),
                settings);
  }

  std::shared_ptr<StageWrapperIF> wrapper(const std::string& name) {
    return harness.manager().getStage(name)->getWrapper();
  }
  void hold(const std::string& name) { wrapper(name)->getThreadManager()->deregisterStage(wrapper(name)); }
  void letGo(const std::string& name) { wrapper(name)->getThreadManager()->registerStage(wrapper(name)); }
  int sizeOf(const std::string& name) { return wrapper(name)->getSource()->size(); }

  void feed(const std::string& name, int count) {
    for (EventPtr& event : numbers(count)) harness.send(name, std::move(event));
    harness.runUntilIdle();
  }

  std::vector<int> arrived;
  Harness harness;
};

TEST_F(Pausing, SpreadsUpAChainAndLosesNothing) {
  relay("A", "B");
  relay("B", "C", {"queueCapacity=20"});
  end("C", {"queueCapacity=10"});
  hold("C");
  feed("A", 100);
  EXPECT_THAT((std::array{sizeOf("A"), sizeOf("B"), sizeOf("C")}), ElementsAre(68, 21, 11));
  letGo("C");
  harness.runUntilIdle();
  EXPECT_EQ(arrived, upTo(100));
  EXPECT_EQ(harness.counts("C").refused, 0U);
}

TEST_F(Pausing, EndsWhenHalfHasGone) {
  relay("A", "B");
  end("B", {"queueCapacity=10"});
  hold("B");
  feed("A", 100);
  wrapper("B")->getSource()->dequeue(5);
  EXPECT_FALSE(harness.step());
  wrapper("B")->getSource()->dequeue(1);
  EXPECT_TRUE(harness.step());
}

TEST_F(Pausing, IsOnByDefaultUnlessTheStageRefusesOrOptsOut) {
  const std::vector<std::pair<Strings, int>> cases{
      {{}, 2049},
      {{"queueThreshold=5000"}, 3000},
      {{"queueThreshold=5000", "queueCapacity=7"}, 8},
      {{"queueCapacity=-1"}, 3000},
      {{"rtController.enable=true", "rtController.targetResponseTime=1000", "queueCapacity=1"}, 2}};
  harness.start();
  for (int i = 0; const auto& [settings, expected] : cases) {
    const std::string name = std::to_string(i++);
    end("to" + name, settings);
    relay("from" + name, "to" + name);
    hold("to" + name);
    feed("from" + name, 3000);
    EXPECT_EQ(sizeOf("to" + name), expected) << name;
    wrapper("from" + name)->getSource()->dequeue_all();
    letGo("to" + name);
  }
}

TEST_F(Pausing, LargeBuffersCountByTheirBytes) {
  const auto large = [] { return makeEvent<BufferElement>(std::size_t{1} << 20); };
  harness.add("A", onEvent([&](const EventPtr&) { harness.send("B", large()); }));
  harness.add("B", handler({}));
  hold("B");
  feed("A", 50);
  EXPECT_EQ(sizeOf("B"), 17);
  letGo("B");
  harness.runUntilIdle();
  EXPECT_EQ(harness.counts("B").handled, 50U);
}

TEST_F(Pausing, EveryWayToSendPauses) {
  SinkPtr next;
  const std::vector<std::function<void(EventPtr)>> ways{
      [&](EventPtr event) { next->enqueue_lossy(std::move(event)); },
      [&](EventPtr event) { next->blocking_enqueue(std::move(event), -1); },
      [&](const EventPtr& event) { next->enqueue_commit(next->enqueue_prepare(event)); },
      [&](const EventPtr& event) {
        std::array<EventPtr, 3> three{event, event, event};
        next->enqueue_many(three);
      }};
  for (const auto& way : ways) {
    const StagePtr to = harness.manager().createStage("to", handler({}), {"queueCapacity=5"});
    const StagePtr from = harness.manager().createStage("from", onEvent(way));
    next = to->getSink();
    hold(to->getName());
    feed(from->getName(), 20);
    EXPECT_EQ(next->size(), 6);
    letGo(to->getName());
    harness.runUntilIdle();
  }
}

TEST_F(Pausing, NeverClosesACircle) {
  const auto doubler = [this](const std::string& next) {
    return onEvent([this, next](const EventPtr& event) {
      for (int i = 0; i < 2 && valueOf(event) < 10; ++i) harness.send(next, number(valueOf(event) + 1));
    });
  };
  harness.add("A", doubler("B"), {"queueCapacity=2"});
  harness.add("B", doubler("A"), {"queueCapacity=2"});
  harness.add("Self", doubler("Self"), {"queueCapacity=2"});
  feed("A", 1);
  feed("Self", 1);
  EXPECT_EQ(harness.counts("A").handled + harness.counts("B").handled, 2047U);
  EXPECT_EQ(harness.counts("Self").handled, 2047U);
}

TEST_F(Pausing, ReceiverThatKeepsItsOwnBacklogUpStarvesNoSender) {
  relay("A", "Mill");
  harness.add("Mill", onEvent([this](EventPtr event) {
                if (harness.counts("A").handled < 30) harness.send("Mill", std::move(event));
              }),
              {"queueCapacity=4"});
  feed("A", 30);
  EXPECT_EQ(harness.counts("A").handled, 30U);
}

TEST_F(Pausing, SignalReachesAPausedStageInItsTurn) {
  std::optional<std::uint64_t> sentBefore;
  harness.add("A", onEvent([&](EventPtr event) {
                if (event_cast<SignalIF>(event) == nullptr) return harness.send("B", std::move(event));
                sentBefore = harness.counts("B").accepted;
              }));
  end("B", {"queueCapacity=5"});
  hold("B");
  feed("A", 20);
  harness.manager().getStage("A")->getSink()->enqueue_signal(makeEvent<ShutdownSignal>());
  feed("A", 20);
  EXPECT_EQ(sentBefore, 20U);
  EXPECT_EQ(sizeOf("B"), 21);
  letGo("B");
}

TEST_F(Pausing, ReceiverThatTakesNothingGetsOneMoreCapacityAtATime) {
  relay("A", "B");
  relay("B", "C", {"queueCapacity=10"});
  end("C", {"queueCapacity=10"});
  hold("C");
  feed("A", 10'000);
  harness.advance(1900ms);
  EXPECT_EQ(sizeOf("C"), 11);
  harness.advance(200ms);
  EXPECT_EQ(sizeOf("C"), 21);
  EXPECT_TRUE(mentions(harness.log(), {"stage C has taken no event", "stage B waits"}));
  harness.advance(1h);
  EXPECT_LT(sizeOf("C"), 2500);
  EXPECT_THAT(harness.log(), Not(HasSubstr("stage B has taken")));
  letGo("C");
  harness.runUntilIdle();
  EXPECT_EQ(arrived, upTo(10'000));
}

TEST_F(Pausing, EndsWhenTheReceiverIsDestroyed) {
  harness.add("B", handler({}), {"queueCapacity=3"});
  const SinkPtr next = harness.manager().getStage("B")->getSink();
  harness.add("A", onEvent([next](EventPtr event) { next->enqueue_lossy(std::move(event)); }));
  hold("B");
  feed("A", 10);
  harness.manager().destroyStage("B");
  harness.runUntilIdle();
  EXPECT_EQ(harness.counts("A").handled, 10U);
}

TEST_F(Pausing, PauserHoldsItsCallerAndRoomWaitersTakeTurns) {
  Pauser device("the device");
  harness.add("A", onEvent([&](const EventPtr&) { device.pauseCaller(); }), {"queueCapacity=2"});
  const SinkPtr sink = harness.manager().getStage("A")->getSink();
  feed("A", 3);
  EXPECT_EQ(sink->size(), 2);
  EXPECT_TRUE(device.holdsUp(*sink));

  std::vector<int> woken;
  RoomWaiter first(sink, [&] { woken.push_back(1); });
  RoomWaiter second(sink, [&] { woken.push_back(2); });
  EXPECT_FALSE(first.hasRoom());
  EXPECT_EQ(first.awaitRoom(), std::nullopt);
  second.awaitRoom();
  device.resumeAll();
  harness.runUntilIdle();
  EXPECT_THAT(woken, ElementsAre(1));  // there is room for one
  first.leave();
  EXPECT_THAT(woken, ElementsAre(1, 2));
  device.resumeAll();
  harness.runUntilIdle();
  device.resumeAll();
}

TEST_F(Pausing, RefusalThatEscapesAHandlerSaysWhatToSetAndFailsTheRun) {
  relay("A", "B");
  end("B", {"queueThreshold=0"});
  EXPECT_THROW(feed("A", 1), SinkFullException);
  EXPECT_EQ(harness.stop(), 1);
  EXPECT_TRUE(mentions(harness.log(), {"ERROR A:", "stage B is full", "queueCapacity"}));
}

TEST_F(Pausing, DefaultCapacityOfASlowStageIsASecondsWorkUntilTheOverloadIsLongPast) {
  relay("A", "B");
  end("B");
  hold("B");
  feed("A", 4000);
  for (int i = 0; i < 3000; ++i) {
    harness.advance(10ms);
    wrapper("B")->getSource()->dequeue();
  }
  EXPECT_THAT(sizeOf("B"), ::testing::AllOf(::testing::Ge(49), ::testing::Le(102)));
  wrapper("A")->getSource()->dequeue_all();
  wrapper("B")->getSource()->dequeue_all();
  harness.advance(2min);
  feed("A", 2000);
  EXPECT_EQ(sizeOf("B"), 2000);
  letGo("B");
}

TEST_F(Pausing, DefaultCapacityKeepsTheBatchesOfASlowStageLarge) {
  relay("A", "B");
  harness.add("B", handler({.batch = [](EventBatch) {}}));
  hold("B");
  feed("A", 20'000);
  for (int i = 0; i < 10; ++i) {
    harness.advance(1500ms);
    EXPECT_EQ(wrapper("B")->getSource()->dequeue(1024).size(), 1024U);
  }
  letGo("B");
}

TEST_F(Pausing, VerySlowReceiverStaysBoundedUnderBurstsToo) {
  relay("A", "B");
  end("B", {"queueCapacity=10"});
  hold("B");
  for (int i = 0; i < 200; ++i) {
    if (i % 10 == 0) feed("A", 15);
    harness.advance(4s);
    wrapper("B")->getSource()->dequeue();
  }
  EXPECT_LT(sizeOf("B"), 80);
  letGo("B");
}

TEST_F(Pausing, CrowdOfSendersFinishesInBoundedRoom) {
  int longest = 0;
  harness.add("End", onEvent([&](const EventPtr&) { longest = std::max(longest, sizeOf("End")); }),
              {"queueCapacity=50"});
  for (int i = 0; i < 300; ++i) relay("from" + std::to_string(i), "End");
  hold("End");
  for (int i = 0; i < 300; ++i) feed("from" + std::to_string(i), 20);
  letGo("End");
  harness.runUntilIdle();
  EXPECT_EQ(harness.counts("End").handled, 6000U);
  EXPECT_LE(longest, 350);
}

TEST_F(Pausing, EndsForGoodWhenTheSenderIsDestroyed) {
  relay("A", "B");
  end("B", {"queueCapacity=3"});
  hold("B");
  feed("A", 100);
  harness.manager().destroyStage("A");
  harness.runUntilIdle();
  EXPECT_EQ(sizeOf("B"), 100);
  letGo("B");
  EXPECT_EQ(harness.stop(), 0);
}

TEST_F(Pausing, StalledReceiverLetsItsSenderThroughHoweverLongItsBacklog) {
  relay("A", "B");
  end("B", {"queueCapacity=10"});
  hold("B");
  feed("B", 5000);
  feed("A", 5);
  EXPECT_EQ(sizeOf("A"), 4);
  harness.advance(2100ms);
  EXPECT_EQ(sizeOf("A"), 0);
  letGo("B");
}

TEST_F(Pausing, ReceiverThatIsOnlyVerySlowStaysBounded) {
  relay("A", "B");
  end("B", {"queueCapacity=10"});
  hold("B");
  feed("A", 5000);
  for (int i = 0; i < 200; ++i) {
    harness.advance(4s);
    wrapper("B")->getSource()->dequeue();
  }
  EXPECT_LT(sizeOf("B"), 100);
  letGo("B");
}

TEST_F(Pausing, SourceWithALowLimitHoldsUpNoOtherSource) {
  end("A", {"queueCapacity=10"});
  hold("A");
  feed("A", 10);
  const SinkPtr sink = harness.manager().getStage("A")->getSink();
  RoomWaiter modest(sink, [] {});
  RoomWaiter other(sink, [] {});
  modest.awaitRoom(1);
  other.awaitRoom();
  feed("A", 3);
  wrapper("A")->getSource()->dequeue(10);
  EXPECT_FALSE(modest.isDue());
  EXPECT_TRUE(other.isDue());
  other.leave();
  wrapper("A")->getSource()->dequeue_all();
  EXPECT_TRUE(modest.isDue());
  letGo("A");
}

TEST_F(Pausing, PauserSeesACircleThroughAnotherThatWaitsForRoom) {
  Pauser first("first");
  Pauser second("second");
  harness.add("A", onEvent([&](const EventPtr&) { first.pauseCaller(); }));
  harness.add("B", onEvent([&](const EventPtr&) { second.pauseCaller(); }));
  feed("A", 1);
  feed("B", 1);
  const SinkPtr a = harness.manager().getStage("A")->getSink();
  const SinkPtr b = harness.manager().getStage("B")->getSink();
  second.setWaitingFor(*a, true);
  EXPECT_TRUE(first.holdsUp(*b));
  second.setWaitingFor(*a, false);
  EXPECT_FALSE(first.holdsUp(*b));
}

}  // namespace
}  // namespace test
