#include "Outbox.h"

namespace seda::sandstorm::nats {
namespace {

constexpr int kDefaultQueue = 1024;
constexpr Millis kLookForClose{100};

/// Refuses, at enqueue, what could never be sent, and bounds what the application's own threads, which cannot
/// be paused, put in a queue that has no threshold.
class Doorkeeper final : public api::EnqueuePredicateIF {
 public:
  Doorkeeper(api::SinkIF& queue, bool hasThreshold, const Outbox& outbox)
      : queue_(queue), hasThreshold_(hasThreshold), outbox_(outbox) {}

  bool accept(const api::QueueElementIF& event) override {
    if (!hasThreshold_ && !core::RoomWaiter::hasRoom(queue_, kDefaultQueue) && !core::Pauser::callersTurn())
      return false;
    const Encoded trial(event, outbox_.largestMessage());
    return true;
  }

 private:
  api::SinkIF& queue_;
  const bool hasThreshold_;
  const Outbox& outbox_;
};

}  // namespace

/// Stands where a stage stood that has moved to other machines.
class Sender final : public api::EventHandlerIF,
                     public api::SingleThreadedEventHandlerIF,
                     public std::enable_shared_from_this<Sender> {
 public:
  void init(api::ConfigDataIF& config) override {
    const api::StagePtr stage = config.getStage();
    manager_ = &config.getManager();
    self_ = stage->getSink();
    patience_ = Millis(manager_->getConfig().getInt("global.shutdownTimeout"));
    outbox_.emplace(settings_.emplace(config), stage->getLogger(), self_);

    const int threshold = manager_->getConfig().getInt("stages." + stage->getName() + ".queueThreshold",
                                                       config.getInt("queueThreshold"));
    self_->setEnqueuePredicate(std::make_shared<Doorkeeper>(*self_, threshold >= 0, *outbox_));
    onStop_ = core::makeSink([weak = weak_from_this()](const api::EventPtr&) {
      if (const auto sender = weak.lock()) {
        sender->beginStop();
        sender->queueLastCall();
      }
    });
    manager_->getSignalMgr().registerSignal(api::ShutdownSignal(), onStop_);

    api::ProfilerIF& profiler = manager_->getProfiler();
    profiler.add(stage->getName() + " NATS connected", [this] { return outbox_->isConnected() ? 1 : 0; });
    profiler.add(stage->getName() + " NATS unconfirmed", [this] { return outbox_->unconfirmed(); });
    profiler.add(stage->getName() + " NATS retries", [this] { return outbox_->retries(); });
  }

  void handleEvent(api::EventPtr event) override {
    if (event == lastCall_) {
      lastCallQueued_ = false;
      await(&Outbox::awaitEmpty);
    } else {
      add(event, false);
    }
  }

  /// It goes to the broker all the same, with no time left, so that it ends as a dead letter.
  void handleExpired(api::EventPtr event) override { add(event, true); }

  /// destroy() would wait for as long as an outage lasts, with the stage paused.
  std::string saveState() override {
    if (!outbox_->awaitEmpty(Clock::now() +
                             Millis(manager_->getConfig().getInt("global.control.swapTimeout"))))
      throw std::runtime_error("the broker has yet to confirm some events");
    return {};
  }

  void destroy() override {
    manager_->getSignalMgr().deregisterSignal(api::ShutdownSignal(), onStop_);
    await(&Outbox::awaitEmpty);
    if (const std::size_t lost = outbox_->close(); lost > 0)
      throw api::SinkException(std::to_string(lost) +
                               " accepted events are unconfirmed: the broker may not have them");
  }

 private:
  static constexpr Clock::time_point kNever = Clock::time_point::max();

  void add(const api::EventPtr& event, bool isExpired) {
    if (!outbox_->hasRoom() && !awaitRoom()) return outbox_->giveUp(event, core::Receipt::Fate::Discarded);
    try {
      outbox_->add(event, isExpired);
    } catch (const api::BadQueueElementException&) {
      // It came before `init`, as a signal, or past a predicate that has replaced ours.
      outbox_->giveUp(event, core::Receipt::Fate::Failed);
      throw;
    }
    if (deadline_.load() != kNever) queueLastCall();
  }

  /// In a stop the stage stays busy until all is confirmed. The stop then waits, and completion queues are
  /// still open.
  void queueLastCall() {
    if (!lastCallQueued_.exchange(true)) self_->enqueue_signal(api::EventPtr(lastCall_));
  }

  void beginStop() {
    Clock::time_point unset = kNever;
    deadline_.compare_exchange_strong(unset, Clock::now() + patience_);
  }

  /// Meanwhile the stage counts as paused, so its senders stay paused however long an outage lasts.
  bool awaitRoom() {
    broker_.pauseCaller(true);
    const bool hasRoom = await(&Outbox::awaitRoom);
    broker_.resumeAll();
    return hasRoom;
  }

  /// For as long as it takes, unless the runtime or this stage is stopping.
  bool await(bool (Outbox::*condition)(Clock::time_point)) {
    while (!(*outbox_.*condition)(std::min(deadline_.load(), Clock::now() + kLookForClose))) {
      if (self_->isClosed()) beginStop();
      if (Clock::now() >= deadline_.load()) return false;
    }
    return true;
  }

  api::ManagerIF* manager_ = nullptr;
  api::SinkPtr self_;
  Millis patience_{};
  std::optional<Settings> settings_;
  std::optional<Outbox> outbox_;
  std::atomic<Clock::time_point> deadline_{kNever};
  const api::EventPtr lastCall_ = api::makeEvent<core::NullElement>();
  std::atomic<bool> lastCallQueued_{false};
  api::SinkPtr onStop_;
  core::Pauser broker_{"the broker"};
};

}  // namespace seda::sandstorm::nats

SANDSTORM_PLUGIN_CLASS(seda::sandstorm::nats::Sender, "sandstorm.nats.Sender")
