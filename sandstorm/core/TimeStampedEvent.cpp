#include <sandstorm/core/TimeStampedEvent.h>
#include <sandstorm/core/base/Clock.h>

namespace seda::sandstorm::core {

TimeStampedEvent::TimeStampedEvent() : timestamp(Clock::now()) {}

std::chrono::nanoseconds TimeStampedEvent::age() const { return Clock::now() - timestamp; }

}  // namespace seda::sandstorm::core
