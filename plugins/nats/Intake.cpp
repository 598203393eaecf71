#include "Intake.h"

#include <climits>

#include "Consumer.h"
#include "Stream.h"

namespace seda::sandstorm::nats {
namespace {

constexpr Millis kIdleLook{100};
constexpr Millis kLongestProdding{500};

/// Other senders may keep a queue from ever being empty.
constexpr Millis kLongestWaitForQuiet{1000};

/// A delivery also counts when a crash or a stop cuts it off. This many past `maxDeliver`, the message is
/// taken for the cause.
constexpr std::uint64_t kMostInterruptions = 20;

std::string nanosText(std::chrono::nanoseconds span) { return std::to_string(span.count()); }

void requestMessages(Session& session, const std::string& subject, std::size_t count,
                     std::chrono::nanoseconds life) {
  session.send(subject, R"({"batch":)" + std::to_string(count) + R"(,"expires":)" + nanosText(life) + "}",
               (session.inbox() + ".pull").c_str());
}

Millis delayAfterFailure(std::uint64_t delivery) {
  return Millis(50 << std::min<std::uint64_t>(delivery, 7));
}

}  // namespace

Intake::Options::Options(const api::ConfigDataIF& config, const Settings& settings)
    : next(config.getManager().getStage(config.requireString("next_handler"))->getSink()),
      ackWait(readAtLeast(config, "ackWait", 10'000, 100)),
      ackWaitIsGiven(config.contains("ackWait")),
      maxDeliver(readAtLeast(config, "maxDeliver", 5, 1)),
      deadLetter(config.contains("deadLetter")
                     ? checkedSubject("deadLetter", config.requireString("deadLetter"))
                     : settings.subject + ".dead") {
  if (deadLetter == settings.subject)
    throw api::ConfigException("the initarg deadLetter must differ from subject");
}

void Intake::Shared::post(Verdict verdict) {
  const std::lock_guard lock(mutex);
  verdicts.push_back(std::move(verdict));
  if (verdicts.size() == 1) changed.notify_one();
}

Intake::Intake(const Settings& settings, Options options, const api::LoggerIF& log)
    : settings_(settings),
      options_(std::move(options)),
      log_(log),
      deadLetters_(options_.deadLetter, log),
      ackWait_(options_.ackWait),
      window_(settings.maxInFlight),
      room_(options_.next,
            [shared = shared_] {
              const std::lock_guard lock(shared->mutex);
              shared->roomCame = true;
              shared->changed.notify_one();
            }),
      pump_([this] { pump(); }) {
  link_.emplace(settings, log, static_cast<Owner&>(*this));
}

Intake::~Intake() {
  enter(Phase::Closing);
  pump_.join();
  link_.reset();
}

void Intake::enter(Phase phase) {
  const std::lock_guard lock(shared_->mutex);
  phase_ = std::max(phase_, phase);
  news_ = true;
  shared_->changed.notify_one();
}

void Intake::startPulling() { enter(Phase::Pulling); }
void Intake::stopPulling() { enter(Phase::Stopping); }

bool Intake::isConnected() const {
  const std::lock_guard lock(shared_->mutex);
  return session_ != nullptr;
}

int Intake::held() const {
  const std::lock_guard lock(shared_->mutex);
  return static_cast<int>(held_.size());
}

void Intake::prepare(Session& session) {
  stream_ = findStream(session, settings_, settings_.subject, js_WorkQueuePolicy).name;
  deadLetters_.prepare(session, settings_);
  const Consumer consumer = findConsumer(session, stream_, settings_.subject, options_.ackWait);
  consumer_ = consumer.name;
  if (options_.ackWaitIsGiven && consumer.ackWait != options_.ackWait) {
    log_.warn("the consumer ", consumer_, " exists and keeps its ack wait of ", consumer.ackWait.count(),
              " ms, so the initarg ackWait has no effect on it");
  }
  check(session);
}

void Intake::check(Session& session) {
  const Consumer state = readConsumer(session, stream_, consumer_);
  lag_ = static_cast<int>(std::min<std::uint64_t>(state.undelivered, INT_MAX));
  ackWait_ = std::min(options_.ackWait, state.ackWait);
  lastDelivery_ = state.maxDeliver;
  {
    const std::lock_guard lock(shared_->mutex);
    window_.setLimits(state.pullLimits);
  }
  if (state.owesMessages) prodBroker(session, 2 * state.unacknowledged);
}

/// After a crash, nats-server 2.9 can have messages down as unacknowledged that it has removed. Whenever one
/// of them is due again, it delivers nothing more until the next request. These requests expire at once, so
/// they only move it on.
void Intake::prodBroker(Session& session, std::int64_t times) {
  const Clock::time_point began = Clock::now();
  std::unique_lock lock(shared_->mutex);
  if (session_.get() != &session || began - arrivedAt_ < kIdleLook) return;
  const std::string subject = pullSubject_;
  lock.unlock();
  for (; times > 0 && Clock::now() - began < kLongestProdding; --times) {
    requestMessages(session, subject, 1, std::chrono::nanoseconds(1));
    session.flush();  // requests that come together count as one
  }
}

void Intake::useSession(std::shared_ptr<Session> session) {
  const std::lock_guard lock(shared_->mutex);
  session_.swap(session);
  pullSubject_ = "$JS.API.CONSUMER.MSG.NEXT." + stream_ + "." + consumer_;
  window_.forgetRequests();
  news_ = true;
  shared_->changed.notify_one();
}

void Intake::onMessage(Message message) {
  if (natsMsg_GetReply(message.get()) == nullptr) return onStatus(headersOf(*message).status());
  jsMsgMetaData* parsed = nullptr;
  if (natsMsg_GetMetaData(&parsed, message.get()) != NATS_OK) return;
  const Owned<jsMsgMetaData, jsMsgMetaData_Destroy> about(parsed);
  if (about->NumDelivered > 1) ++redeliveries_;
  auto delivery = std::make_shared<Delivery>(
      Delivery{{about->Sequence.Stream, about->Timestamp}, std::move(message), about->NumDelivered});

  const std::lock_guard lock(shared_->mutex);
  window_.arrived();
  // After an outage the broker sends again what is still being worked on here.
  if (held_.try_emplace(held_.end(), delivery->key, delivery)->second == delivery)
    arrived_.push_back(std::move(delivery));
  if (!std::exchange(news_, true)) shared_->changed.notify_one();
}

/// The broker's answer to a request, in place of messages. The request is made again when it would have
/// expired.
void Intake::onStatus(std::string_view status) {
  const bool nothingToDeliver = status.starts_with("404") || status.starts_with("408");
  if (!status.empty() && !nothingToDeliver && refusedPulls_.admit())
    log_.warn("the broker has refused a request for messages: ", status);
}

void Intake::pump() {
  while (true) {
    std::unique_lock lock(shared_->mutex);
    shared_->changed.wait_for(
        lock, std::min<Clock::duration>({kIdleLook, ackWait_.load() / 8, retry_.value_or(kIdleLook)}),
        [this] { return news_ || shared_->roomCame || (session_ && !shared_->verdicts.empty()); });
    news_ = shared_->roomCame = false;
    retry_.reset();
    const Phase phase = phase_;
    const std::shared_ptr<Session> session = session_;
    if (!arrived_.empty()) arrivedAt_ = Clock::now();
    std::ranges::move(arrived_, std::back_inserter(ready_));
    arrived_.clear();
    if (phase == Phase::Closing) {
      for (const auto& entry : held_) shared_->verdicts.push_back({entry.first, Fate::Discarded});
    }
    lock.unlock();

    const bool mayPull = phase == Phase::Pulling && handOver();
    if (phase != Phase::Pulling) room_.leave();
    if (phase >= Phase::Stopping) giveBackUnbegun();
    if (phase == Phase::Closing) return finish(session.get());
    if (!session) continue;
    settle(*session);
    keepAlive(*session);
    if (mayPull) pull(*session);
  }
}

void Intake::finish(Session* session) {
  const int unanswered = held();
  try {
    if (session == nullptr) throw BrokerError("there is no connection");
    settle(*session);
    session->flush();
  } catch (const BrokerError& error) {
    if (unanswered > 0 || session != nullptr)
      log_.warn(unanswered,
                " messages or more are unacknowledged, and will be delivered again: ", error.what());
  }
}

/// Returns false if the stage has no room.
bool Intake::handOver() {
  std::size_t count = 0;
  for (; !ready_.empty(); ready_.pop_front(), ++count) {
    const Delivery& delivery = *ready_.front();
    // A last chance goes in a batch of its own, where another event's exception cannot fail it.
    const bool alone = isLastChance(delivery) && delivery.number > 1;
    if ((alone || lastWentAlone_) && options_.next->size() > 0 &&
        Clock::now() < handedOverAt_ + kLongestWaitForQuiet) {
      retry_ = room_.awaitRoom(1);
      break;
    }
    if (!room_.hasRoom()) {
      retry_ = room_.awaitRoom();
      break;
    }
    try {
      std::optional<api::RequestScope> request;
      if (api::RequestContext context = contextFor(delivery)) request.emplace(std::move(context));
      if (!refused_) refused_ = eventFor(delivery);
      // NOLINTNEXTLINE(bugprone-use-after-move): a refused event stays
      if (!options_.next->enqueue_lossy(std::move(refused_))) {
        retry_ = room_.awaitAdmission();
        break;
      }
      lastWentAlone_ = alone;
      handedOverAt_ = Clock::now();
    } catch (const std::exception& error) {
      shared_->post({delivery.key, Fate::Failed, error.what()});
    } catch (...) {
      shared_->post({delivery.key, Fate::Failed, "its codec threw"});
    }
    refused_.reset();
    room_.leave();
  }
  if (!ready_.empty() && options_.next->isClosed()) stopPulling();
  const std::lock_guard lock(shared_->mutex);
  window_.handedOver(count);
  return ready_.empty();
}

/// The time that it has spent at the broker counts against its deadline.
api::RequestContext Intake::contextFor(const Delivery& delivery) {
  const std::chrono::nanoseconds storedAt(delivery.key.second);
  return decodeContext(headersOf(*delivery.message),
                       std::chrono::system_clock::now().time_since_epoch() - storedAt);
}

api::EventPtr Intake::eventFor(const Delivery& delivery) {
  if (delivery.number > options_.maxDeliver + kMostInterruptions)
    throw std::runtime_error("it has been delivered " + std::to_string(delivery.number) +
                             " times and never finished");
  return core::Receipt::attach(decode(headersOf(*delivery.message), dataOf(*delivery.message)),
                               [shared = std::weak_ptr(shared_), key = delivery.key](Fate fate) {
                                 if (const auto alive = shared.lock()) alive->post({key, fate});
                               });
}

void Intake::giveBackUnbegun() {
  if (refused_) {
    core::Receipt::mark(std::exchange(refused_, nullptr), Fate::Discarded);
    ready_.pop_front();
  }
  for (; !ready_.empty(); ready_.pop_front()) shared_->post({ready_.front()->key, Fate::Discarded});
}

void Intake::settle(Session& session) {
  std::vector<std::pair<DeliveryPtr, Verdict>> decided;
  {
    // The first verdict on a message stands.
    const std::lock_guard lock(shared_->mutex);
    for (Verdict& verdict : shared_->verdicts) {
      if (auto node = held_.extract(verdict.key))
        decided.emplace_back(std::move(node.mapped()), std::move(verdict));
    }
    shared_->verdicts.clear();
  }
  for (const auto& [delivery, verdict] : decided) answer(session, *delivery, verdict);
}

void Intake::answer(Session& session, const Delivery& delivery, const Verdict& verdict) {
  const std::string to = natsMsg_GetReply(delivery.message.get());
  if (verdict.fate == Fate::Handled) return session.send(to, "+ACK");
  const auto giveBack = [&](Millis delay) { session.send(to, R"(-NAK {"delay":)" + nanosText(delay) + "}"); };
  // Any sooner, and it could come straight back, again and again, on a request that this receiver made before
  // its stop.
  const bool cutOff = verdict.fate == Fate::Discarded;
  if (cutOff && delivery.number < lastDelivery_) return giveBack(PullWindow::kRequestLife);
  const bool expired = verdict.fate == Fate::Expired;
  const bool dead = !verdict.hopeless.empty() || expired || isLastChance(delivery);
  const std::string cause = !verdict.hopeless.empty() ? verdict.hopeless
                            : expired                 ? "it could not be handled by its deadline"
                            : cutOff ? "a stop cut off the last delivery that its consumer allows"
                                     : "a handler threw at delivery " + std::to_string(delivery.number);
  const auto [sequence, storedAt] = delivery.key;
  if (dead && deadLetters_.store(session, {*delivery.message, sequence, storedAt, delivery.number}, cause))
    return session.send(to, "+ACK");
  giveBack(delayAfterFailure(delivery.number));
}

bool Intake::isLastChance(const Delivery& delivery) const {
  return delivery.number >= std::min(options_.maxDeliver, lastDelivery_.load());
}

void Intake::keepAlive(Session& session) {
  if (Clock::now() - keptAliveAt_ < ackWait_.load() / 4) return;
  keptAliveAt_ = Clock::now();
  std::unique_lock lock(shared_->mutex);
  const std::map<Key, DeliveryPtr> held = held_;
  lock.unlock();
  for (const auto& [key, delivery] : held) session.send(natsMsg_GetReply(delivery->message.get()), "+WPI");
}

void Intake::pull(Session& session) {
  const auto queued = static_cast<std::size_t>(options_.next->size());
  std::unique_lock lock(shared_->mutex);
  if (session_.get() != &session) return;
  // Events from other senders do not count, or they could starve this one.
  const std::size_t waiting = std::min(held_.size(), queued + arrived_.size());
  std::vector<std::size_t> counts;
  const Clock::time_point now = Clock::now();
  while (const std::size_t count = window_.nextRequest(now, held_.size(), waiting)) counts.push_back(count);
  const std::chrono::nanoseconds life = window_.requestLife();
  const std::string subject = pullSubject_;
  lock.unlock();
  // It asks again when half of the stage's backlog has gone.
  room_.leave();
  if (queued > 0 && waiting > 0) retry_ = room_.awaitRoom(static_cast<int>(queued));
  for (const std::size_t count : counts) requestMessages(session, subject, count, life);
}

}  // namespace seda::sandstorm::nats
