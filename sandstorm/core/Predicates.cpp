#include <sandstorm/api/RequestContext.h>
#include <sandstorm/core/Predicates.h>
#include <sandstorm/core/control/RateLimit.h>

namespace seda::sandstorm::core {

bool QueueThresholdPredicate::accept(const api::QueueElementIF& /*event*/) {
  const int threshold = threshold_;
  if (threshold < 0) return true;
  const api::SinkPtr sink = sink_.lock();
  return sink && sink->size() < threshold;
}

int requestClassOf(const api::QueueElementIF& event, int classes) {
  if (classes <= 1) return 0;
  const auto* classed = api::event_cast<api::ClassQueueElementIF>(event);
  int requestClass = classed != nullptr ? classed->getRequestClass() : -1;
  if (requestClass < 0) requestClass = api::RequestContext::of(event).getRequestClass();
  return requestClass >= 0 && requestClass < classes ? requestClass : 0;
}

struct MulticlassRateLimitingPredicate::Buckets : RateLimit {};

MulticlassRateLimitingPredicate::MulticlassRateLimitingPredicate(const api::SinkPtr& /*sink*/, int classes,
                                                                 double rate, int depth)
    : buckets_(std::make_unique<Buckets>()) {
  if (classes < 1) throw std::invalid_argument("a rate-limiting predicate needs at least one class");
  while (buckets_->classes() < classes) buckets_->addClass(rate, depth);
}

MulticlassRateLimitingPredicate::~MulticlassRateLimitingPredicate() = default;

bool MulticlassRateLimitingPredicate::accept(const api::QueueElementIF& event) {
  return buckets_->take(event);
}

void MulticlassRateLimitingPredicate::refund(const api::QueueElementIF& event) noexcept {
  buckets_->giveBack(event);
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
