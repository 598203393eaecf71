#pragma once

#include <sandstorm/api/QueueElementIF.h>

#include <chrono>

namespace seda::sandstorm::core {

/// A base for events that know their age.
class TimeStampedEvent : public virtual api::QueueElementIF {
 public:
  /// When the event was made. Set it to when the request really began, if that was earlier.
  std::chrono::steady_clock::time_point timestamp;

  [[nodiscard]] std::chrono::nanoseconds age() const;

 protected:
  TimeStampedEvent();
};

}  // namespace seda::sandstorm::core
