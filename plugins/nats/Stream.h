#pragma once

#include "Session.h"

namespace seda::sandstorm::nats {

struct Volume {
  std::int64_t messages = 0;
  std::int64_t bytes = 0;
};

struct Stream {
  std::string name;
  std::size_t largestMessage = 0;

  /// Whether senders must keep it from getting full. In nats-server 2.9 each replica applies a limit by
  /// itself, so at the limit they come to differ, and a message that has been confirmed can be lost.
  bool needsHeadroom = false;
};

/// How much one sender may publish to a stream that needs headroom, besides what it has `inFlight`, before it
/// asks again. Throws BrokerError.
Volume allowanceIn(Session& session, const std::string& stream, Volume inFlight);

/// The stream that holds `subject`. If there is none, it makes one with that `retention`. Throws BrokerError,
/// also for a stream that can lose messages, unless the settings accept that.
Stream findStream(Session& session, const Settings& settings, const std::string& subject,
                  jsRetentionPolicy retention);

}  // namespace seda::sandstorm::nats
