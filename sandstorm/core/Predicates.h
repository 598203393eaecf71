// The stock enqueue predicates. Any thread may read or adjust one while it is in use. None keeps its sink
// alive, so setting one on its own sink makes no cycle.
#pragma once

#include <sandstorm/api/EnqueuePredicateIF.h>
#include <sandstorm/api/SinkIF.h>

#include <atomic>
#include <memory>

namespace seda::sandstorm::core {

/// Admits while the sink's size() is below the threshold. -1 admits everything and 0 nothing.
class QueueThresholdPredicate : public api::EnqueuePredicateIF {
 public:
  QueueThresholdPredicate(const api::SinkPtr& sink, int threshold) : sink_(sink), threshold_(threshold) {}

  bool accept(const api::QueueElementIF& event) override;

  [[nodiscard]] int getThreshold() const { return threshold_; }
  void setThreshold(int threshold) { threshold_ = threshold; }

 private:
  std::weak_ptr<api::SinkIF> sink_;
  std::atomic<int> threshold_;
};

/// A token bucket for each request class (api::ClassQueueElementIF). An event with no class, or one out of
/// range, counts as class 0. A method that is given a class that
/// does not exist throws std::out_of_range.
class MulticlassRateLimitingPredicate : public api::EnqueuePredicateIF {
 public:
  /// Every bucket starts full, with `depth` tokens, and gains `rate` a second. A rate of -1 is no limit.
  MulticlassRateLimitingPredicate(const api::SinkPtr& sink, int classes, double rate, int depth);
  ~MulticlassRateLimitingPredicate() override;

  bool accept(const api::QueueElementIF& event) override;
  void refund(const api::QueueElementIF& event) noexcept override;

  [[nodiscard]] double getTargetRate(int requestClass) const;
  [[nodiscard]] int getDepth(int requestClass) const;
  [[nodiscard]] int getBucketSize(int requestClass) const;
  void setTargetRate(int requestClass, double rate);
  void setDepth(int requestClass, int depth);

 private:
  struct Buckets;
  std::unique_ptr<Buckets> buckets_;
};

/// Admits `rate` events a second, in bursts of up to `depth`. A rate of -1 is no limit.
class RateLimitingPredicate : public api::EnqueuePredicateIF {
 public:
  RateLimitingPredicate(const api::SinkPtr& sink, double rate, int depth) : bucket_(sink, 1, rate, depth) {}

  bool accept(const api::QueueElementIF& event) override { return bucket_.accept(event); }
  void refund(const api::QueueElementIF& event) noexcept override { bucket_.refund(event); }

  [[nodiscard]] double getTargetRate() const { return bucket_.getTargetRate(0); }
  [[nodiscard]] int getDepth() const { return bucket_.getDepth(0); }
  [[nodiscard]] int getBucketSize() const { return bucket_.getBucketSize(0); }
  void setTargetRate(double rate) { bucket_.setTargetRate(0, rate); }
  void setDepth(int depth) { bucket_.setDepth(0, depth); }

 private:
  MulticlassRateLimitingPredicate bucket_;
};

/// The class that admission control files `event` under, from 0 to `classes` - 1: its own, or its request's.
int requestClassOf(const api::QueueElementIF& event, int classes);

}  // namespace seda::sandstorm::core
