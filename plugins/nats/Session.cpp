#include "Session.h"

#include <future>
#include <thread>

namespace seda::sandstorm::nats {
namespace {

/// nats.c's detailed text can quote the URL, so it is used only where it cannot.
void check(natsStatus status, const std::string& action, bool detailed = false) {
  if (status == NATS_OK) return;
  natsStatus last = NATS_OK;
  const char* detail = nats_GetLastError(&last);
  std::string text = natsStatus_GetText(status);
  if ((detailed || status == NATS_SSL_ERROR) && last == status && detail != nullptr) {
    text = detail;
    text.erase(0, text.starts_with('(') ? text.find("): ") + 3 : 0);  // its source file and line
  }
  if (text.empty()) text = natsStatus_GetText(status);
  if (status == NATS_NO_RESPONDERS) text = "nothing answers; is JetStream enabled (nats-server -js)?";
  throw BrokerError(action + ": " + text);
}

/// Calls a function of nats.c that returns an object through its first argument.
template <class Object, class Call, class... Arguments>
Object make(const std::string& action, bool detailed, Call call, Arguments... arguments) {
  typename Object::pointer made = nullptr;
  const natsStatus status = call(&made, arguments...);
  Object owned(made);
  check(status, action, detailed);
  return owned;
}

using Options = Owned<natsOptions, natsOptions_Destroy>;
using StreamInfo = Owned<jsStreamInfo, jsStreamInfo_Destroy>;
using ConsumerInfo = Owned<jsConsumerInfo, jsConsumerInfo_Destroy>;

Options optionsFor(const Settings& settings) {
  auto owned = make<Options>("cannot start nats.c", false, natsOptions_Create);
  natsOptions* options = owned.get();
  const auto set = [](natsStatus status) { check(status, "cannot use the initargs"); };
  std::vector<const char*> servers;
  servers.reserve(settings.servers.size());
  for (const std::string& server : settings.servers) servers.push_back(server.c_str());
  set(natsOptions_SetServers(options, servers.data(), static_cast<int>(servers.size())));
  set(natsOptions_SetName(options, ("sandstorm " + nameFor(settings.subject)).c_str()));
  set(natsOptions_SetAllowReconnect(options, false));
  set(natsOptions_SetTimeout(options, Session::kPatience.count()));
  set(natsOptions_SetWriteDeadline(options, Session::kPatience.count()));
  set(natsOptions_SetErrorHandler(
      options, [](natsConnection*, natsSubscription*, natsStatus, void*) {}, nullptr));  // the default prints

  if (!settings.user.empty())
    set(natsOptions_SetUserInfo(options, settings.user.c_str(), settings.password.c_str()));
  if (!settings.token.empty()) set(natsOptions_SetToken(options, settings.token.c_str()));
  if (!settings.credentialsFile.empty())
    set(natsOptions_SetUserCredentialsFromFiles(options, settings.credentialsFile.c_str(), nullptr));
  if (settings.tls) set(natsOptions_SetSecure(options, true));
  if (!settings.caFile.empty()) set(natsOptions_LoadCATrustedCertificates(options, settings.caFile.c_str()));
  if (!settings.certFile.empty())
    set(natsOptions_LoadCertificatesChain(options, settings.certFile.c_str(), settings.keyFile.c_str()));
  return owned;
}

using Connection = Owned<natsConnection, natsConnection_Destroy>;

/// nats.c's timeout does not cover a TLS handshake, so an attempt runs on a thread that can be left behind.
Connection connect(const Settings& settings) {
  std::packaged_task<Connection()> attempt([options = optionsFor(settings)] {
    return make<Connection>("cannot connect", false, natsConnection_Connect, options.get());
  });
  std::future<Connection> result = attempt.get_future();
  std::thread thread(std::move(attempt));
  if (result.wait_for(Session::kPatience * (settings.servers.size() + 1)) != std::future_status::ready) {
    thread.detach();
    throw BrokerError("cannot connect: the handshake has stalled");
  }
  thread.join();
  return result.get();
}

std::int64_t nanos(Millis span) { return std::chrono::nanoseconds(span).count(); }

}  // namespace

Session::Session(const Settings& settings) : settings_(settings) {
  connection_ = connect(settings);
  jsOptions options;
  jsOptions_Init(&options);
  options.Wait = kPatience.count();
  jetStream_ = make<decltype(jetStream_)>("cannot use JetStream", true, natsConnection_JetStream,
                                          connection_.get(), &options);

  inbox_ = make<Owned<natsInbox, natsInbox_Destroy>>("cannot make an inbox", true, natsInbox_Create).get();
  subscription_ = make<decltype(subscription_)>("cannot subscribe", true, natsConnection_SubscribeSync,
                                                connection_.get(), (inbox_ + ".*").c_str());
  // Past its limits nats.c drops messages. Only as many come as have been asked for.
  check(natsSubscription_SetPendingLimits(subscription_.get(), -1, -1), "cannot subscribe");
}

/// nats.c 3.4 writes to freed memory if a subscription is destroyed while a message for it is being read.
/// Closing first ends the thread that reads.
Session::~Session() { natsConnection_Close(connection_.get()); }

Session::Stream Session::findStream(const std::string& subject, bool workQueue) {
  jsOptions filter;
  jsOptions_Init(&filter);
  filter.Stream.Info.SubjectsFilter = subject.c_str();
  jsStreamNamesList* listed = nullptr;
  const natsStatus status = js_StreamNames(&listed, jetStream_.get(), &filter, nullptr);
  const Owned<jsStreamNamesList, jsStreamNamesList_Destroy> names(listed);
  if (status != NATS_NOT_FOUND) check(status, "cannot look for the stream of " + subject, true);

  StreamInfo info;
  if (names && names->Count > 0) {
    info = make<StreamInfo>("cannot read the stream of " + subject, true, js_GetStreamInfo, jetStream_.get(),
                            names->List[0], nullptr, nullptr);
  } else {
    const std::string name = nameFor(subject);
    const char* subjects = subject.c_str();
    jsStreamConfig config;
    jsStreamConfig_Init(&config);
    config.Name = name.c_str();
    config.Subjects = &subjects;
    config.SubjectsLen = 1;
    config.Retention = workQueue ? js_WorkQueuePolicy : js_LimitsPolicy;
    config.Storage = js_FileStorage;
    config.Discard = js_DiscardNew;
    config.MaxMsgs = settings_.maxMessages;
    config.MaxBytes = std::int64_t{settings_.maxMegabytes} << 20;
    config.Replicas = settings_.replicas;
    info = make<StreamInfo>("cannot make a stream for " + subject, true, js_AddStream, jetStream_.get(),
                            &config, nullptr, nullptr);
  }

  const jsStreamConfig& config = *info->Config;
  std::int64_t largest = natsConnection_GetMaxPayload(connection_.get());
  if (config.MaxMsgSize > 0) largest = std::min<std::int64_t>(largest, config.MaxMsgSize);
  const bool capped = config.MaxMsgs > 0 || config.MaxBytes > 0;
  return {config.Name, static_cast<std::size_t>(largest),
          (capped && config.Discard == js_DiscardOld) || config.MaxAge > 0 || config.MaxMsgsPerSubject > 0};
}

std::string Session::findConsumer(const std::string& stream, Millis ackWait) {
  std::string name = nameFor(settings_.subject);
  jsConsumerConfig config;
  jsConsumerConfig_Init(&config);
  config.Durable = name.c_str();
  config.FilterSubject = settings_.subject.c_str();
  config.AckPolicy = js_AckExplicit;
  config.AckWait = nanos(ackWait);
  config.MaxDeliver = -1;            // past a limit the broker would just stop, with no dead letter
  config.MaxAckPending = 1'000'000;  // each receiver limits its own
  // For a durable consumer that exists, the broker takes this as an update.
  make<ConsumerInfo>("cannot make the consumer " + name, true, js_AddConsumer, jetStream_.get(),
                     stream.c_str(), &config, nullptr, nullptr);
  return name;
}

Session::ConsumerState Session::lookAt(const std::string& stream, const std::string& consumer) {
  const auto info = make<ConsumerInfo>("cannot read the consumer's state", true, js_GetConsumerInfo,
                                       jetStream_.get(), stream.c_str(), consumer.c_str(), nullptr, nullptr);
  return {info->NumPending, info->NumAckPending,
          info->NumPending > 0 && info->NumWaiting > 0 && info->NumAckPending < info->Config->MaxAckPending,
          std::chrono::duration_cast<Millis>(std::chrono::nanoseconds(info->Config->AckWait))};
}

void Session::store(natsMsg& message) {
  check(js_PublishMsg(nullptr, jetStream_.get(), &message, nullptr, nullptr),
        std::string("cannot publish to ") + natsMsg_GetSubject(&message), true);
}

void Session::flush() {
  check(natsConnection_FlushTimeout(connection_.get(), kPatience.count()), "no answer to a ping");
}

void Session::send(natsMsg& message) {
  if (broken_) return;
  if (const natsStatus status = natsConnection_PublishMsg(connection_.get(), &message); status != NATS_OK)
    breakOff(natsStatus_GetText(status));
}

void Session::send(const std::string& subject, std::string_view data, const char* reply) {
  if (broken_) return;
  const int size = static_cast<int>(data.size());
  const natsStatus status =
      reply != nullptr
          ? natsConnection_PublishRequest(connection_.get(), subject.c_str(), reply, data.data(), size)
          : natsConnection_Publish(connection_.get(), subject.c_str(), data.data(), size);
  if (status != NATS_OK) breakOff(natsStatus_GetText(status));
}

Message Session::receive(Millis timeout) {
  natsMsg* message = nullptr;
  const natsStatus status = natsSubscription_NextMsg(&message, subscription_.get(), timeout.count());
  if (status != NATS_OK && status != NATS_TIMEOUT)
    breakOff(status == NATS_NO_RESPONDERS ? "the stream does not answer" : "the connection has closed");
  return Message(message);
}

void Session::breakOff(const std::string& cause) {
  const std::lock_guard lock(mutex_);
  if (!broken_.exchange(true)) cause_ = cause;
}

std::string Session::cause() const {
  const std::lock_guard lock(mutex_);
  return cause_;
}

}  // namespace seda::sandstorm::nats
