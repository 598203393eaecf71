#include "Link.h"

namespace seda::sandstorm::nats {
namespace {

constexpr Millis kFirstRetry{50};
constexpr Millis kSlowestRetry{1000};
constexpr Millis kCheckPeriod{1000};
constexpr Millis kRepeatPeriod{10'000};

}  // namespace

Link::Link(const Settings& settings, const api::LoggerIF& log, Owner& owner)
    : settings_(settings), log_(log), owner_(owner), thread_([this] { keep(); }) {}

Link::~Link() {
  {
    const std::lock_guard lock(mutex_);
    ending_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

bool Link::rest(Millis span, const Session* unlessBroken) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, span,
                    [&] { return ending_ || (unlessBroken != nullptr && unlessBroken->isBroken()); });
  return !ending_;
}

void Link::keep() {
  const auto wake = [this] {
    const std::lock_guard lock(mutex_);
    changed_.notify_all();
  };
  Millis pause{};
  while (rest(pause)) {
    pause = std::clamp(2 * pause, kFirstRetry, kSlowestRetry);
    std::shared_ptr<Session> session;
    try {
      session = std::make_shared<Session>(settings_, wake);
      owner_.prepare(*session);
    } catch (const std::exception& error) {
      report(session && session->wasDenied() ? session->close() : error.what(), false);
      continue;
    }
    const Clock::time_point began = Clock::now();
    serve(session);
    const bool denied = session->wasDenied();
    if (rest({}) || denied) report(session->close(), true);
    if (Clock::now() - began > kSlowestRetry && !denied) pause = kFirstRetry;
  }
}

void Link::serve(const std::shared_ptr<Session>& session) {
  if (!std::exchange(reportedAsConnected_, true))
    log_.info("connected to NATS at ", settings_.serversForLog, " for the subject ", settings_.subject);
  session->setReader([this](Message message) { owner_.onMessage(std::move(message)); });
  owner_.useSession(session);
  try {
    while (rest(kCheckPeriod, session.get()) && !session->isBroken() && !session->wasDenied())
      owner_.check(*session);
    session->breakOff("the stage has ended");
  } catch (const std::exception& error) {
    session->breakOff(error.what());
  }
  session->setReader(nullptr);
  owner_.useSession(nullptr);
}

/// What keeps it from connecting is said once. What ends one session after another is repeated now and then.
void Link::report(const std::string& cause, bool wasConnected) {
  const bool isDue = wasConnected ? Clock::now() - reportedAt_ >= kRepeatPeriod : reportedAsConnected_;
  if (cause == reportedCause_ && !isDue) return;
  reportedCause_ = cause;
  reportedAt_ = Clock::now();
  reportedAsConnected_ = false;
  log_.warn("NATS at ", settings_.serversForLog, " is not available, and will be tried until it is: ", cause);
}

}  // namespace seda::sandstorm::nats
