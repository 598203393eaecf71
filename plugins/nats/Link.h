#pragma once

#include <condition_variable>
#include <thread>

#include "Session.h"

namespace seda::sandstorm::nats {

/// Keeps a session with the broker for as long as it exists, and logs when there is none. Its thread
/// connects, and watches the broker.
class Link {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;

    /// These may throw BrokerError, which ends the session. The second is called once a second.
    virtual void prepare(Session& session) = 0;
    virtual void check(Session& session) = 0;

    /// Null when it has broken.
    virtual void useSession(std::shared_ptr<Session> session) = 0;
    virtual void onMessage(Message message) = 0;
  };

  Link(const Settings& settings, const api::LoggerIF& log, Owner& owner);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link();

 private:
  void keep();
  void serve(const std::shared_ptr<Session>& session);
  void report(const std::string& cause, bool wasConnected);

  /// Returns false if the link is ending.
  bool rest(Millis span, const Session* unlessBroken = nullptr);

  const Settings& settings_;
  const api::LoggerIF& log_;
  Owner& owner_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool ending_ = false;

  // The thread's.
  std::string reportedCause_;
  Clock::time_point reportedAt_;
  bool reportedAsConnected_ = false;

  std::thread thread_;
};

/// Lets a warning that could repeat without end through once in ten seconds. Any thread may use it.
class Throttle {
 public:
  bool admit() {
    Clock::time_point next = next_;
    return Clock::now() >= next &&
           next_.compare_exchange_strong(next, Clock::now() + std::chrono::seconds(10));
  }

 private:
  std::atomic<Clock::time_point> next_{};
};

}  // namespace seda::sandstorm::nats
