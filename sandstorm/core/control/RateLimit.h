#pragma once

#include <sandstorm/core/Predicates.h>
#include <sandstorm/core/base/SpinLock.h>
#include <sandstorm/core/base/TokenBucket.h>

#include <mutex>
#include <vector>

namespace seda::sandstorm::core {

/// A token bucket for each request class. A notice counts against none. Any thread may use it, once the
/// classes have been added.
class RateLimit {
 public:
  void addClass(double rate, int depth) { buckets_.emplace_back(rate, depth, Clock::now()); }

  /// Keeps the first so many. It counts as adding.
  void keepClasses(std::size_t count) {
    while (buckets_.size() > count) buckets_.pop_back();
  }

  [[nodiscard]] int classes() const { return static_cast<int>(buckets_.size()); }

  /// Returns action(bucket, now). Throws std::out_of_range if there is no such class.
  template <class Action>
  auto with(int requestClass, Action action) const {
    TokenBucket& bucket = buckets_.at(static_cast<std::size_t>(requestClass));
    const TimePoint now = Clock::now();
    const std::lock_guard guard(lock_);
    return action(bucket, now);
  }

  bool take(const api::QueueElementIF& event) {
    return hintsOf(event).isNotice ||
           with(requestClassOf(event, classes()),
                [](TokenBucket& bucket, TimePoint now) { return bucket.take(now); });
  }

  void giveBack(const api::QueueElementIF& event) noexcept {
    if (hintsOf(event).isNotice) return;
    with(requestClassOf(event, classes()), [](TokenBucket& bucket, TimePoint) { bucket.giveBack(); });
  }

 private:
  mutable SpinLock lock_;
  mutable std::vector<TokenBucket> buckets_;  ///< Even reading one refills it.
};

}  // namespace seda::sandstorm::core
