#include <malloc.h>

#include <fstream>

#include "support/Testing.h"

namespace test {
namespace {

long residentMegabytes() {
  long size = 0;
  long pages = 0;
  std::ifstream("/proc/self/statm") >> size >> pages;
  return pages * sysconf(_SC_PAGESIZE) >> 20;
}

class Memory : public ::testing::Test {
 protected:
  void SetUp() override {
#ifdef SANDSTORM_SANITIZED
    GTEST_SKIP() << "a sanitizer has a heap of its own";
#endif
  }
};

TEST_F(Memory, OfABurstIsReturned) {
  struct Job final : QueueElementIF {
    std::array<char, 400> data{};
  };
  Gate gate;
  const Sandstorm sandstorm;
  const SinkPtr sink =
      sandstorm.getManager().createStage("S", onEvent([&](const EventPtr&) { gate.pass(); }))->getSink();
  const long before = residentMegabytes();
  for (int i = 0; i < 400'000; ++i) sink->enqueue(makeEvent<Job>());
  [[maybe_unused]] const std::string pin(1000, 'x');  // at the heap's end
  EXPECT_GT(residentMegabytes(), before + 120);
  gate.open();
  await([&] { return residentMegabytes() < before + 50; });
}

TEST_F(Memory, OfKeysThatHaveGoneIsFreed) {
  Gate gate;
  const Sandstorm sandstorm;
  const StagePtr stage = sandstorm.getManager().createStage(
      "S", onEvent([&](const EventPtr&) { gate.pass(); }), {"threadPool.initialThreads=2"});
  const long before = residentMegabytes();
  for (int i = 0; i < 900'000; ++i) stage->getSink()->enqueue(keyed(i, i));
  EXPECT_GT(residentMegabytes(), before + 150);
  gate.open();
  await([&] { return residentMegabytes() < before + 50; });  // the table alone had over 60
}

TEST_F(Memory, OfDestroyedStagesIsFreedWithAProfileToo) {
  const TempDir dir;
  const Sandstorm sandstorm(SandstormConfig(
      Strings{"global.profile.enable=true", "global.profile.filename=" + dir.path("profile")}));
  const auto heapAfter = [&](int stages) {
    for (int i = 0; i < stages; ++i)
      sandstorm.getManager().createStage("S" + std::to_string(i), handler({}))->destroy();
    return static_cast<long>(mallinfo2().uordblks);
  };
  const long before = heapAfter(1000);
  EXPECT_LT(heapAfter(5000) - before, 5000 * 100);
}

}  // namespace
}  // namespace test
