#include <sandstorm/testing/testing.h>

#include "support/Testing.h"

namespace test {
namespace {

using seda::sandstorm::testing::Harness;
using Fate = Receipt::Fate;

class Receipts : public ::testing::Test {
 protected:
  EventPtr tracked(int value) {
    return Receipt::attach(number(value), [this, value](Fate fate) { fates[value] = fate; });
  }

  std::map<int, Fate> fates;
};

TEST_F(Receipts, FateIsKnownWhenTheLastHolderLetsGo) {
  Harness harness;
  auto& keeper = harness.standIn("Keeper");
  harness.add("Front", onEvent([&](const EventPtr& event) {
                harness.send("Keeper", std::dynamic_pointer_cast<Number>(event));
                if (valueOf(event) == 2) throw std::runtime_error("after passing it on");
              }));
  harness.send("Front", tracked(1));
  harness.send("Front", tracked(2));
  EXPECT_THROW(harness.runUntilIdle(), std::runtime_error);
  harness.runUntilIdle();
  EXPECT_THAT(fates, IsEmpty());
  keeper.takeAll();
  EXPECT_EQ(fates, (std::map<int, Fate>{{1, Fate::Handled}, {2, Fate::Failed}}));
}

TEST_F(Receipts, BatchThatThrowsFailsEvenWhatItHasReleased) {
  Harness harness;
  harness.add("Batcher", handler({.batch = [](EventBatch events) {
                events.front().reset();
                throw std::runtime_error("the commit has failed");
              }}));
  for (const int value : {1, 2}) harness.send("Batcher", tracked(value));
  EXPECT_THROW(harness.step(), std::runtime_error);
  EXPECT_EQ(fates, (std::map<int, Fate>{{1, Fate::Failed}, {2, Fate::Failed}}));
}

TEST_F(Receipts, WhatAStopFindsInAQueueOrAHandlerIsDiscarded) {
  Harness harness(SandstormConfig(Strings{"global.shutdownTimeout=0"}));
  harness.add("Hoarder", onEvent([kept = std::vector<EventPtr>()](EventPtr event) mutable {
                kept.push_back(std::move(event));
              }));
  harness.send("Hoarder", tracked(1));
  harness.runUntilIdle();
  harness.send("Hoarder", tracked(2));
  const SinkPtr sink = harness.manager().getStage("Hoarder")->getSink();
  EnqueueKey key = sink->enqueue_prepare(tracked(3));
  harness.stop();
  sink->enqueue_commit(std::move(key));
  EXPECT_EQ(fates, (std::map<int, Fate>{{1, Fate::Discarded}, {2, Fate::Discarded}, {3, Fate::Discarded}}));
}

TEST_F(Receipts, WhatAStopFindsInATimerOrKeepsOutOfAQueueIsDiscarded) {
  Harness harness;
  ssTimer timer;
  SinkPtr self;
  EventPtr kept;
  harness.add("Later", handler({.init = [&](ConfigDataIF& config) { self = config.getStage()->getSink(); },
                                .event =
                                    [&](EventPtr event) {
                                      if (valueOf(event) == 4) kept = event;
                                      if (valueOf(event) < 4) timer.registerEvent(1h, std::move(event), self);
                                    },
                                .destroy = [&] { self->enqueue_lossy(std::exchange(kept, nullptr)); }}));
  harness.send("Later", tracked(1));
  harness.runUntilIdle();
  timer.cancelAll();
  for (const int value : {2, 4}) harness.send("Later", tracked(value));
  harness.runUntilIdle();
  harness.send("Later", tracked(3));
  harness.stop();
  EXPECT_EQ(fates,
            (std::map<int, Fate>{
                {1, Fate::Handled}, {2, Fate::Discarded}, {3, Fate::Discarded}, {4, Fate::Discarded}}));
}

TEST_F(Receipts, EventsKeptFromEarlierCallsFailWithTheCallThatLosesThem) {
  Harness harness;
  harness.add("Collector", onEvent([kept = std::vector<EventPtr>()](EventPtr event) mutable {
                kept.push_back(std::move(event));
                if (kept.size() < 2) return;
                const auto batch = std::exchange(kept, {});
                throw std::runtime_error("the write has failed");
              }));
  for (const int value : {1, 2}) harness.send("Collector", tracked(value));
  EXPECT_THROW(harness.runUntilIdle(), std::runtime_error);
  EXPECT_EQ(fates, (std::map<int, Fate>{{1, Fate::Failed}, {2, Fate::Failed}}));
}

TEST(EventCodecs, NameAndTypeAreTakenOnce) {
  struct One final : QueueElementIF {};
  struct Two final : QueueElementIF {};
  const auto encode = [](const auto&) { return std::string(); };
  const auto decode = [](std::string_view) { return number(0); };
  for (int i = 0; i < 2; ++i) registerCodec<One>("test.One", encode, decode);
  EXPECT_EQ(EventCodec::find("test.One"), EventCodec::find(typeid(One)));
  EXPECT_THROW(registerCodec<One>("test.Other", encode, decode), std::invalid_argument);
  EXPECT_THROW(registerCodec<Two>("test.One", encode, decode), std::invalid_argument);
  EXPECT_THROW(registerCodec<Two>("two\r\nlines", encode, decode), std::invalid_argument);
  EXPECT_EQ(EventCodec::find(typeid(Two)), nullptr);
}

}  // namespace
}  // namespace test
