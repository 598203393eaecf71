#include "Conformance.h"

// The point of many of these is that a refused event has not been moved from.
// NOLINTBEGIN(bugprone-use-after-move)
namespace test {

/// SinkIF and SourceIF, on a stage's queue. The stage is paused, so that what goes in stays there.
class SinkContract : public Conformance {
  CPPUNIT_TEST_SUITE(SinkContract);
  CPPUNIT_TEST(thresholdAdmitsWhileBelow);
  CPPUNIT_TEST(refusedEventsStayWithTheCaller);
  CPPUNIT_TEST(batchesAreAllOrNothing);
  CPPUNIT_TEST(preparedEventsCountButWait);
  CPPUNIT_TEST(droppedKeyAborts);
  CPPUNIT_TEST(unknownKeyThrows);
  CPPUNIT_TEST(commitIsNeverRefused);
  CPPUNIT_TEST(predicateJoinsThreshold);
  CPPUNIT_TEST(predicateExceptionReachesSender);
  CPPUNIT_TEST(nullEventIsBad);
  CPPUNIT_TEST(emptyQueueGivesNothing);
  CPPUNIT_TEST(blockingEnqueueWaitsForRoom);
  CPPUNIT_TEST(closingWakesAndRefuses);
  CPPUNIT_TEST_SUITE_END();

  void makeStage(int threshold) {
    stage_ = manager().createStage("s", forwardTo(out), {"queueThreshold=" + std::to_string(threshold)});
    stage_->getWrapper()->getThreadManager()->deregisterStage(stage_->getWrapper());
    sink_ = stage_->getSink();
    source_ = stage_->getWrapper()->getSource();
  }

  void thresholdAdmitsWhileBelow() {
    for (const int threshold : {0, 1, 3}) {
      makeStage(threshold);
      for (int i = 0; i < threshold; ++i) sink_->enqueue(number(i));
      CPPUNIT_ASSERT_THROW(sink_->enqueue(number(9)), SinkFullException);
      CPPUNIT_ASSERT(!sink_->enqueue_lossy(number(9)));
      CPPUNIT_ASSERT_EQUAL(threshold, sink_->size());
      CPPUNIT_ASSERT_EQUAL(std::uint64_t{2}, countsOf(stage_).refused);
      CPPUNIT_ASSERT(valuesOf(source_->dequeue_all()) == upTo(threshold));
    }
  }

  void refusedEventsStayWithTheCaller() {
    makeStage(0);
    EventPtr event = number(1);
    auto derived = makeEvent<Number>(2);
    CPPUNIT_ASSERT_THROW(sink_->enqueue(std::move(event)), SinkFullException);
    CPPUNIT_ASSERT_THROW(sink_->enqueue(std::move(derived)), SinkFullException);
    CPPUNIT_ASSERT(!sink_->enqueue_lossy(std::move(event)) && !sink_->enqueue_lossy(std::move(derived)));
    CPPUNIT_ASSERT(!sink_->blocking_enqueue(std::move(event), 1) &&
                   !sink_->blocking_enqueue(std::move(derived), 0));
    CPPUNIT_ASSERT(valueOf(event) == 1 && valueOf(derived) == 2);

    out->enqueue(derived);
    CPPUNIT_ASSERT(derived);
    out->enqueue(std::move(derived));
    CPPUNIT_ASSERT(!derived);
  }

  void batchesAreAllOrNothing() {
    for (const bool byPredicate : {false, true}) {
      makeStage(byPredicate ? -1 : 2);
      if (byPredicate) sink_->setEnqueuePredicate(std::make_shared<QueueThresholdPredicate>(sink_, 2));
      auto five = numbers(5);
      CPPUNIT_ASSERT_THROW(sink_->enqueue_many(five), SinkFullException);
      CPPUNIT_ASSERT_THROW(static_cast<void>(sink_->enqueue_prepare(five)), SinkFullException);
      CPPUNIT_ASSERT_EQUAL(0, sink_->size());
      CPPUNIT_ASSERT(valuesOf(five) == upTo(5));
      sink_->enqueue_many(EventBatch(five).first(2));
      CPPUNIT_ASSERT(valuesOf(source_->dequeue(9)) == upTo(2));
    }
  }

  void preparedEventsCountButWait() {
    makeStage(3);
    auto two = numbers(2);
    EnqueueKey key = sink_->enqueue_prepare(two);
    CPPUNIT_ASSERT_EQUAL(2, sink_->size());
    CPPUNIT_ASSERT(!source_->dequeue());
    sink_->enqueue(number(7));
    CPPUNIT_ASSERT(!sink_->enqueue_lossy(number(8)));
    sink_->enqueue_commit(std::move(key));
    CPPUNIT_ASSERT((valuesOf(source_->dequeue_all()) == std::vector{7, 0, 1}));
  }

  void droppedKeyAborts() {
    makeStage(2);
    auto events = numbers(2);
    sink_->enqueue_abort(sink_->enqueue_prepare(events));
    events = numbers(2);
    {
      const EnqueueKey dropped = sink_->enqueue_prepare(events);
    }
    CPPUNIT_ASSERT_EQUAL(0, sink_->size());
    CPPUNIT_ASSERT_EQUAL(std::uint64_t{0}, countsOf(stage_).accepted);
  }

  void unknownKeyThrows() {
    makeStage(-1);
    auto events = numbers(1);
    EnqueueKey key = out->enqueue_prepare(events);
    CPPUNIT_ASSERT_THROW(sink_->enqueue_commit(std::move(key)), std::invalid_argument);
    out->enqueue_commit(std::move(key));
    CPPUNIT_ASSERT_THROW(out->enqueue_commit(std::move(key)), std::invalid_argument);
    CPPUNIT_ASSERT_THROW(out->enqueue_abort(EnqueueKey()), std::invalid_argument);
    CPPUNIT_ASSERT_EQUAL(1, out->size());
  }

  void commitIsNeverRefused() {
    makeStage(-1);
    auto events = numbers(3);
    EnqueueKey first = sink_->enqueue_prepare(EventBatch(events).first(1));
    EnqueueKey late = sink_->enqueue_prepare(EventBatch(events).last(2));
    sink_->setEnqueuePredicate(std::make_shared<QueueThresholdPredicate>(sink_, 0));
    sink_->enqueue_commit(std::move(first));
    CPPUNIT_ASSERT_EQUAL(0, valueOf(source_->dequeue()));

    stage_->destroy();
    sink_->enqueue_commit(std::move(late));
    CPPUNIT_ASSERT_EQUAL(1, occurrences(log->text(), "stage s discarded 2 events"));
    CPPUNIT_ASSERT_EQUAL(1, sandstorm->stop());
  }

  struct OnlyEven : EnqueuePredicateIF {
    bool accept(const QueueElementIF& event) override {
      const int value = event_cast<Number>(event)->value;
      if (value < 0) throw std::domain_error("negative");
      return value % 2 == 0;
    }
  };

  void predicateJoinsThreshold() {
    makeStage(2);
    const auto predicate = std::make_shared<OnlyEven>();
    sink_->setEnqueuePredicate(predicate);
    CPPUNIT_ASSERT(sink_->getEnqueuePredicate() == predicate);
    for (int i = 0; i < 6; ++i) sink_->enqueue_lossy(number(i));
    CPPUNIT_ASSERT((valuesOf(source_->dequeue_all()) == std::vector{0, 2}));
    sink_->setEnqueuePredicate(nullptr);
    CPPUNIT_ASSERT(sink_->enqueue_lossy(number(1)));
  }

  void predicateExceptionReachesSender() {
    makeStage(-1);
    sink_->setEnqueuePredicate(std::make_shared<OnlyEven>());
    std::vector events{number(2), number(-2)};
    CPPUNIT_ASSERT_THROW(sink_->enqueue_many(events), std::domain_error);
    CPPUNIT_ASSERT_THROW(sink_->enqueue_lossy(number(-2)), std::domain_error);
    CPPUNIT_ASSERT_EQUAL(0, sink_->size());
  }

  void nullEventIsBad() {
    makeStage(-1);
    std::vector events{number(1), EventPtr()};
    CPPUNIT_ASSERT_THROW(sink_->enqueue(EventPtr()), BadQueueElementException);
    CPPUNIT_ASSERT_THROW(sink_->enqueue_many(events), BadQueueElementException);
    CPPUNIT_ASSERT_EQUAL(0, sink_->size());
  }

  void emptyQueueGivesNothing() {
    makeStage(-1);
    CPPUNIT_ASSERT(!source_->dequeue() && !source_->blocking_dequeue(0) && !source_->blocking_dequeue(2));
    CPPUNIT_ASSERT(source_->dequeue(3).empty() && source_->dequeue_all().empty());
    CPPUNIT_ASSERT(source_->blocking_dequeue(2, 3).empty() && source_->blocking_dequeue_all(2).empty());
    const std::jthread sender([this] { sink_->enqueue(number(4)); });
    CPPUNIT_ASSERT_EQUAL(4, valueOf(source_->blocking_dequeue(-1)));
  }

  void blockingEnqueueWaitsForRoom() {
    makeStage(1);
    const std::jthread sender([this] {
      for (int i = 0; i < 200; ++i) sink_->blocking_enqueue(number(i), -1);
    });
    CPPUNIT_ASSERT(valuesOf(receive(*source_, 200)) == upTo(200));
  }

  void closingWakesAndRefuses() {
    makeStage(0);
    bool admitted = true;
    std::jthread sender([&] { admitted = sink_->blocking_enqueue(number(1), -1); });
    CPPUNIT_ASSERT(!sink_->blocking_enqueue(number(2), 5) && !sink_->isClosed());
    stage_->destroy();
    sender.join();
    auto events = numbers(1);
    CPPUNIT_ASSERT(!admitted && sink_->isClosed() && !sink_->enqueue_lossy(number(3)));
    CPPUNIT_ASSERT_THROW(sink_->enqueue(number(3)), SinkClosedException);
    CPPUNIT_ASSERT_THROW(sink_->enqueue_many(events), SinkClosedException);
    CPPUNIT_ASSERT_THROW(static_cast<void>(sink_->enqueue_prepare(events)), SinkClosedException);
  }

  StagePtr stage_;
  SinkPtr sink_;
  std::shared_ptr<SourceIF> source_;
};

CPPUNIT_TEST_SUITE_REGISTRATION(SinkContract);

}  // namespace test
// NOLINTEND(bugprone-use-after-move)
