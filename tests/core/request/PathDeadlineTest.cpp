// A door that has both a target for its path and a deadline.
#include <sandstorm/core/request/Request.h>

#include <random>

#include "core/coroutine/Coroutines.h"

namespace test {
namespace {

struct DeadlinePath {
  std::string name;
  Strings door;
  Strings work{};
  bool hasBranchThatExpires = false;
  bool hasCallThatExpires = false;
  bool catchesExpiry = false;
};

/// Door -> Work, which serves four requests at once in about 40 ms each. The target is 400 ms.
class PathWithDeadline : public Coroutines, public ::testing::WithParamInterface<DeadlinePath> {
 protected:
  static constexpr int kCapacity = 100;

  /// In a second.
  struct Tally {
    int admitted = 0;
    int inTime = 0;
  };

  PathWithDeadline() : Coroutines({"global.log.level=ERROR"}) {
    Strings door = GetParam().door;
    door.insert(door.end(), {"rtController.enable=true", "rtController.scope=path",
                             "rtController.targetResponseTime=400"});
    Strings work = GetParam().work;
    work.emplace_back("maxInFlight=4");
    const auto pass = [this](EventPtr event) { sink("Work")->enqueue(std::move(event)); };
    harness.add("Door", onEvent(pass), door);
    add("Work", [this](const EventPtr& event) { return serve(valueOf(event)); }, work);
    add("Impatient", [this](EventPtr /*event*/) -> Task<> {
      const DeadlineScope scope(20ms);
      co_await ask(sink("Silent"), question());
    });
    harness.add("Silent", onEvent([this](EventPtr event) { kept.push_back(std::move(event)); }));
  }

  /// Ten times the capacity.
  Tally offerFor(int seconds) {
    tally_ = {};
    for (const int end = now_ + 1000 * seconds; now_ < end; ++now_) {
      tally_.admitted += sink("Door")->enqueue_lossy(number(now_)) ? 1 : 0;
      harness.advance(1ms);
    }
    return {tally_.admitted / seconds, tally_.inTime / seconds};
  }

  void expectCapacityAndNoMore() {
    const Tally tally = offerFor(2);
    EXPECT_GE(tally.inTime, 0.95 * kCapacity);
    EXPECT_LE(tally.admitted, 1.1 * kCapacity);
  }

  bool hangs = false;

 private:
  Task<> serve(int sentAt) {
    if (GetParam().hasBranchThatExpires) {
      const DeadlineScope scope(20ms);
      timer_.registerEvent(30ms, number(0), sink("Silent"));
    }
    if (GetParam().hasCallThatExpires) sink("Impatient")->enqueue(number(0));
    if (hangs && GetParam().catchesExpiry) co_return co_await attempt(ask(sink("Silent"), question()));
    if (hangs) co_await ask(sink("Silent"), question());
    co_await sleepFor(std::chrono::microseconds(std::uniform_int_distribution(35'000, 45'000)(random_)));
    if (now_ - sentAt < 400) ++tally_.inTime;
  }

  int now_ = 0;  ///< In milliseconds.
  Tally tally_;
  ssTimer timer_;
  std::mt19937 random_;
};

INSTANTIATE_TEST_SUITE_P(
    , PathWithDeadline,
    ::testing::Values(
        DeadlinePath{"AboveTheTarget", {"deadline=450"}}, DeadlinePath{"AtTheTarget", {"deadline=400"}},
        DeadlinePath{"BelowTheTarget", {"deadline=300"}}, DeadlinePath{"InALaterStage", {}, {"deadline=450"}},
        DeadlinePath{.name = "AndAShorterOneThatABranchAlwaysMisses",
                     .door = {"deadline=450"},
                     .hasBranchThatExpires = true},
        DeadlinePath{
            .name = "AndAShorterOneThatEndsACoroutine", .door = {"deadline=450"}, .hasCallThatExpires = true},
        DeadlinePath{.name = "ThatTheHandlerCatches", .door = {"deadline=450"}, .catchesExpiry = true}),
    [](const auto& run) { return run.param.name; });

TEST_P(PathWithDeadline, DoorRefusesWhatWouldExpireBeforeAndAfterAHang) {
  offerFor(1);
  expectCapacityAndNoMore();
  hangs = true;
  EXPECT_LT(offerFor(2).admitted, kCapacity / 4);
  hangs = false;
  offerFor(1);
  expectCapacityAndNoMore();
}

TEST_P(PathWithDeadline, DoorFindsItsLimitAfterAStartInAHang) {
  hangs = true;
  offerFor(2);
  hangs = false;
  offerFor(2);
  expectCapacityAndNoMore();
}

TEST(Request, MissReachesEachRequestOfABatchAsFarAsItsDeadlineCounts) {
  const TimePoint now = Clock::now();
  const RequestRef sooner = Request::tighten(nullptr, now, 100ms);
  const RequestRef later = Request::tighten(nullptr, now, 200ms);
  const RequestRef joint = Request::join(std::array{sooner.get(), later.get()});
  Request::tighten(joint, now, 50ms)->noteMiss();
  EXPECT_FALSE(sooner->hasMissed() || later->hasMissed());
  joint->noteMiss();
  EXPECT_TRUE(sooner->hasMissed() && later->hasMissed());
}

}  // namespace
}  // namespace test
