#include <sandstorm/core/Predicates.h>
#include <sandstorm/core/base/SpinLock.h>
#include <sandstorm/core/base/TokenBucket.h>

#include <mutex>
#include <vector>

namespace seda::sandstorm::core {

bool QueueThresholdPredicate::accept(const api::QueueElementIF& /*event*/) {
  const int threshold = threshold_;
  if (threshold < 0) return true;
  const api::SinkPtr sink = sink_.lock();
  return sink && sink->size() < threshold;
}

int requestClassOf(const api::QueueElementIF& event, int classes) {
  const auto* classed = classes > 1 ? api::event_cast<api::ClassQueueElementIF>(event) : nullptr;
  const int requestClass = classed != nullptr ? classed->getRequestClass() : 0;
  return requestClass >= 0 && requestClass < classes ? requestClass : 0;
}

struct MulticlassRateLimitingPredicate::Buckets {
  SpinLock lock;
  std::vector<TokenBucket> byClass;

  template <class Action>
  auto with(int requestClass, Action action) {
    TokenBucket& bucket = byClass.at(static_cast<std::size_t>(requestClass));
    const TimePoint now = Clock::now();
    const std::lock_guard guard(lock);
    return action(bucket, now);
  }

  [[nodiscard]] int classOf(const api::QueueElementIF& event) const {
    return requestClassOf(event, static_cast<int>(byClass.size()));
  }
};

MulticlassRateLimitingPredicate::MulticlassRateLimitingPredicate(const api::SinkPtr& /*sink*/, int classes,
                                                                 double rate, int depth)
    : buckets_(std::make_unique<Buckets>()) {
  if (classes < 1) throw std::invalid_argument("a rate-limiting predicate needs at least one class");
  buckets_->byClass.assign(static_cast<std::size_t>(classes), TokenBucket(rate, depth, Clock::now()));
}

MulticlassRateLimitingPredicate::~MulticlassRateLimitingPredicate() = default;

bool MulticlassRateLimitingPredicate::accept(const api::QueueElementIF& event) {
  return hintsOf(event).isNotice ||
         buckets_->with(buckets_->classOf(event),
                        [](TokenBucket& bucket, TimePoint now) { return bucket.take(now); });
}

void MulticlassRateLimitingPredicate::refund(const api::QueueElementIF& event) noexcept {
  if (hintsOf(event).isNotice) return;
  buckets_->with(buckets_->classOf(event), [](TokenBucket& bucket, TimePoint) { bucket.giveBack(); });
}

double MulticlassRateLimitingPredicate::getTargetRate(int requestClass) const {
  return buckets_->with(requestClass, [](TokenBucket& bucket, TimePoint) { return bucket.rate(); });
}

int MulticlassRateLimitingPredicate::getDepth(int requestClass) const {
  return static_cast<int>(
      buckets_->with(requestClass, [](TokenBucket& bucket, TimePoint) { return bucket.depth(); }));
}

int MulticlassRateLimitingPredicate::getBucketSize(int requestClass) const {
  return static_cast<int>(
      buckets_->with(requestClass, [](TokenBucket& bucket, TimePoint now) { return bucket.tokens(now); }));
}

void MulticlassRateLimitingPredicate::setTargetRate(int requestClass, double rate) {
  buckets_->with(requestClass, [rate](TokenBucket& bucket, TimePoint now) { bucket.setRate(rate, now); });
}

void MulticlassRateLimitingPredicate::setDepth(int requestClass, int depth) {
  buckets_->with(requestClass, [depth](TokenBucket& bucket, TimePoint) { bucket.setDepth(depth); });
}

}  // namespace seda::sandstorm::core
