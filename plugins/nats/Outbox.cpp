#include "Outbox.h"

#include <array>
#include <charconv>
#include <format>
#include <random>

namespace seda::sandstorm::nats {
namespace {

constexpr std::size_t kMostBytes = 8 << 20;
constexpr Millis kPauseAfterRefusal{10};

/// A cluster that is choosing a leader drops publishes and says nothing.
constexpr Millis kLongestWaitForAck{5000};

std::uint64_t randomNumber() {
  std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>()(device);
}

template <class Event>
void tellCompletionQueue(const api::SinkPtr& self, const api::EventPtr& event, const api::LoggerIF& log) {
  const auto* buffer = api::event_cast<core::BufferElement>(event);
  try {
    if (buffer != nullptr && buffer->compQ) buffer->compQ->enqueue_signal(api::makeEvent<Event>(self, event));
  } catch (const std::exception& error) {
    log.error("a completion queue threw: ", error.what());
  }
}

}  // namespace

Outbox::Outbox(const Settings& settings, const api::LoggerIF& log, api::SinkPtr self)
    : settings_(settings),
      log_(log),
      self_(std::move(self)),
      origin_(randomNumber()),
      window_(settings.maxInFlight),
      pump_([this] { pump(); }) {
  link_.emplace(settings, log, static_cast<Owner&>(*this));
}

Outbox::~Outbox() { close(); }

std::size_t Outbox::close() {
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(closing_, true)) return givenUp_;
  }
  toSend_.notify_all();
  pump_.join();
  link_.reset();
  std::unique_lock lock(mutex_);
  const Items left = std::exchange(unsent_, {});
  lock.unlock();
  for (const auto& [number, item] : left) giveUp(item->event, core::Receipt::Fate::Discarded);
  return givenUp_;
}

/// Needs the mutex.
bool Outbox::isBelowLimits() const { return held_ < settings_.maxInFlight && heldBytes_ < kMostBytes; }

bool Outbox::hasRoom() const {
  const std::lock_guard lock(mutex_);
  return isBelowLimits();
}

bool Outbox::awaitRoom(Clock::time_point deadline) {
  const core::BlockingScope blocking;
  std::unique_lock lock(mutex_);
  return concluded_.wait_until(lock, deadline, [this] { return isBelowLimits(); });
}

bool Outbox::awaitEmpty(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  return concluded_.wait_until(lock, deadline, [this] { return held_ == 0; });
}

void Outbox::add(api::EventPtr event, bool isExpired) {
  auto item = std::make_shared<Item>(std::move(event), largestMessage_);
  if (auto context = api::RequestContext::current())
    item->encoded.addContext(std::move(context), isExpired, largestMessage_);
  const std::lock_guard lock(mutex_);
  ++held_;
  heldBytes_ += item->encoded.size();
  item->id = nextNumber_;
  unsent_.emplace_hint(unsent_.end(), nextNumber_++, std::move(item));
  if (unsent_.size() == 1) toSend_.notify_one();
}

void Outbox::giveUp(const api::EventPtr& event, core::Receipt::Fate fate) {
  ++givenUp_;
  core::Receipt::mark(event, fate);
  tellCompletionQueue<api::SinkCloggedEvent>(self_, event, log_);
}

bool Outbox::isConnected() const {
  const std::lock_guard lock(mutex_);
  return session_ != nullptr;
}

int Outbox::unconfirmed() const {
  const std::lock_guard lock(mutex_);
  return static_cast<int>(held_);
}

void Outbox::prepare(Session& session) {
  Stream stream = findStream(session, settings_, settings_.subject, js_WorkQueuePolicy);
  largestMessage_ = stream.largestMessage;
  const std::lock_guard lock(mutex_);
  stream_ = std::move(stream);
  allowance_ = {};
}

void Outbox::check(Session& session) {
  session.flush();
  const std::lock_guard lock(mutex_);
  for (const auto& [number, item] : inFlight_) {
    if (Clock::now() - item->sentAt > kLongestWaitForAck)
      throw BrokerError("a publish has not been acknowledged");
  }
}

void Outbox::useSession(std::shared_ptr<Session> session) {
  const std::lock_guard lock(mutex_);
  session_.swap(session);
  retries_ += static_cast<int>(inFlight_.size());
  for (const auto& [number, item] : inFlight_) item->unansweredAt = Clock::now();
  unsent_.merge(inFlight_);
  toSend_.notify_one();
}

/// Needs the mutex.
bool Outbox::hasAllowance() const {
  return !stream_.needsHeadroom || (allowance_.messages > 0 && allowance_.bytes > 0);
}

void Outbox::renewAllowance(std::unique_lock<std::mutex>& lock) {
  Volume inFlight{std::ssize(inFlight_), 0};
  for (const auto& [number, item] : inFlight_)
    inFlight.bytes += static_cast<std::int64_t>(item->encoded.size());
  const std::string stream = stream_.name;
  std::shared_ptr<Session> session = session_;
  lock.unlock();
  Volume allowance;
  try {
    allowance = allowanceIn(*session, stream, inFlight);
    if (std::min(allowance.messages, allowance.bytes) <= 0 && refusals_.admit())
      log_.warn("events wait, because the stream is nearly full");
  } catch (const BrokerError& error) {
    session->breakOff(error.what());
  }
  session.reset();
  lock.lock();
  allowance_ = allowance;
  if (!hasAllowance()) pausedUntil_ = Clock::now() + kPauseAfterRefusal;
}

void Outbox::pump() {
  struct Publish {
    std::uint64_t number;
    std::uint64_t id;
    std::shared_ptr<const Item> item;
  };
  std::vector<Publish> batch;
  std::unique_lock lock(mutex_);
  while (!closing_) {
    const Clock::time_point now = Clock::now();
    if (now < pausedUntil_) {
      toSend_.wait_until(lock, pausedUntil_);
      continue;
    }
    if (session_ && !unsent_.empty() && !hasAllowance()) {
      renewAllowance(lock);
      continue;
    }
    while (session_ && !unsent_.empty() && inFlight_.size() < window_ && hasAllowance()) {
      const auto& [number, item] = *inFlight_.insert(inFlight_.end(), unsent_.extract(unsent_.begin()));
      item->sentAt = now;
      --allowance_.messages;
      allowance_.bytes -= static_cast<std::int64_t>(item->encoded.size());
      batch.push_back({number, item->id, item});
    }
    if (batch.empty()) {
      toSend_.wait(lock);
      continue;
    }
    std::shared_ptr<Session> session = session_;
    lock.unlock();
    for (const auto& [number, id, item] : batch) publish(*session, number, id, item->encoded);
    batch.clear();
    session.reset();
    lock.lock();
  }
}

void Outbox::publish(Session& session, std::uint64_t number, std::uint64_t id, const Encoded& encoded) {
  if (encoded.size() > largestMessage_) return conclude(number, "it is larger than this broker takes");
  std::array<char, kIdLength + 1> text{};
  std::format_to(text.data(), "{:016x}{:016x}", origin_, id);
  session.send(
      *encoded.toMessage(settings_.subject, session.inbox() + "." + std::to_string(number), text.data()));
}

void Outbox::onMessage(Message message) {
  const std::string_view subject = natsMsg_GetSubject(message.get());
  std::uint64_t number = 0;
  if (std::from_chars(subject.begin() + subject.rfind('.') + 1, subject.end(), number).ec != std::errc())
    return;

  const PublishAnswer answer = PublishAnswer::read(dataOf(*message));
  switch (answer.kind) {
    case PublishAnswer::Kind::Stored:
    case PublishAnswer::Kind::TooLarge:
      return conclude(number,
                      answer.kind == PublishAnswer::Kind::Stored ? "" : "the stream says: " + answer.cause);
    case PublishAnswer::Kind::Refused:
      if (refusals_.admit()) log_.warn("events wait, because the stream refuses them: ", answer.cause);
      return retry(number, false);
    case PublishAnswer::Kind::IdTaken:
      return retry(number, true);
    case PublishAnswer::Kind::Unrelated:
      return;
  }
}

void Outbox::retry(std::uint64_t number, bool idIsTaken) {
  const std::lock_guard lock(mutex_);
  const auto moved = unsent_.insert(inFlight_.extract(number));
  if (!moved.inserted) return;
  // A broker may remember the id of what it has refused, and then store nothing under it.
  Item& item = *moved.position->second;
  if (!item.unansweredAt || (idIsTaken && Clock::now() - *item.unansweredAt > kLongestWaitForAck)) {
    item.id = nextNumber_++;
    item.unansweredAt.reset();
  }
  ++retries_;
  window_ = std::max<std::size_t>(1, window_ / 2);
  pausedUntil_ = Clock::now() + kPauseAfterRefusal;
  toSend_.notify_one();
}

/// With no `refusal`, the broker has stored it.
void Outbox::conclude(std::uint64_t number, const std::string& refusal) {
  std::unique_lock lock(mutex_);
  auto node = inFlight_.extract(number);
  if (!node) return;
  lock.unlock();
  const std::size_t bytes = node.mapped()->encoded.size();
  if (refusal.empty()) {
    tellCompletionQueue<api::SinkDrainedEvent>(self_, node.mapped()->event, log_);
  } else {
    log_.error("an event of ", bytes, " bytes cannot be stored: ", refusal);
    giveUp(node.mapped()->event, core::Receipt::Fate::Failed);
  }
  node = {};

  lock.lock();
  --held_;
  heldBytes_ -= bytes;
  window_ = std::min(window_ + 1, settings_.maxInFlight);
  if (!unsent_.empty()) toSend_.notify_one();
  // Waking the stage for each single place would cost two context switches an event.
  if (held_ <= settings_.maxInFlight * 3 / 4) concluded_.notify_all();
}

}  // namespace seda::sandstorm::nats
