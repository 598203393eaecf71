#include <deque>
#include <random>

#include "support/Testing.h"

namespace test {
namespace {

/// A queue and a model of it, given the same random operations.
class ModelledQueue {
 public:
  ModelledQueue(std::shared_ptr<QueueIF> queue, int threshold, unsigned seed)
      : queue_(std::move(queue)), threshold_(threshold), random_(seed) {}

  void step() {
    const int count = static_cast<int>(random_() % 5);
    switch (random_() % 6) {
      case 0:
        ASSERT_EQ(queue_->enqueue_lossy(number(next_)), fits(1));
        if (fits(1)) model_.push_back(next_++);
        break;
      case 1:
      case 2:
        offer(count);
        break;
      case 3:
        settleKey();
        break;
      case 4:
        ASSERT_EQ(valuesOf(queue_->dequeue(count)), takeFromModel(count));
        break;
      default:
        if (const EventPtr event = queue_->dequeue()) {
          ASSERT_EQ(std::vector{valueOf(event)}, takeFromModel(1));
        } else {
          ASSERT_THAT(model_, IsEmpty());
        }
    }
    ASSERT_EQ(queue_->size(), size());
  }

 private:
  [[nodiscard]] int size() const {
    std::size_t total = model_.size();
    for (const auto& key : keys_) total += key.second.size();
    return static_cast<int>(total);
  }
  [[nodiscard]] bool fits(int count) const { return threshold_ < 0 || size() + count <= threshold_; }

  void offer(int count) {
    std::vector<EventPtr> events(static_cast<std::size_t>(count));
    for (EventPtr& event : events) event = number(next_++);
    const std::vector<int> values = valuesOf(events);
    const bool expected = fits(count);
    try {
      if (random_() % 2 == 0) {
        queue_->enqueue_many(events);
        model_.insert(model_.end(), values.begin(), values.end());
      } else {
        keys_.emplace_back(queue_->enqueue_prepare(events), values);
      }
      ASSERT_TRUE(expected);
    } catch (const SinkFullException&) {
      ASSERT_FALSE(expected);
      ASSERT_EQ(valuesOf(events), values);
    }
  }

  void settleKey() {
    if (keys_.empty()) return;
    std::swap(keys_[random_() % keys_.size()], keys_.back());
    if (random_() % 3 != 0) {
      queue_->enqueue_commit(std::move(keys_.back().first));
      model_.insert(model_.end(), keys_.back().second.begin(), keys_.back().second.end());
    }
    keys_.pop_back();
  }

  std::vector<int> takeFromModel(int count) {
    const auto end = model_.begin() + std::min<std::ptrdiff_t>(count, std::ssize(model_));
    std::vector<int> taken(model_.begin(), end);
    model_.erase(model_.begin(), end);
    return taken;
  }

  std::shared_ptr<QueueIF> queue_;
  int threshold_;
  std::mt19937 random_;
  std::deque<int> model_;
  std::vector<std::pair<EnqueueKey, std::vector<int>>> keys_;
  int next_ = 0;
};

TEST(QueueProperty, AgreesWithASimpleModel) {
  const Sandstorm sandstorm(SandstormConfig(Strings{"global.log.level=OFF"}));
  for (unsigned seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const int threshold = static_cast<int>(seed / 2) - 1;
    std::shared_ptr<QueueIF> queue = std::make_shared<FiniteQueue>();
    if (seed % 2 == 0) {
      queue->setEnqueuePredicate(std::make_shared<QueueThresholdPredicate>(queue, threshold));
    } else {
      const auto stage = sandstorm.getManager()
                             .createStage("s", handler({}), {"queueThreshold=" + std::to_string(threshold)})
                             ->getWrapper();
      stage->getThreadManager()->deregisterStage(stage);
      queue = std::dynamic_pointer_cast<QueueIF>(stage->getSource());
    }
    ModelledQueue modelled(queue, threshold, seed);
    for (int i = 0; i < 500; ++i) ASSERT_NO_FATAL_FAILURE(modelled.step());
  }
}

TEST(FiniteQueue, ManySendersKeepTheirOrderAndTheThreshold) {
  constexpr int kSenders = 8;
  constexpr int kEach = 1000;
  const auto queue = std::make_shared<FiniteQueue>();
  queue->setEnqueuePredicate(std::make_shared<QueueThresholdPredicate>(queue, 16));
  std::vector<std::jthread> senders(kSenders);
  for (int id = 0; id < kSenders; ++id) {
    senders[id] = std::jthread([&, id] {
      for (int i = 0; i < kEach; ++i) queue->blocking_enqueue(number(i * kSenders + id), kPatienceMillis);
    });
  }
  std::array<int, kSenders> next{};
  for (int received = 0; received < kSenders * kEach;) {
    const std::vector<int> values = valuesOf(queue->blocking_dequeue_all(kPatienceMillis));
    ASSERT_TRUE(!values.empty() && values.size() <= 16) << values.size();
    for (const int value : values) EXPECT_EQ(value / kSenders, next.at(value % kSenders)++);
    received += static_cast<int>(values.size());
  }
}

TEST(FiniteQueue, ClosingKeepsWhatIsQueuedAndEndsWaits) {
  FiniteQueue queue("results");
  queue.enqueue(number(1));
  queue.close();
  EXPECT_EQ(messageOf<SinkClosedException>([&] { queue.enqueue(number(2)); }), "queue results is closed");
  EXPECT_EQ(valueOf(queue.blocking_dequeue(-1)), 1);
  EXPECT_EQ(queue.blocking_dequeue(-1), nullptr);
}

TEST(FiniteQueue, KeyMayOutliveIt) {
  auto events = numbers(1);
  const std::weak_ptr<QueueElementIF> watched = events[0];
  EnqueueKey key = FiniteQueue().enqueue_prepare(events);
  EXPECT_FALSE(watched.expired());
  key = {};
  EXPECT_TRUE(watched.expired());
}

TEST(Predicates, TokenBucketSpendsNothingOnARefusedBatch) {
  const auto queue = std::make_shared<FiniteQueue>();
  const auto limiter = std::make_shared<RateLimitingPredicate>(queue, 0, 3);
  queue->setEnqueuePredicate(limiter);
  auto events = numbers(4);
  EXPECT_THROW(queue->enqueue_many(events), SinkFullException);
  EXPECT_EQ(limiter->getBucketSize(), 3);
  queue->enqueue_many(EventBatch(events).first(3));
  EXPECT_FALSE(queue->enqueue_lossy(number(0)));
  limiter->setTargetRate(500);
  EXPECT_TRUE(queue->blocking_enqueue(number(0), kPatienceMillis));
}

TEST(Predicates, EachClassHasItsOwnBucket) {
  MulticlassRateLimitingPredicate limiter(nullptr, 2, 0, 1);
  EXPECT_TRUE(limiter.accept(Classed(-1)));
  EXPECT_FALSE(limiter.accept(Number(0)));
  EXPECT_FALSE(limiter.accept(Classed(99))) << "a class out of range counts as the lowest";
  EXPECT_TRUE(limiter.accept(Classed(1)));
  EXPECT_FALSE(limiter.accept(Classed(1)));
  limiter.setTargetRate(1, -1);
  EXPECT_TRUE(limiter.accept(Classed(1)));
  EXPECT_THROW(limiter.setDepth(2, 1), std::out_of_range);
}

TEST(SimpleSink, BuildsTheRestOnEnqueue) {
  struct TwoOnly : SimpleSink {
    void enqueue(EventPtr&& event) override {
      if (kept.size() == 2) throw SinkFullException();
      kept.push_back(std::move(event));
    }
    std::vector<EventPtr> kept;
  } sink;
  auto events = numbers(3);
  EXPECT_THROW(sink.enqueue_many(events), SinkFullException);
  EXPECT_EQ(valuesOf(sink.kept), upTo(2));
  EXPECT_FALSE(sink.enqueue_lossy(events[2]));
  EXPECT_FALSE(sink.blocking_enqueue(events[2], 2));
  EXPECT_THROW(static_cast<void>(sink.enqueue_prepare(events)), std::invalid_argument);
}

TEST(BufferElement, MayBeEmptyOrAWindow) {
  EXPECT_EQ(BufferElement(0).asText(), "");
  EXPECT_EQ(BufferElement("").getSize(), 0U);
  const BufferElement whole("hello world");
  const BufferElement part(whole, 6, 5);
  whole.getBytes()[6] = 'W';
  EXPECT_EQ(part.asText(), "World");
  EXPECT_EQ(part.getBytes().size(), 11U);
  EXPECT_THROW(BufferElement(whole, 7, 5), std::invalid_argument);
  EXPECT_THROW(BufferElement(BufferElement::Bytes(2), 1, SIZE_MAX), std::invalid_argument);
}

}  // namespace
}  // namespace test
