#include "Consumer.h"

namespace seda::sandstorm::nats {
namespace {

using ConsumerInfo = Owned<jsConsumerInfo, jsConsumerInfo_Destroy>;

/// Null if nothing is.
const char* whatIsWrongWith(const jsConsumerConfig& config) {
  if (config.DeliverSubject != nullptr && *config.DeliverSubject != '\0') return "it is a push consumer";
  if (config.AckPolicy != js_AckExplicit) return "its ack policy is not explicit";
  if (config.HeadersOnly) return "it delivers only headers";
  return nullptr;
}

Consumer describe(const jsConsumerInfo& info) {
  const jsConsumerConfig& config = *info.Config;
  if (const char* wrong = whatIsWrongWith(config))
    throw BrokerError(std::string("the consumer ") + info.Name + " is refused: " + wrong);
  const auto limit = [](std::int64_t setting) { return setting > 0 ? setting : INT64_MAX; };
  return {.name = info.Name,
          .ackWait = std::chrono::ceil<Millis>(std::chrono::nanoseconds(config.AckWait)),
          .maxDeliver = static_cast<std::uint64_t>(limit(config.MaxDeliver)),
          .pullLimits = {.batch = static_cast<std::size_t>(limit(config.MaxRequestBatch)),
                         .requests = static_cast<std::size_t>(limit(config.MaxWaiting)),
                         .life = std::chrono::nanoseconds(limit(config.MaxRequestExpires))},
          .undelivered = info.NumPending,
          .unacknowledged = info.NumAckPending,
          .owesMessages =
              info.NumPending > 0 && info.NumWaiting > 0 && info.NumAckPending < limit(config.MaxAckPending)};
}

}  // namespace

Consumer findConsumer(Session& session, const std::string& stream, const std::string& subject,
                      Millis ackWait) {
  // The broker would take a request to make a consumer that exists as an update.
  const std::string name = nameFor(subject);
  jsConsumerInfo* found = nullptr;
  const natsStatus status =
      js_GetConsumerInfo(&found, session.jetStream(), stream.c_str(), name.c_str(), nullptr, nullptr);
  if (const ConsumerInfo info{found}) return describe(*info);
  if (status != NATS_NOT_FOUND) check(status, "cannot look for the consumer " + name, true);

  jsConsumerConfig config;
  jsConsumerConfig_Init(&config);
  config.Durable = name.c_str();
  config.FilterSubject = subject.c_str();
  config.AckPolicy = js_AckExplicit;
  config.AckWait = std::chrono::nanoseconds(ackWait).count();
  config.MaxDeliver = -1;            // past a limit the broker would just stop, with no dead letter
  config.MaxAckPending = 1'000'000;  // each receiver limits its own
  const auto add = [&] {
    return describe(*make<ConsumerInfo>("cannot make the consumer " + name, true, js_AddConsumer,
                                        session.jetStream(), stream.c_str(), &config, nullptr, nullptr));
  };
  try {
    return add();
  } catch (const BrokerError&) {
    config.MaxAckPending = 0;  // a server or an account may allow less, and then its default is that limit
    return add();
  }
}

Consumer readConsumer(Session& session, const std::string& stream, const std::string& name) {
  return describe(*make<ConsumerInfo>("cannot read the consumer's state", true, js_GetConsumerInfo,
                                      session.jetStream(), stream.c_str(), name.c_str(), nullptr, nullptr));
}

}  // namespace seda::sandstorm::nats
