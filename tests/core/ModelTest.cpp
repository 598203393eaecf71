// The concurrency models of docs/models.md.
#include <pthread.h>

#include <set>

#include "support/Testing.h"

namespace test {
namespace {

struct Model {
  std::string name;
  Strings settings;
  int mostAtOnce;  ///< For handlers that block, with 12 events offered.
};

const std::vector<Model> kModels = {
    {"iterative", {"defaultThreadManager=TPSTM"}, 1},
    {"threadPerRequest", {"threadPool.allocation=onDemand", "threadPool.maxThreads=-1"}, 12},
    {"threadPerRequestCapped", {"threadPool.allocation=onDemand", "threadPool.maxThreads=3"}, 3},
    {"preallocated", {"defaultThreadManager=TPSTM", "threadPool.initialThreads=4"}, 4},
    {"sharedPool", {"threadPool.initialThreads=4"}, 4},
    {"eventDriven", {"TPPTM.numCpus=1", "TPPTM.maxThreads=1", "threadPool.initialThreads=4"}, 1},
    {"delayed", {"threadPool.allocation=delayed", "threadPool.sizeController.idleTimeThreshold=0"}, 12},
    {"delayedPool", {"threadPool.allocation=delayed", "threadPool.maxThreads=5"}, 5},
};

SandstormConfig configWith(const CapturedLog& log, Strings settings) {
  for (std::string& setting : settings) setting.insert(0, "global.");
  return log.config(settings);
}

void send(const StagePtr& stage, int count) {
  for (int i = 0; i < count; ++i) stage->getSink()->enqueue(number(i));
}

/// Unlike a thread's id, it is never used again.
int threadNumber() {
  static std::atomic<int> next{0};
  thread_local const int own = next++;
  return own;
}

HandlerPtr reportThreadTo(const SinkPtr& out) {
  return onEvent([out](const EventPtr&) { out->enqueue(number(threadNumber())); });
}

std::size_t distinct(const std::vector<int>& values) { return std::set(values.begin(), values.end()).size(); }

/// While it lives, no thread can be started: each would need more stack than there are addresses.
class ThreadFamine {
 public:
  ThreadFamine() {
    pthread_getattr_default_np(&usual_);
    pthread_attr_t huge;
    pthread_attr_init(&huge);
    pthread_attr_setstacksize(&huge, std::size_t{1} << 60);
    pthread_setattr_default_np(&huge);
    pthread_attr_destroy(&huge);
  }
  ThreadFamine(const ThreadFamine&) = delete;
  ThreadFamine& operator=(const ThreadFamine&) = delete;
  ~ThreadFamine() {
    pthread_setattr_default_np(&usual_);
    pthread_attr_destroy(&usual_);
  }

 private:
  pthread_attr_t usual_{};
};

class EachModel : public ::testing::TestWithParam<Model> {
 protected:
  CapturedLog log;
  Gate gate;
  Occupancy occupancy;
  Sandstorm sandstorm{configWith(log, GetParam().settings)};
};

INSTANTIATE_TEST_SUITE_P(, EachModel, ::testing::ValuesIn(kModels),
                         [](const auto& run) { return run.param.name; });

TEST_P(EachModel, RunsAsManyAtOnceAsItPromises) {
  const StagePtr stage = sandstorm.getManager().createStage("s", onEvent([&](const EventPtr&) {
                                                              occupancy.enter();
                                                              gate.pass();
                                                              std::this_thread::sleep_for(3ms);
                                                              occupancy.leave();
                                                            }));
  send(stage, 12);
  gate.awaitArrivals(GetParam().mostAtOnce);
  gate.open();
  EXPECT_EQ(sandstorm.stop(), 0);
  EXPECT_EQ(countsOf(stage).handled, 12U);
  EXPECT_EQ(occupancy.most(), GetParam().mostAtOnce);
}

TEST_P(EachModel, SingleThreadedHandlerRunsAloneAndInOrder) {
  std::vector<int> seen;
  const auto record = [&](const EventPtr& event) {
    occupancy.enter();
    seen.push_back(valueOf(event));
    if (valueOf(event) % 20 == 0) std::this_thread::sleep_for(4ms);
    occupancy.leave();
  };
  send(sandstorm.getManager().createStage("s", handler({.event = record, .singleThreaded = true}),
                                          {"threadPool.sizeController.enable=true"}),
       100);
  EXPECT_EQ(sandstorm.stop(), 0);
  EXPECT_EQ(occupancy.most(), 1);
  EXPECT_EQ(seen, upTo(100));
}

TEST_P(EachModel, LosesNothingWhenDestroyedUnderLoad) {
  for (int round = 0; round < 10; ++round) {
    const StagePtr stage = sandstorm.getManager().createStage("s", handler({}), {"queueThreshold=16"});
    const std::jthread sender([sink = stage->getSink()] {
      while (sink->blocking_enqueue(number(0), -1)) {
      }
    });
    await([&] { return countsOf(stage).handled > 30; });
    stage->destroy();
    await([&] { return countsOf(stage).handled == countsOf(stage).accepted; });
  }
  EXPECT_EQ(sandstorm.stop(), 0);
}

TEST(Models, OnDemandStartsAThreadForEachEvent) {
  const auto out = std::make_shared<FiniteQueue>();
  const Sandstorm sandstorm;
  const StagePtr stage =
      sandstorm.getManager().createStage("s", reportThreadTo(out), {"threadPool.allocation=onDemand"});
  send(stage, 30);
  EXPECT_EQ(distinct(valuesOf(receive(*out, 30))), 30U);
}

TEST(Models, DelayedHandlesQuickEventsOnOneThread) {
  const auto out = std::make_shared<FiniteQueue>();
  const Sandstorm sandstorm;
  send(sandstorm.getManager().createStage(
           "s", reportThreadTo(out), {"threadPool.allocation=delayed", "threadPool.allocationDelay=60000"}),
       500);
  EXPECT_EQ(distinct(valuesOf(receive(*out, 500))), 1U);
}

TEST(Models, DelayedKeepsAddedThreadsOnlyForTheIdleTime) {
  for (const std::string idleTime : {"0", "30", "600000"}) {
    Gate gate;
    const Sandstorm sandstorm;
    const StagePtr stage = sandstorm.getManager().createStage(
        "s", onEvent([&](const EventPtr&) { gate.pass(); }),
        {"threadPool.allocation=delayed", "threadPool.sizeController.idleTimeThreshold=" + idleTime});
    send(stage, 4);
    gate.awaitArrivals(4);
    const int busy = threadCount();
    gate.open();
    await([&] { return countsOf(stage).handled == 4; });
    if (idleTime == "600000") {
      EXPECT_EQ(threadCount(), busy);
    } else {
      await([&] { return threadCount() == busy - 3; });
    }
  }
}

TEST(Models, EventWaitsWhileNoThreadCanBeCreated) {
  for (const std::string allocation : {"onDemand", "delayed"}) {
    const CapturedLog log;
    Gate gate;
    Sandstorm sandstorm(log.config());
    const StagePtr stage = sandstorm.getManager().createStage(
        "starved", onEvent([&](const EventPtr&) { gate.pass(); }), {"threadPool.allocation=" + allocation});
    {
      const ThreadFamine famine;
      send(stage, 3);
      await([&] { return occurrences(log.text(), "starved: cannot start a thread") > 0; });
      EXPECT_GE(stage->getSink()->size(), 2);
    }
    gate.awaitArrivals(3);
    gate.open();
    EXPECT_EQ(sandstorm.stop(), 0);
  }
}

}  // namespace
}  // namespace test
