// The stages that need no client: they keep messages of their own going round, to show a controller at work.
#include <atomic>
#include <iostream>
#include <mutex>
#include <random>

#include "Message.h"

namespace seda::sandstorm::simplesa {

using namespace api;
using namespace std::chrono_literals;

/// Prints its throughput each second, and runs until the stop.
class Treadmill : public EventHandlerIF {
 public:
  void init(ConfigDataIF& config) override {
    loops_ = static_cast<int>(readNumber(config, "num_loops", 0));
    name_ = config.getStage()->getName();
    self_ = config.getStage()->getSink();
    config.getManager().getSignalMgr().registerSignal(
        ShutdownSignal(), core::makeSink([stopping = stopping_](const EventPtr&) { *stopping = true; }));
    for (int i = 0; i < population_; ++i) self_->enqueue_lossy(makeEvent<Message>());
  }

 protected:
  explicit Treadmill(int population) : population_(population) {}

  [[nodiscard]] bool isStopping() const { return *stopping_; }

  /// Draws `num_loops` random numbers, or that part of them.
  void work(int part = 1) const {
    thread_local std::mt19937 random;
    [[maybe_unused]] volatile std::uint32_t drawn = 0;
    for (int i = 0; i < loops_ / part; ++i) drawn = random();
  }

  void passOn(EventPtr event) {
    if (messageOf(event).client) return reply(std::move(event), Message::Status::Served);
    if (isStopping()) return;
    self_->enqueue_signal(std::move(event));  // a refusal would thin them out

    const std::lock_guard lock(mutex_);
    ++laps_;
    const std::chrono::duration<double> elapsed = core::ssTimer::now() - since_;
    if (elapsed < 1s) return;
    std::cout << name_ << ": " << static_cast<long>(std::exchange(laps_, 0) / elapsed.count())
              << " msgs/sec\n"
              << std::flush;
    since_ = core::ssTimer::now();
  }

 private:
  const int population_;
  const std::shared_ptr<std::atomic<bool>> stopping_ = std::make_shared<std::atomic<bool>>(false);
  int loops_ = 0;
  std::string name_;
  SinkPtr self_;
  std::mutex mutex_;
  int laps_ = 0;
  std::chrono::steady_clock::time_point since_ = core::ssTimer::now();
};

/// Gains from batches: in each, only one message in `batch_size` costs the whole work, and the rest a
/// twentieth.
class Batch final : public Treadmill {
 public:
  Batch() : Treadmill(10'000) {}

  void init(ConfigDataIF& config) override {
    size_ = static_cast<std::size_t>(readNumber(config, "batch_size", 1));
    Treadmill::init(config);
  }

  void handleEvent(EventPtr event) override { handleEvents({&event, 1}); }

  void handleEvents(EventBatch events) override {
    for (std::size_t i = 0; i < events.size(); ++i) {
      if (!isStopping()) work(i % size_ == 0 ? 1 : 20);
      passOn(std::move(events[i]));
    }
  }

 private:
  std::size_t size_ = 1;
};

/// Gains from a second thread and little from more: every other message does its work under one lock.
class Contended final : public Treadmill {
 public:
  Contended() : Treadmill(1000) {}

  void handleEvent(EventPtr event) override {
    if (!isStopping()) {
      thread_local std::minstd_rand coin(std::random_device{}());
      std::unique_lock lock(contended_, std::defer_lock);
      if (std::bernoulli_distribution()(coin)) lock.lock();
      work();
    }
    passOn(std::move(event));
  }

 private:
  std::mutex contended_;
};

}  // namespace seda::sandstorm::simplesa

SANDSTORM_PLUGIN_CLASS(seda::sandstorm::simplesa::Batch, "ProcessStageBatch")
SANDSTORM_PLUGIN_CLASS(seda::sandstorm::simplesa::Contended, "ProcessStageComplex")
