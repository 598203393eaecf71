#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <utility>

#include "Settings.h"

namespace seda::sandstorm::nats {

/// Decides how many messages a receiver asks for: enough for the next tenth of a second, at the rate at which
/// its stage has been taking them. A fast stage thus never runs dry, and a slow one leaves the work to other
/// receivers.
class PullWindow {
 public:
  /// The broker forgets a request after this long.
  static constexpr Millis kRequestLife{1000};

  /// What a consumer lets a receiver ask for.
  struct Limits {
    std::size_t batch = SIZE_MAX;
    std::size_t requests = SIZE_MAX;
    std::chrono::nanoseconds life = kRequestLife;
  };

  explicit PullWindow(std::size_t most) : most_(most) {}

  void setLimits(const Limits& limits) { limits_ = limits; }
  [[nodiscard]] std::chrono::nanoseconds requestLife() const {
    return std::min<std::chrono::nanoseconds>(limits_.life, kRequestLife);
  }

  /// How many to ask for in one request, which then count as asked for. Call it until it returns 0. Of the
  /// `held` messages, `waiting` have not been begun.
  std::size_t nextRequest(Clock::time_point now, std::size_t held, std::size_t waiting) {
    if (const std::chrono::duration<double> elapsed = now - measuredAt_; elapsed >= kMeasurePeriod) {
      // What has only joined the queue does not count, or asking for more would be a reason to ask for more.
      const std::size_t offered = std::exchange(handedOver_, 0) + std::exchange(waitingThen_, waiting);
      rate_ = (rate_ + static_cast<double>(offered - std::min(offered, waiting)) / elapsed.count()) / 2;
      measuredAt_ = now;
    }
    while (!requests_.empty() && requests_.front().expires <= now) requests_.pop_front();
    std::size_t coming = 0;
    for (const Request& request : requests_) coming += request.left;

    const std::size_t ahead = std::min(std::max(static_cast<std::size_t>(rate_ / 10), kLeastAhead), most_);
    const std::size_t count =
        std::min(ahead - std::min(ahead, waiting + coming), most_ - std::min(most_, held + coming));
    // Small requests are wasteful, except when nothing else would come.
    if (count == 0 || (count < ahead / 4 && waiting + coming > 0)) return 0;
    if (requests_.size() >= std::min(limits_.requests, kMostRequests)) return 0;
    requests_.push_back({std::min(count, limits_.batch), now + requestLife()});
    return requests_.back().left;
  }

  void arrived() {
    if (!requests_.empty() && --requests_.front().left == 0) requests_.pop_front();
  }

  void handedOver(std::size_t count) { handedOver_ += count; }
  void forgetRequests() { requests_.clear(); }

 private:
  struct Request {
    std::size_t left;
    Clock::time_point expires;
  };

  static constexpr Millis kMeasurePeriod{20};
  static constexpr std::size_t kLeastAhead = 2;

  /// All receivers share the consumer's places for requests, which are 512 by default.
  static constexpr std::size_t kMostRequests = 32;

  const std::size_t most_;
  Limits limits_;
  std::deque<Request> requests_;
  double rate_ = 0;
  std::size_t handedOver_ = 0;
  std::size_t waitingThen_ = 0;
  Clock::time_point measuredAt_;
};

}  // namespace seda::sandstorm::nats
