#include <sandstorm/testing/testing.h>

#include "support/Testing.h"

namespace test {
namespace {

class Groups : public UnderEachManager {
 protected:
  StagePtr stage(const std::string& name, Script script, const Strings& settings = {"exclusionGroup=node"}) {
    return sandstorm.getManager().createStage(name, handler(std::move(script)), settings);
  }

  Sandstorm sandstorm{config({"global.TPPTM.numCpus=4"})};
};
RUN_UNDER_EACH_MANAGER(Groups);

TEST_P(Groups, MembersNeverOverlapInEventsInitOrDestroyAndNoneStarves) {
  Occupancy inside;
  long calls = 0;  // with no lock
  const auto work = [&] {
    inside.enter();
    if (++calls % 16 == 0) std::this_thread::yield();
    inside.leave();
  };
  std::atomic<bool> goesOn = true;
  SinkPtr self;
  stage("Endless", {.init = [&](ConfigDataIF& config) { self = config.getStage()->getSink(); },
                    .event =
                        [&](EventPtr event) {
                          work();
                          if (goesOn) self->enqueue(std::move(event));
                        }});
  self->enqueue(number(0));
  const Script member{
      .init = [&](ConfigDataIF&) { work(); }, .event = [&](const EventPtr&) { work(); }, .destroy = work};
  for (int round = 0; round < 10; ++round) {
    const std::array stages{stage("A", member, {"exclusionGroup=node", "threadPool.initialThreads=4"}),
                            stage("B", member, {"exclusionGroup=node", "threadManager=TPSTM"})};
    for (int i = 0; i < 400; ++i) stages.at(i % 2)->getSink()->enqueue(number(i));
    for (const StagePtr& each : stages) {
      each->destroy();
      EXPECT_EQ(countsOf(each).handled, 200U);
    }
  }
  goesOn = false;
  EXPECT_EQ(sandstorm.stop(), 0);
  EXPECT_EQ(inside.most(), 1);
}

TEST_P(Groups, OtherGroupsRunMeanwhile) {
  Gate gate;
  const Script blocks{.event = [&](const EventPtr&) { gate.pass(); }};
  const std::array stages{stage("A", blocks), stage("B", blocks, {"exclusionGroup=other"})};
  for (const StagePtr& each : stages) each->getSink()->enqueue(number(0));
  gate.awaitArrivals(2);
  gate.open();
  EXPECT_EQ(sandstorm.stop(), 0);
}

TEST_P(Groups, MemberCanMakeAndDestroyAnotherAndNeverWaitsForEverForOne) {
  for (const char* limit : {"queueThreshold=2", "queueCapacity=2"}) {
    const StagePtr receiver = stage("Receiver", {}, {"exclusionGroup=node", limit});
    stage("Sender", {.event =
                         [&](const EventPtr&) {
                           stage("Helper", {})->destroy();
                           for (int i = 0; i < 100; ++i) receiver->getSink()->blocking_enqueue(number(i), -1);
                         }})
        ->getSink()
        ->enqueue(number(0));
    await([&] { return countsOf(receiver).handled == 100; });
  }
  EXPECT_EQ(sandstorm.stop(), 0);
  EXPECT_THAT(log.text(), Not(HasSubstr("has taken no event")));
}

TEST_P(Groups, DestroyNeverWaitsForEverForAMember) {
  const StagePtr receiver = stage("Receiver", {}, {"exclusionGroup=node", "queueThreshold=2"});
  stage("Sender", {.destroy =
                       [&] {
                         for (int i = 0; i < 5; ++i) receiver->getSink()->blocking_enqueue(number(i), -1);
                       }})
      ->destroy();
  await([&] { return countsOf(receiver).handled == 5; });
}

TEST_P(Groups, HandlerThatIsSingleThreadedIsRefusedToAStageOutsideItsGroup) {
  const StagePtr alone = stage("Alone", {.singleThreaded = true}, {});
  const StagePtr member = stage("Member", {});
  const StagePtr shared = stage("Shared", {}, {});
  const auto refusal = [&](const StagePtr& callee, const Strings& settings) {
    return messageOf<ConfigException>([&] {
      stage("Caller", {.init = [&](ConfigDataIF&) { callee->getHandler<EventHandlerIF>(); }}, settings)
          ->destroy();
    });
  };
  EXPECT_TRUE(mentions(refusal(alone, {}), {"stage Caller", "stage Alone", "exclusionGroup"}));
  EXPECT_THAT(refusal(member, {"exclusionGroup=other"}), HasSubstr("stage Member"));
  EXPECT_EQ(refusal(member, {"exclusionGroup=node"}), "(nothing was thrown)");
  EXPECT_EQ(refusal(shared, {}), "(nothing was thrown)");
  EXPECT_EQ(log.text(), "");
  stage("Java", {.init = [&](ConfigDataIF&) { EXPECT_TRUE(alone->getWrapper()->getEventHandler()); }});
  EXPECT_THAT(log.text(), HasSubstr("stage Java asks for the handler of stage Alone"));
}

}  // namespace
}  // namespace test
