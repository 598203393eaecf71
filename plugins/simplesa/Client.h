#pragma once

#include <iostream>
#include <random>

#include "Tally.h"

namespace seda::sandstorm::simplesa {

using namespace api;
using namespace std::chrono_literals;

/// Sends `num_msgs` messages to `recv_handler`, `rate` a second however they fare, and reports on the
/// replies.
class Client : public EventHandlerIF, public SingleThreadedEventHandlerIF {
 public:
  Client() = default;

  void init(ConfigDataIF& config) override {
    manager_ = &config.getManager();
    self_ = config.getStage()->getSink();
    rate_ = readNumber(config, "rate", 0.001, 100);
    total_ = static_cast<std::int64_t>(readNumber(config, "num_msgs", 1, 1000));
    connect(config);
  }

  void handleEvent(EventPtr event) override {
    if (event_cast<StagesInitializedSignal>(event) != nullptr) {
      begin();
    } else if (event == tick_) {
      sendWhatIsDue();
    } else {
      count(messageOf(event));
    }
  }

  void destroy() override {
    if (whole_) whole_->print(std::cout, answered_ == total_ ? "Total" : "Total, until the stop");
  }

 protected:
  Client(std::initializer_list<double> shares, std::vector<double> deadlines)
      : classes_(shares), deadlines_(std::move(deadlines)) {}

  /// It sees to it that begin() is called.
  virtual void connect(ConfigDataIF& config) {
    server_ = manager_->getStage(config.requireString("recv_handler"))->getSink();
    manager_->getSignalMgr().registerSignal(StagesInitializedSignal(), self_);
  }

  virtual void offer(const std::shared_ptr<Message>& message) {
    if (!server_->enqueue_lossy(message)) reply(message, Message::Status::Refused);
  }

  /// The time from one message to the next, as a multiple of the mean.
  virtual double drawGap() { return 1; }

  void begin() {
    start_ = core::ssTimer::now();
    sendWhatIsDue();
  }

 private:
  static constexpr std::size_t kReportEvery = 200;

  /// At a rate that this stage cannot reach, replies must still get their turn.
  static constexpr int kMostAtOnce = 10'000;

  [[nodiscard]] auto dueTime() const {
    return start_ + std::chrono::round<std::chrono::nanoseconds>(1.0s * gaps_ / rate_);
  }

  void sendWhatIsDue() {
    const auto now = core::ssTimer::now();
    for (int burst = 0; sent_ < total_ && dueTime() <= now && burst < kMostAtOnce; ++sent_, ++burst) {
      const auto message = makeEvent<Message>();
      message->timestamp = dueTime();
      gaps_ += drawGap();
      message->requestClass = classes_(random_);
      message->measured = sent_ >= total_ / 10;  // the rest warm the stages up
      message->client = self_;
      if (message->measured && !whole_) {
        whole_.emplace(deadlines_);
        recent_.emplace(deadlines_);
      }
      offer(message);
    }
    if (sent_ < total_) timer_.registerEvent(dueTime(), tick_, self_);
  }

  void count(const Message& message) {
    if (++answered_ == total_) manager_->shutdown(0);
    if (!message.measured) return;
    whole_->add(message);
    recent_->add(message);
    if (recent_->size() < kReportEvery || core::ssTimer::now() < nextReport_) return;
    recent_->print(std::cout, "Latest");
    recent_.emplace(deadlines_);
    nextReport_ = core::ssTimer::now() + 1s;
  }

  std::discrete_distribution<int> classes_;
  std::vector<double> deadlines_;
  std::mt19937 random_;
  ManagerIF* manager_ = nullptr;
  SinkPtr self_;
  SinkPtr server_;
  double rate_ = 0;
  double gaps_ = 0;
  std::int64_t total_ = 0;
  std::int64_t sent_ = 0;
  std::int64_t answered_ = 0;
  std::chrono::steady_clock::time_point start_;
  std::chrono::steady_clock::time_point nextReport_;
  std::optional<Tally> whole_;
  std::optional<Tally> recent_;
  const EventPtr tick_ = makeEvent<core::NullElement>();
  core::ssTimer timer_;
};

}  // namespace seda::sandstorm::simplesa
