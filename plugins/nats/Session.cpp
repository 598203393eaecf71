#include "Session.h"

#include <pthread.h>

#include <future>
#include <thread>
#include <utility>

namespace seda::sandstorm::nats {
namespace {

using Options = Owned<natsOptions, natsOptions_Destroy>;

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
    pthread_setname_np(pthread_self(), "sandstorm-nats");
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

}  // namespace

Session::Session(const Settings& settings, std::function<void()> onBreak)
    : onBreak_(std::move(onBreak)), connection_(connect(settings)) {
  jsOptions options;
  jsOptions_Init(&options);
  options.Wait = kPatience.count();
  jetStream_ = make<decltype(jetStream_)>("cannot use JetStream", true, natsConnection_JetStream,
                                          connection_.get(), &options);

  // A subscription without a callback would not do: nats.c takes whatever has the header "Status: 503" and no
  // data for the server's word, and drops it.
  const natsMsgHandler arrived = [](natsConnection*, natsSubscription*, natsMsg* message, void* self) {
    static_cast<Session*>(self)->deliver(Message(message));
  };
  const natsOnCompleteCB ended = [](void* self) {
    auto& session = *static_cast<Session*>(self);
    session.breakOff("the connection has closed");
    const std::lock_guard lock(session.readerMutex_);
    session.readerHasEnded_ = true;
    session.readerEnded_.notify_all();
  };
  inbox_ = make<Owned<natsInbox, natsInbox_Destroy>>("cannot make an inbox", true, natsInbox_Create).get();
  subscription_ = make<decltype(subscription_)>("cannot subscribe", true, natsConnection_Subscribe,
                                                connection_.get(), (inbox_ + ".*").c_str(), arrived, this);
  // Past its limits nats.c drops messages. Only as many come as have been asked for.
  check(natsSubscription_SetPendingLimits(subscription_.get(), -1, -1), "cannot subscribe");
  check(natsSubscription_SetOnCompleteCB(subscription_.get(), ended, this), "cannot subscribe");
}

/// nats.c 3.4 writes to freed memory if a subscription is destroyed while a message for it is being read.
/// Closing first ends the thread that reads.
Session::~Session() {
  natsConnection_Close(connection_.get());
  std::unique_lock lock(readerMutex_);
  readerEnded_.wait(lock, [this] { return readerHasEnded_; });
}

void Session::setReader(Reader reader) {
  const std::lock_guard lock(readerMutex_);
  reader_ = std::move(reader);
}

void Session::deliver(Message message) {
  // What the server itself says has no reply subject, unlike a stream's messages.
  if (natsMsg_GetReply(message.get()) == nullptr && dataOf(*message).empty() &&
      headersOf(*message).status().starts_with("503"))
    return breakOff("the stream does not answer");
  const std::lock_guard lock(readerMutex_);
  if (reader_ && !broken_) reader_(std::move(message));
}

std::int64_t Session::largestMessage() const { return natsConnection_GetMaxPayload(connection_.get()); }

PublishAnswer Session::store(natsMsg& message) {
  const auto answer =
      make<Message>(std::string("cannot publish to ") + natsMsg_GetSubject(&message), true,
                    natsConnection_RequestMsg, connection_.get(), &message, kPatience.count());
  return PublishAnswer::read(dataOf(*answer));
}

bool Session::wasDenied() const {
  const char* text = nullptr;
  return natsConnection_GetLastError(connection_.get(), &text) == NATS_NOT_PERMITTED;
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

void Session::breakOff(const std::string& cause) {
  {
    const std::lock_guard lock(causeMutex_);
    if (broken_.exchange(true)) return;
    cause_ = cause;
  }
  onBreak_();
}

std::string Session::close() {
  // Until the connection is closed, nats.c may overwrite the text of its last error.
  natsConnection_Close(connection_.get());
  const char* text = nullptr;
  const natsStatus status = natsConnection_GetLastError(connection_.get(), &text);
  if (status == NATS_NOT_PERMITTED || status == NATS_CONNECTION_AUTH_FAILED || status == NATS_ERR)
    return std::string("the server says: ") + text;
  const std::lock_guard lock(causeMutex_);
  return cause_;
}

}  // namespace seda::sandstorm::nats
