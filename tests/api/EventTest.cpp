#include <malloc.h>
#include <sandstorm/api/internal/ConfigValues.h>

#include <cstring>
#include <random>

#include "support/Testing.h"

namespace test {
namespace {

struct Diamond final : TimeStampedEvent, ClassQueueElementIF {
  [[nodiscard]] int getRequestClass() const override { return 2; }
};

TEST(EventCast, FindsFinalAndBaseTypesThroughVirtualBases) {
  const auto diamond = makeEvent<Diamond>();
  const EventPtr event = diamond;
  EXPECT_EQ(event_cast<Diamond>(event), diamond.get());
  EXPECT_EQ(event_cast<Diamond>(std::as_const(*event)), diamond.get());
  EXPECT_EQ(event_cast<ClassQueueElementIF>(event)->getRequestClass(), 2);
  EXPECT_EQ(event_cast<Number>(event), nullptr);
  EXPECT_EQ(event_cast<BufferElement>(event), nullptr);
  EXPECT_EQ(event_cast<Diamond>(EventPtr()), nullptr);
  EXPECT_EQ(number(1)->toString(), "test::Number");
}

TEST(MakeEvent, HandlesLargeAndOverAlignedTypes) {
  struct Large : QueueElementIF {
    std::array<char, 4000> bytes{};
  };
  struct alignas(128) Aligned : QueueElementIF {};
  EXPECT_EQ(makeEvent<Large>()->bytes.back(), 0);
  for (int i = 0; i < 8; ++i)
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(makeEvent<Aligned>().get()) % 128, 0U);
}

// Calls the pool itself, which makeEvent bypasses under sanitizers.
TEST(EventPool, BlocksFreedOnOtherThreadsNeverOverlap) {
  struct Block : QueueElementIF {
    Block(std::size_t length, char fill)
        : text(length, fill), memory(seda::sandstorm::api::detail::poolAllocate(length)) {
      std::memcpy(memory, text.data(), length);
    }
    ~Block() override {
      EXPECT_EQ(std::memcmp(memory, text.data(), text.size()), 0);
      seda::sandstorm::api::detail::poolFree(memory, text.size());
    }
    std::string text;
    void* memory;
  };
  FiniteQueue queue;
  for (unsigned round = 0; round < 3; ++round) {
    const std::jthread freer([&] { receive(queue, 20'000); });
    std::mt19937 random(round);
    for (int i = 0; i < 20'000; ++i) {
      queue.enqueue(
          std::make_shared<Block>(i % 8 == 0 ? 1 + random() % 512 : 40, static_cast<char>(random())));
    }
  }
}

TEST(EventPool, BurstThatIsFreedInAnyOrderGoesBackToTheHeap) {
#ifdef SANDSTORM_SANITIZED
  GTEST_SKIP() << "a sanitizer has a heap of its own";
#endif
  std::vector<void*> blocks(500'000);
  const std::size_t before = mallinfo2().uordblks;
  std::jthread([&] {
    for (void*& block : blocks) block = seda::sandstorm::api::detail::poolAllocate(64);
    EXPECT_LT(mallinfo2().uordblks - before, blocks.size() * 66);
    std::ranges::shuffle(blocks, std::mt19937(1));
    for (void* block : blocks) seda::sandstorm::api::detail::poolFree(block, 64);
  }).join();
  EXPECT_LT(mallinfo2().uordblks, before + (2U << 20));
}

TEST(EventHandler, DefaultHandleEventsOutsideAStageFinishesTheBatchThenThrows) {
  std::vector<int> seen;
  auto events = numbers(3);
  const HandlerPtr picky = onEvent([&](const EventPtr& event) {
    seen.push_back(valueOf(event));
    if (seen.size() == 1) throw std::range_error("first");
  });
  EXPECT_THROW(picky->handleEvents(events), std::range_error);
  EXPECT_EQ(seen, upTo(3));
}

TEST(ConfigValues, RefusesWhatIsNotWhollyANumber) {
  for (const char* text : {"", "+", "+-1", "1.0", "1,000", "10x", " 1", "0x10", "2147483648"}) {
    EXPECT_FALSE(values::parseInt(text)) << text;
  }
  for (const char* text : {"", "f", "1,5", "nan", "inf", "Infinity", "1e999", "1.5ff"}) {
    EXPECT_FALSE(values::parseDouble(text)) << text;
  }
  EXPECT_EQ(values::parseInt("-2147483648"), INT32_MIN);
  EXPECT_EQ(values::parseDouble(".5D"), 0.5);
  EXPECT_EQ(values::parseBoolean("nO"), false);
}

}  // namespace
}  // namespace test
