#pragma once

#include "PullWindow.h"
#include "Session.h"

namespace seda::sandstorm::nats {

/// A durable consumer, as it was when the broker was asked.
struct Consumer {
  std::string name;
  Millis ackWait;
  std::uint64_t maxDeliver;
  PullWindow::Limits pullLimits;

  std::uint64_t undelivered;
  std::int64_t unacknowledged;
  bool owesMessages;  ///< A request waits, though there are messages that it could be given.
};

/// The subject's consumer. One that exists is left as it is, and `ackWait` is for one that has to be made.
/// Both throw BrokerError, also for a consumer that would lose messages or their data.
Consumer findConsumer(Session& session, const std::string& stream, const std::string& subject,
                      Millis ackWait);
Consumer readConsumer(Session& session, const std::string& stream, const std::string& name);

}  // namespace seda::sandstorm::nats
