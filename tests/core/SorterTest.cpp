#include <map>

#include "support/Testing.h"

namespace test {
namespace {

using Sorting = UnderEachManager;
RUN_UNDER_EACH_MANAGER(Sorting);

/// Releases the event with the least value, once it holds at least `quorum`.
class ShortestFirst final : public BatchSorterIF {
 public:
  void init(StageWrapperIF& stage, ManagerIF& /*manager*/) override { source_ = stage.getSource().get(); }

  std::shared_ptr<BatchDescrIF> nextBatch(int /*timeoutMillis*/) override {
    if (std::exchange(throwOnce, false)) throw std::runtime_error("sorter trouble");
    for (EventPtr& event : source_->dequeue_all()) held_.emplace(valueOf(event), event);
    if (held_.empty() || held_.size() < quorum) return nullptr;
    return std::make_shared<One>(held_.extract(held_.begin()).mapped(), done);
  }

  std::atomic<std::size_t> quorum{1};
  std::atomic<int> done{0};
  bool throwOnce = false;

 private:
  struct One final : BatchDescrIF {
    One(EventPtr given, std::atomic<int>& counter) : event(std::move(given)), done(counter) {}
    EventBatch getBatch() override { return {&event, 1}; }
    void batchDone() override { ++done; }
    EventPtr event;
    std::atomic<int>& done;
  };

  SourceIF* source_ = nullptr;
  std::multimap<int, EventPtr> held_;
};

TEST_P(Sorting, ShortestJobGoesFirstAlsoUnderAResponseTimeController) {
  const auto out = std::make_shared<FiniteQueue>();
  const auto sorter = std::make_shared<ShortestFirst>();
  const Sandstorm sandstorm(config());
  const StagePtr stage = sandstorm.getManager().createStage(
      "s", forwardTo(out), {"rtController.enable=true", "rtController.targetResponseTime=60000"});
  stage->getWrapper()->setBatchSorter(sorter);
  std::vector<EventPtr> events = {number(7), number(2), number(9), number(1)};
  stage->getSink()->enqueue_many(events);
  EXPECT_THAT(valuesOf(receive(*out, 4)), ElementsAre(1, 2, 7, 9));
  await([&] { return sorter->done == 4 && countsOf(stage).handled == 4; });
  EXPECT_GT(stage->getWrapper()->getStats()->get90thRT(), 0);
}

TEST_P(Sorting, HeldEventsAreAskedForAgainWithNoArrival) {
  const auto out = std::make_shared<FiniteQueue>();
  const auto sorter = std::make_shared<ShortestFirst>();
  sorter->quorum = 2;
  sorter->throwOnce = true;
  const Sandstorm sandstorm(config());
  const StagePtr stage = sandstorm.getManager().createStage("s", forwardTo(out));
  stage->getWrapper()->setBatchSorter(sorter);
  stage->getSink()->enqueue(number(5));
  await([&] { return stage->getSink()->size() == 0; });
  EXPECT_EQ(out->size(), 0);
  sorter->quorum = 1;
  EXPECT_THAT(valuesOf(receive(*out, 1)), ElementsAre(5));
  EXPECT_THAT(log.text(), HasSubstr("sorter trouble"));
}

TEST_P(Sorting, EventsThatASorterNeverReleasesAreReportedAtTheStop) {
  const auto sorter = std::make_shared<ShortestFirst>();
  sorter->quorum = 100;
  Sandstorm sandstorm(config({"global.threadPool.blockTime=10"}));
  const StagePtr stage = sandstorm.getManager().createStage("s", handler({}));
  stage->getWrapper()->setBatchSorter(sorter);
  std::vector<EventPtr> events = numbers(3);
  stage->getSink()->enqueue_many(events);
  EXPECT_EQ(sandstorm.stop(), 1);
  EXPECT_THAT(log.text(), HasSubstr("discarded 3 events"));
}

TEST_P(Sorting, EventsThatASorterDropsDoNotJamTheController) {
  struct Dropper final : BatchSorterIF {
    void init(StageWrapperIF& stage, ManagerIF& /*manager*/) override { source = stage.getSource().get(); }
    std::shared_ptr<BatchDescrIF> nextBatch(int /*timeoutMillis*/) override {
      source->dequeue_all();
      return nullptr;
    }
    SourceIF* source = nullptr;
  };
  const Sandstorm sandstorm(
      config({"global.rtController.enable=true", "global.rtController.targetResponseTime=1"}));
  const StagePtr stage = sandstorm.getManager().createStage("s", handler({}));
  stage->getWrapper()->setBatchSorter(std::make_shared<Dropper>());
  for (const EventPtr& kept : numbers(300))
    ASSERT_TRUE(stage->getSink()->blocking_enqueue(kept, kPatienceMillis));
}

TEST_P(Sorting, HandlerMayRemoveTheSorterDuringItsTurn) {
  const auto out = std::make_shared<FiniteQueue>();
  StagePtr stage;
  Sandstorm sandstorm(config());
  stage = sandstorm.getManager().createStage("s", onEvent([&](EventPtr event) {
                                               stage->getWrapper()->setBatchSorter(nullptr);
                                               out->enqueue(std::move(event));
                                             }));
  const auto sorter = std::make_shared<ShortestFirst>();
  stage->getWrapper()->setBatchSorter(sorter);
  for (int i = 0; i < 3; ++i) {
    stage->getSink()->enqueue(number(i));
    EXPECT_THAT(valuesOf(receive(*out, 1)), ElementsAre(i));
  }
  EXPECT_EQ(sandstorm.stop(), 0);
  EXPECT_EQ(countsOf(stage).handled, 3U);
}

}  // namespace
}  // namespace test
