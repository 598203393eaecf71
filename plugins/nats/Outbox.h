#pragma once

#include <sandstorm/core/core.h>

#include <map>

#include "Link.h"
#include "Stream.h"

namespace seda::sandstorm::nats {

/// Holds events until the broker has confirmed that it has stored them, and publishes each as often as that
/// takes. Any thread may use it.
class Outbox final : private Link::Owner {
 public:
  /// `self` is the sink that completion events name.
  Outbox(const Settings& settings, const api::LoggerIF& log, api::SinkPtr self);
  Outbox(const Outbox&) = delete;
  Outbox& operator=(const Outbox&) = delete;
  ~Outbox() override;

  /// Before the first connection it is NATS's default.
  [[nodiscard]] std::size_t largestMessage() const { return largestMessage_; }

  [[nodiscard]] bool hasRoom() const;

  /// Each returns whether it is so by `deadline`.
  bool awaitRoom(Clock::time_point deadline);
  bool awaitEmpty(Clock::time_point deadline);

  /// For the running request. Throws as Encoded's constructor does.
  void add(api::EventPtr event, bool isExpired);

  /// Tells the event's completion queue and its receipt that it has not been stored.
  void giveUp(const api::EventPtr& event, core::Receipt::Fate fate);

  /// Ends the connection, and gives up what is left. Returns how many events were ever given up.
  std::size_t close();

  [[nodiscard]] bool isConnected() const;
  [[nodiscard]] int unconfirmed() const;
  [[nodiscard]] int retries() const { return retries_; }

 private:
  struct Item {
    Item(api::EventPtr given, std::size_t limit) : event(std::move(given)), encoded(*event, limit) {}

    const api::EventPtr event;
    Encoded encoded;
    Clock::time_point sentAt;

    /// It stays for as long as the broker may have stored a publish with it, so that a retry is dropped.
    std::uint64_t id = 0;
    std::optional<Clock::time_point> unansweredAt;  ///< When a session last ended before it had answered.
  };
  using Items = std::map<std::uint64_t, std::shared_ptr<Item>>;

  void prepare(Session& session) override;
  void check(Session& session) override;
  void useSession(std::shared_ptr<Session> session) override;
  void onMessage(Message message) override;

  [[nodiscard]] bool isBelowLimits() const;
  [[nodiscard]] bool hasAllowance() const;
  void renewAllowance(std::unique_lock<std::mutex>& lock);
  void pump();
  void publish(Session& session, std::uint64_t number, std::uint64_t id, const Encoded& encoded);
  void conclude(std::uint64_t number, const std::string& refusal);
  void retry(std::uint64_t number, bool idIsTaken);

  const Settings& settings_;
  const api::LoggerIF& log_;
  const api::SinkPtr self_;
  const std::uint64_t origin_;  ///< Sets this sender's message ids apart from all others.
  std::atomic<std::size_t> largestMessage_{1 << 20};
  std::atomic<int> retries_{0};
  std::atomic<std::size_t> givenUp_{0};
  Throttle refusals_;

  mutable std::mutex mutex_;
  std::condition_variable toSend_;
  std::condition_variable concluded_;
  std::shared_ptr<Session> session_;
  Stream stream_;
  Volume allowance_;  ///< What is left of it, if the stream needs headroom.
  Items unsent_;
  Items inFlight_;
  std::uint64_t nextNumber_ = 0;  ///< For items and for message ids.
  std::size_t held_ = 0;          ///< Also while their completion is being reported.
  std::size_t heldBytes_ = 0;
  std::size_t window_;  ///< It halves at each refusal, so that a full stream is not flooded with retries.
  Clock::time_point pausedUntil_;
  bool closing_ = false;

  std::thread pump_;
  std::optional<Link> link_;
};

}  // namespace seda::sandstorm::nats
