#include "Stream.h"

namespace seda::sandstorm::nats {
namespace {

using StreamInfo = Owned<jsStreamInfo, jsStreamInfo_Destroy>;

/// Null if there is none.
StreamInfo lookUpStream(Session& session, const std::string& subject) {
  jsOptions filter;
  jsOptions_Init(&filter);
  filter.Stream.Info.SubjectsFilter = subject.c_str();
  jsStreamNamesList* listed = nullptr;
  const natsStatus status = js_StreamNames(&listed, session.jetStream(), &filter, nullptr);
  const Owned<jsStreamNamesList, jsStreamNamesList_Destroy> names(listed);
  if (status != NATS_NOT_FOUND) check(status, "cannot look for the stream of " + subject, true);
  if (!names || names->Count == 0) return nullptr;
  return make<StreamInfo>("cannot read the stream of " + subject, true, js_GetStreamInfo, session.jetStream(),
                          names->List[0], nullptr, nullptr);
}

StreamInfo makeStream(Session& session, const Settings& settings, const std::string& subject,
                      jsRetentionPolicy retention) {
  const std::string name = nameFor(subject);
  const char* subjects = subject.c_str();
  jsStreamConfig config;
  jsStreamConfig_Init(&config);
  config.Name = name.c_str();
  config.Subjects = &subjects;
  config.SubjectsLen = 1;
  config.Retention = retention;
  config.Storage = js_FileStorage;
  config.Discard = js_DiscardNew;
  config.MaxMsgs = settings.maxMessages;
  config.MaxBytes = std::int64_t{settings.maxMegabytes} << 20;
  config.Replicas = settings.replicas;
  try {
    return make<StreamInfo>("cannot make a stream for " + subject, true, js_AddStream, session.jetStream(),
                            &config, nullptr, nullptr);
  } catch (const BrokerError&) {
    // The other side may have made it meanwhile.
    if (StreamInfo info = lookUpStream(session, subject)) return info;
    throw;
  }
}

/// The headroom takes up what replicas lag behind, and what this many senders publish at once.
constexpr Volume kHeadroom{10'000, 32 << 20};
constexpr std::int64_t kSendersAtOnce = 8;

std::int64_t allowance(std::int64_t limit, std::int64_t mostHeadroom, std::int64_t used) {
  if (limit <= 0) return INT64_MAX;
  const std::int64_t headroom = std::min(limit / 2, mostHeadroom);
  return std::min(limit - headroom - used, headroom / kSendersAtOnce + 1);
}

/// Null if it cannot.
const char* howItLosesMessages(const jsStreamConfig& config) {
  if (config.Retention == js_InterestPolicy)
    return "its interest retention deletes what is sent while it has no consumer";
  if (config.Storage == js_MemoryStorage) return "it is kept in memory";
  if (config.MaxAge > 0) return "it deletes messages at their max_age";
  if ((config.MaxMsgs > 0 || config.MaxBytes > 0) && config.Discard == js_DiscardOld)
    return "it discards old messages when it is full";
  if (config.MaxMsgsPerSubject > 0 && !config.DiscardNewPerSubject)
    return "it discards old messages at its max_msgs_per_subject";
  return nullptr;
}

}  // namespace

Stream findStream(Session& session, const Settings& settings, const std::string& subject,
                  jsRetentionPolicy retention) {
  StreamInfo info = lookUpStream(session, subject);
  if (!info) info = makeStream(session, settings, subject, retention);
  const jsStreamConfig& config = *info->Config;
  const std::string name = config.Name;
  if (config.NoAck) throw BrokerError("the stream " + name + " is refused: with no_ack it confirms nothing");
  if (const char* how = howItLosesMessages(config); how != nullptr && !settings.acceptLossyStream) {
    throw BrokerError("the stream " + name + " is refused, because it can lose events: " + how +
                      ". Change the stream, or set the initarg acceptLossyStream");
  }

  std::int64_t largest = session.largestMessage();
  if (config.MaxMsgSize > 0) largest = std::min<std::int64_t>(largest, config.MaxMsgSize);
  return {
      name, static_cast<std::size_t>(largest),
      config.Replicas > 1 && config.Discard == js_DiscardNew && (config.MaxMsgs > 0 || config.MaxBytes > 0)};
}

Volume allowanceIn(Session& session, const std::string& stream, Volume inFlight) {
  const auto info = make<StreamInfo>("cannot read the stream's state", true, js_GetStreamInfo,
                                     session.jetStream(), stream.c_str(), nullptr, nullptr);
  return {allowance(info->Config->MaxMsgs, kHeadroom.messages,
                    static_cast<std::int64_t>(info->State.Msgs) + inFlight.messages),
          allowance(info->Config->MaxBytes, kHeadroom.bytes,
                    static_cast<std::int64_t>(info->State.Bytes) + inFlight.bytes)};
}

}  // namespace seda::sandstorm::nats
