#pragma once

#include <sandstorm/core/core.h>

#include <map>

#include "DeadLetters.h"
#include "Link.h"
#include "PullWindow.h"

namespace seda::sandstorm::nats {

/// Takes messages from the broker for a stage, and keeps each alive there until its event's receipt says what
/// has become of it. One thread does all the talking, so no stage ever waits for the broker.
class Intake final : private Link::Owner {
 public:
  struct Options {
    explicit Options(const api::ConfigDataIF& config, const Settings& settings);

    api::SinkPtr next;
    Millis ackWait;
    bool ackWaitIsGiven;
    std::uint64_t maxDeliver;
    std::string deadLetter;
  };

  Intake(const Settings& settings, Options options, const api::LoggerIF& log);
  Intake(const Intake&) = delete;
  Intake& operator=(const Intake&) = delete;

  /// Acknowledges what has been handled, and gives the rest back.
  ~Intake() override;

  void startPulling();

  /// For good.
  void stopPulling();

  [[nodiscard]] bool isConnected() const;
  [[nodiscard]] int held() const;
  [[nodiscard]] int lag() const { return lag_; }
  [[nodiscard]] int redeliveries() const { return redeliveries_; }
  [[nodiscard]] int deadLetters() const { return deadLetters_.count(); }

 private:
  using Fate = core::Receipt::Fate;

  /// A message's number in the stream and the time at which it was stored. A stream that is made anew reuses
  /// the numbers.
  using Key = std::pair<std::uint64_t, std::int64_t>;

  struct Delivery {
    Key key;
    Message message;
    std::uint64_t number;  ///< Which delivery of the message this is, from 1.
  };
  using DeliveryPtr = std::shared_ptr<Delivery>;

  struct Verdict {
    Key key;
    Fate fate;
    std::string hopeless{};  ///< If it is set, why another delivery would not help.
  };

  /// What receipts and the next stage write to. They may come when the intake has gone.
  struct Shared {
    std::mutex mutex;  ///< It guards the intake's shared fields too.
    std::condition_variable changed;
    std::vector<Verdict> verdicts;
    bool roomCame = false;

    void post(Verdict verdict);
  };

  enum class Phase { Waiting, Pulling, Stopping, Closing };

  void prepare(Session& session) override;
  void check(Session& session) override;
  void useSession(std::shared_ptr<Session> session) override;
  void onMessage(Message message) override;

  void onStatus(std::string_view status);
  void prodBroker(Session& session, std::int64_t times);

  void pump();
  void finish(Session* session);
  void enter(Phase phase);
  bool handOver();
  static api::RequestContext contextFor(const Delivery& delivery);
  api::EventPtr eventFor(const Delivery& delivery);
  void giveBackUnbegun();
  void settle(Session& session);
  void answer(Session& session, const Delivery& delivery, const Verdict& verdict);
  [[nodiscard]] bool isLastChance(const Delivery& delivery) const;
  void keepAlive(Session& session);
  void pull(Session& session);

  const Settings& settings_;
  const Options options_;
  const api::LoggerIF& log_;
  std::atomic<int> lag_{0};
  std::atomic<int> redeliveries_{0};
  DeadLetters deadLetters_;
  Throttle refusedPulls_;
  std::atomic<Millis> ackWait_;  ///< The lower of the initarg and the consumer's own setting.

  /// The consumer gives no message more often than this.
  std::atomic<std::uint64_t> lastDelivery_{UINT64_MAX};

  // The link's thread's.
  std::string stream_;
  std::string consumer_;

  const std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  Phase phase_ = Phase::Waiting;
  std::shared_ptr<Session> session_;
  std::string pullSubject_;
  std::map<Key, DeliveryPtr> held_;
  std::vector<DeliveryPtr> arrived_;
  Clock::time_point arrivedAt_;
  PullWindow window_;
  bool news_ = false;

  // The pump's.
  std::deque<DeliveryPtr> ready_;
  api::EventPtr refused_;  ///< The event of the first of those, if the stage has had no room for it.
  core::RoomWaiter room_;
  core::RoomWaiter::Retry retry_;
  bool lastWentAlone_ = false;
  Clock::time_point handedOverAt_;
  Clock::time_point keptAliveAt_;

  std::thread pump_;
  std::optional<Link> link_;
};

}  // namespace seda::sandstorm::nats
