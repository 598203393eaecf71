// Replies that give a place back must get past whatever waits for that place.
#include <sandstorm/core/Pauser.h>
#include <sandstorm/lib/aDisk/aDisk.h>

#include <random>

#include "RequestFixture.h"

namespace test {
namespace {

constexpr int kQuestions = 40;
constexpr int kAnswer = -1;
const Strings kSmall{"queueCapacity=4"};
const Strings kTwoPlaces{"maxInFlight=2", "queueCapacity=4"};

/// Questions go from Front to Caller, which has two places, and their answers come back to Front.
class Replies : public Requests {
 protected:
  void TearDown() override { expectCleanStop(); }

  void addFront(const std::string& next, const Strings& settings = kSmall) {
    add("Front", settings, [this, next](EventPtr event) {
      const auto* question = event_cast<Number>(event);
      if (question != nullptr && question->value >= 0) return to(next)(std::move(event));
      ++answered;
      if (onAnswer) onAnswer();
    });
  }

  const Witness& addCaller(const std::function<void(EventPtr)>& ask) {
    return add("Caller", kTwoPlaces, [this, ask](const EventPtr&) {
      EXPECT_LE(++asked - answered, 2);
      EXPECT_LE(sink("Caller")->size(), 5);
      ask(number(kAnswer));
    });
  }

  int asked = 0;
  int answered = 0;
  std::function<void()> onAnswer;
  std::shared_ptr<seda::sandstorm::lib::aDisk::AFile> file;
  Pauser output{"output"};
};

TEST_F(Replies, ReachTheStageThatIsPausedForTheirPlaces) {
  addFront("Caller");
  const Witness& caller = addCaller(after(10ms, "Front"));
  sendNumbers("Front", kQuestions);
  harness.advance(10ms * kQuestions / 2);
  EXPECT_EQ(answered, kQuestions);
  EXPECT_EQ(caller.values(), upTo(kQuestions));
}

TEST_F(Replies, PassThroughAnyChainOfPausedStages) {
  addFront("Middle");
  add("Middle", kSmall, to("Caller"));
  addCaller(after(10ms, "Service"));
  add("Service", {}, [&](const EventPtr& event) { sink("Front")->blocking_enqueue(event, -1); });
  sendNumbers("Front", kQuestions);
  harness.advance(10ms * kQuestions / 2);
  EXPECT_EQ(answered, kQuestions);
}

TEST_F(Replies, ComeFromAFileWhileTheirStageIsAtItsCapacity) {
  const TempDir dir;
  addFront("Caller");
  addCaller([&](const EventPtr&) { file->read(makeEvent<BufferElement>(1), 0); });
  file = seda::sandstorm::lib::aDisk::AFile::create(dir.write("f", "abc"), sink("Front"), false, true);
  sendNumbers("Front", kQuestions);
  harness.runUntil([&] { return answered == kQuestions; });
  EXPECT_THAT(harness.log(), ::testing::Not(HasSubstr("has taken no event")));
}

TEST_F(Replies, WaitWhileTheirStageIsAlsoPausedForSomethingElse) {
  onAnswer = [&] { output.pauseCaller(); };
  addFront("Caller");
  addCaller(after(10ms, "Front"));
  sendNumbers("Front", kQuestions);
  harness.advance(1s);
  EXPECT_LE(answered, 2);
  onAnswer = {};
  output.resumeAll();
  harness.advance(1s);
  EXPECT_EQ(answered, kQuestions);
}

TEST_F(Replies, PassTheThresholdAndThePredicateOfTheirStage) {
  add("Source", {"maxInFlight=1000"}, after(1ms, "Front"));
  addFront("Caller", {"queueThreshold=4"});
  addCaller(after(10ms, "Front"));
  for (const bool hasPredicate : {false, true}) {
    if (hasPredicate)
      sink("Front")->setEnqueuePredicate(std::make_shared<QueueThresholdPredicate>(sink("Front"), 3));
    asked = answered = 0;
    sendNumbers("Source", kQuestions);
    harness.advance(1s);
    EXPECT_EQ(answered, kQuestions);
  }
}

TEST_F(Replies, KeepTheirOrder) {
  std::vector<int> answers;
  add("Front", kSmall, [&](EventPtr event) {
    valueOf(event) < 1000 ? to("Caller")(std::move(event)) : answers.push_back(valueOf(event) - 1000);
  });
  add("Caller", {"maxInFlight=8", "queueCapacity=4"},
      [&](const EventPtr& event) { after(1ms, "Front")(number(1000 + valueOf(event))); });
  for (int i = 0; i < 200; ++i) {
    harness.send("Front", number(i));
    if (i % 20 == 0) harness.advance(1ms);
  }
  harness.advance(1s);
  EXPECT_EQ(answers, upTo(200));
}

TEST_F(Replies, ThatComeFasterThanTheyAreHandledStillPauseTheirSender) {
  constexpr int kChunks = 20;
  constexpr int kEach = 1000;
  int most = 0;
  onAnswer = [&] { most = std::max(most, sink("Front")->size()); };
  addFront("Caller");
  add("Caller", {"maxInFlight=1", "queueCapacity=1"}, [&](const EventPtr& event) {
    for (int i = 0; valueOf(event) == 0 && i < kChunks; ++i) after(1ms, "Service")(event);
  });
  add("Service", {}, [&](const EventPtr&) {
    for (int i = 0; i < kEach; ++i) to("Front")(number(kAnswer));
  });
  sendNumbers("Front", 10);
  harness.advance(1ms);
  EXPECT_EQ(answered, kChunks * kEach);
  EXPECT_LE(most, 2048 + kEach + 10);
}

TEST_F(Replies, DoNotFloodAnotherStageThatHasALimit) {
  constexpr int kChunks = 300;
  struct Chunk final : QueueElementIF {
    Chunk() { setHeldBytes(1 << 20); }
  };
  add("Front", kSmall, [&](EventPtr event) {
    const bool isChunk = event_cast<Chunk>(event) != nullptr;
    to(isChunk ? "Store" : "Caller")(std::move(event));
  });
  add("Caller", {"maxInFlight=1", "queueCapacity=1"}, [&](const EventPtr& event) {
    for (int i = 0; valueOf(event) == 0 && i < kChunks; ++i) after(1ms, "Service")(event);
  });
  add("Service", {}, [&](const EventPtr&) { to("Front")(makeEvent<Chunk>()); });
  const Witness& store = add("Store", {"maxInFlight=1"}, after(1ms, "Last"));
  add("Last");
  sendNumbers("Front", 10);
  for (int millis = 0; millis <= kChunks; ++millis) {
    harness.advance(1ms);
    EXPECT_LT(sink("Store")->size() + sink("Front")->size(), 120);
  }
  EXPECT_EQ(store.handled.size(), kChunks);
}

TEST_F(Replies, PassATimersEventsThatTheStageHasRefused) {
  const Witness& caller = add("Caller", {"maxInFlight=1", "queueThreshold=1"}, [&](const EventPtr& event) {
    if (valueOf(event) >= 0) to("Service")(number(kAnswer));
  });
  add("Service", {}, [&](const EventPtr& event) {
    if (valueOf(event) < 0) return after(10ms, "Caller")(event);
    for (int i = 0; i < 4; ++i) after(1ms, "Caller")(number(i));
  });
  harness.send("Service", number(0));
  harness.advance(50ms);
  EXPECT_THAT(caller.values(), ElementsAre(0, kAnswer, 1, kAnswer, 2, kAnswer, 3, kAnswer));
}

/// Each question goes some way along a chain, and its answer goes back to any stage that it has passed.
TEST(RepliesInRandomChains, NeverStall) {
  struct Trip final : QueueElementIF {
    int stagesLeft = 0;
  };
  for (unsigned seed = 0; seed < 40; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](int bound) { return static_cast<int>(random() % bound); };
    const int length = 2 + below(5);
    int answered = 0;
    ssTimer timer;
    seda::sandstorm::testing::Harness harness;
    const auto send = [&](int stage, const EventPtr& event) {
      const SinkPtr sink = harness.manager().getStage("S" + std::to_string(stage))->getSink();
      below(3) == 0 ? void(timer.registerEvent(100us, event, sink)) : sink->enqueue(event);
    };
    for (int stage = 0; stage < length; ++stage) {
      const auto step = [&, stage](const EventPtr& event) {
        auto* trip = event_cast<Trip>(event);
        if (trip == nullptr) return void(++answered);
        trip->stagesLeft-- > 0 ? send(stage + 1, event) : send(below(stage), number(kAnswer));
      };
      harness.add("S" + std::to_string(stage), onEvent(step),
                  {"queueCapacity=" + std::to_string(1 + below(4)),
                   "maxInFlight=" + std::to_string(below(2) == 0 ? -1 : 1 + below(20))});
    }
    for (int i = 0; i < 100; ++i) {
      const auto trip = makeEvent<Trip>();
      trip->stagesLeft = 1 + below(length - 1);
      harness.send("S0", trip);
    }
    harness.advance(1s);
    EXPECT_EQ(answered, 100) << seed;
    EXPECT_EQ(harness.stop(), 0) << seed;
  }
}

class ReplyStress : public UnderEachManager {};
RUN_UNDER_EACH_MANAGER(ReplyStress);

TEST_P(ReplyStress, AnswersFromStagesAndThreadsNeverStall) {
  constexpr int kAll = 3000;
  struct Answer final : QueueElementIF {
    RequestContext context;
  };
  for (const Strings& settings : kEachPool) {
    Occupancy unanswered;
    std::atomic<int> answered{0};
    FiniteQueue forThread;
    Sandstorm sandstorm(config(settings));
    ManagerIF& manager = sandstorm.getManager();
    std::atomic<SinkIF*> front{nullptr};
    const auto answer = [&](const EventPtr&) {
      front.load()->blocking_enqueue(number(-2), -1);
      front.load()->blocking_enqueue(number(kAnswer), -1);
    };
    const StagePtr service = manager.createStage("Service", onEvent(answer), kSmall);
    const auto ask = [&](const EventPtr& event) {
      unanswered.enter();
      if (valueOf(event) % 2 == 0) return service->getSink()->enqueue(event);
      const auto job = makeEvent<Answer>();
      job->context = RequestContext::current();
      forThread.enqueue(job);
    };
    const StagePtr caller = manager.createStage("Caller", onEvent(ask), kTwoPlaces);
    const StagePtr middle = manager.createStage("Middle", forwardTo(caller->getSink()), kSmall);
    const auto route = [&](const EventPtr& event) {
      if (valueOf(event) >= 0) middle->getSink()->enqueue(event);
      if (valueOf(event) != kAnswer) return;
      unanswered.leave();
      ++answered;
    };
    const StagePtr door =
        manager.createStage("Front", onEvent(route), {"queueCapacity=4", "threadPool.initialThreads=2"});
    front = door->getSink().get();

    std::jthread answerer([&] {
      for (int i = 0; i < kAll / 2; ++i) {
        const EventPtr job = forThread.blocking_dequeue(kPatienceMillis);
        ASSERT_NE(job, nullptr);
        const RequestScope scope(event_cast<Answer>(job)->context);
        answer(job);
      }
    });
    for (int i = 0; i < kAll; ++i) ASSERT_TRUE(front.load()->blocking_enqueue(number(i), kPatienceMillis));
    await([&] { return answered == kAll; });
    answerer.join();
    EXPECT_LE(unanswered.most(), 2);
    EXPECT_EQ(sandstorm.stop(), 0);
    EXPECT_THAT(log.text(), ::testing::Not(HasSubstr("has taken no event")));
  }
}

}  // namespace
}  // namespace test
