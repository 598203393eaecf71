#include <sandstorm/core/stage/StageControls.h>

#include <climits>

namespace seda::sandstorm::core {

StageControls::StageControls(const StageSettings& settings, EventQueue& queue, Executor& executor,
                             api::StageStatsIF& stats, AlarmClock& clock, std::weak_ptr<void> owner)
    : settings_(settings),
      queue_(queue),
      executor_(executor),
      stats_(stats),
      clock_(clock),
      owner_(std::move(owner)) {
  if (const auto classes = static_cast<int>(settings.rateLimits.size()); classes > 0) {
    rateLimit_.emplace(nullptr, classes, -1, INT_MAX);
    for (int i = 0; i < classes; ++i) {
      rateLimit_->setDepth(i, settings.rateLimits[i].depth);
      rateLimit_->setTargetRate(i, settings.rateLimits[i].rate);
    }
  }
  if (settings.responseTime) responseTime_.emplace(*settings.responseTime, queue, stats);
  if (rateLimit_ || responseTime_) queue.setGate(*this);
  if (settings.batchSize) batchSizer_.emplace(*settings.batchSize, Clock::now());
  if (settings.poolSize) {
    poolSizer_.emplace(*settings.poolSize, Clock::now());
    clock.start();
  }
}

bool StageControls::admit(api::EventBatch events) {
  for (std::size_t paid = 0; rateLimit_ && paid < events.size(); ++paid) {
    if (rateLimit_->accept(*events[paid])) continue;
    returnTokens(events.first(paid));
    return false;
  }
  if (!responseTime_ || responseTime_->admit(events)) return true;
  returnTokens(events);
  return false;
}

void StageControls::refund(api::EventBatch events) noexcept {
  returnTokens(events);
  if (responseTime_) responseTime_->refund(events);
}

void StageControls::returnTokens(api::EventBatch events) noexcept {
  if (!rateLimit_) return;
  for (const api::EventPtr& event : events) rateLimit_->refund(*event);
}

void StageControls::turnBegan() {
  if (settings_.poolSize && !watchingPool_ && !watchingPool_.exchange(true)) resizePoolLater();
}

void StageControls::turnEnded(TimePoint now, std::size_t events, Nanos elapsed) {
  if (!settings_.batchSize) return;
  const std::lock_guard lock(mutex_);
  queue_.setBatchLimit(batchSizer_->record(now, events, elapsed));
}

int StageControls::concurrency() const {
  const std::lock_guard lock(mutex_);
  return poolSizer_ ? poolSizer_->size() : settings_.concurrency;
}

void StageControls::resizePoolLater() {
  clock_.set(Clock::now() + settings_.poolSizeDelay, [this, owner = owner_](bool due) {
    if (const auto alive = owner.lock(); alive && due) resizePool();
  });
}

void StageControls::resizePool() {
  // Cleared first: a turn that begins after the snapshot then sets the alarm itself.
  watchingPool_ = false;
  const EventQueue::Snapshot queue = queue_.snapshot();
  if (queue.concurrency == 0) return;
  const std::size_t held = queue.lent - std::min(queue.lent, queue.withheld + queue.running);
  std::unique_lock lock(mutex_);
  const int size = poolSizer_->update({.now = Clock::now(),
                                       .offered = queue.counts.accepted + queue.counts.refused,
                                       .finished = queue.counts.handled + queue.counts.failed,
                                       .waiting = queue.waiting + held,
                                       .mostRunning = queue_.takeMostRunning()});
  lock.unlock();
  if (size != queue.concurrency) {
    executor_.setLimit(size);
    queue_.adjustConcurrency(size);
  }
  if (!queue.idle || size > settings_.poolSize->least) turnBegan();
}

std::vector<StageControls::Gauge> StageControls::gauges(const std::string& stageName) {
  std::vector<Gauge> all;
  const auto addLocked = [&](const std::string& name, const std::function<double()>& read) {
    all.push_back({name + stageName, [this, read] {
                     const std::lock_guard lock(mutex_);
                     return read();
                   }});
  };
  if (responseTime_) {
    all.push_back({"RTController 90thRT(us) " + stageName, [this] { return 1000 * stats_.get90thRT(); }});
    all.push_back(
        {"RTController outstanding " + stageName, [this] { return responseTime_->state().outstanding; }});
    all.push_back(
        {"RTController limit " + stageName, [this] { return responseTime_->state().limit.value_or(-1); }});
  }
  if (poolSizer_) {
    addLocked("TPController savedThreads ", [this] { return poolSizer_->saved().threads; });
    addLocked("TPController avgThreads ", [this] { return poolSizer_->size(); });
    addLocked("TPController savedThroughput ", [this] { return poolSizer_->saved().rate(); });
    addLocked("TPController avgThroughput ", [this] { return poolSizer_->throughput(); });
  }
  if (batchSizer_) {
    addLocked("AggThrottle throughput for ", [this] { return batchSizer_->throughput(); });
    addLocked("AggThrottle bestThroughput for ", [this] { return batchSizer_->bestThroughput(); });
    addLocked("AggThrottle aggTarget for ", [this] { return static_cast<double>(batchSizer_->size()); });
  }
  return all;
}

}  // namespace seda::sandstorm::core
