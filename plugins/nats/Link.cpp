#include "Link.h"

namespace seda::sandstorm::nats {
namespace {

constexpr Millis kFirstRetry{50};
constexpr Millis kSlowestRetry{1000};
constexpr Millis kCheckPeriod{1000};
constexpr Millis kReadTimeout{50};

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
  std::string lastCause;
  Millis pause{};
  while (rest(pause)) {
    std::string cause;
    pause = std::clamp(2 * pause, kFirstRetry, kSlowestRetry);
    try {
      const auto session = std::make_shared<Session>(settings_);
      owner_.prepare(*session);
      log_.info("connected to NATS at ", settings_.serversForLog, " for the subject ", settings_.subject);
      const Clock::time_point began = Clock::now();
      serve(session);
      if (!rest({})) return;
      if (Clock::now() - began > kSlowestRetry) pause = kFirstRetry;
      lastCause.clear();
      cause = session->cause();
    } catch (const std::exception& error) {
      cause = error.what();
    }
    if (std::exchange(lastCause, cause) != cause)
      log_.warn("NATS at ", settings_.serversForLog,
                " is not available, and will be tried until it is: ", cause);
  }
}

void Link::serve(const std::shared_ptr<Session>& session) {
  std::thread reader([&] {
    while (!session->isBroken()) {
      if (Message message = session->receive(kReadTimeout)) owner_.onMessage(std::move(message));
    }
    const std::lock_guard lock(mutex_);
    changed_.notify_all();
  });
  owner_.useSession(session);
  try {
    while (rest(kCheckPeriod, session.get()) && !session->isBroken()) owner_.check(*session);
    session->breakOff("the stage has ended");
  } catch (const std::exception& error) {
    session->breakOff(error.what());
  }
  reader.join();
  owner_.useSession(nullptr);
}

Session::Stream findWorkQueue(Session& session, const Settings& settings, const api::LoggerIF& log) {
  Session::Stream stream = session.findStream(settings.subject, true);
  if (stream.dropsWhenFull)
    log.warn("the stream ", stream.name, " has limits that drop old messages, so events can be lost");
  return stream;
}

}  // namespace seda::sandstorm::nats
