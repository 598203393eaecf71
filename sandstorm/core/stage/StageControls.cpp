#include <sandstorm/core/stage/PathController.h>
#include <sandstorm/core/stage/StageControls.h>

#include <climits>
#include <cmath>

namespace seda::sandstorm::core {
namespace {

/// Only a stage with an event in each period gets passes. With a period of 1 ms, a thousand stages on one
/// core would fall below that by asking their controllers, and stay there.
constexpr Millis kPassPeriod{10};
constexpr double kMostPasses = 1024;

/// After a turn this long, the next event is measured.
constexpr Millis kSlowTurn{1};

/// Passes are charged late, and to every class. So they are given only for the tokens above this share of
/// each bucket, and a burst that follows gets at least the rest.
constexpr double kFullBucket = 0.99;

}  // namespace

StageControls::StageControls(const StageSettings& settings, EventQueue& queue, Executor& executor,
                             api::StageStatsIF& stats, AlarmClock& clock, std::weak_ptr<void> owner)
    : settings_(settings),
      queue_(queue),
      executor_(executor),
      stats_(stats),
      clock_(clock),
      owner_(std::move(owner)) {
  setRates(settings.rateLimits);
  if (settings.controlsPath) {
    responseTime_ = std::make_shared<PathController>(
        *settings.responseTime, std::shared_ptr<api::StageStatsIF>(owner_.lock(), &stats));
  } else if (settings.responseTime) {
    auto controller = std::make_shared<ResponseTimeController>(*settings.responseTime, queue, stats);
    stageTime_ = controller.get();
    responseTime_ = std::move(controller);
  }
  if (rateLimit_.classes() > 0 || responseTime_) queue.setGate(*this);
  if (settings.batchSize) batchSizer_.emplace(*settings.batchSize, Clock::now());
  if (settings.poolSize) {
    poolSizer_.emplace(*settings.poolSize, Clock::now());
    clock.start();
  }
}

void StageControls::setRates(const std::vector<StageSettings::RateLimit>& limits) {
  rateLimit_.keepClasses(limits.size());
  for (int i = 0; i < std::ssize(limits); ++i) {
    if (i == rateLimit_.classes()) rateLimit_.addClass(limits[i].rate, limits[i].depth);
    rateLimit_.with(i, [&](TokenBucket& bucket, TimePoint now) {
      bucket.setDepth(limits[i].depth);
      bucket.setRate(limits[i].rate, now);
    });
  }
}

void StageControls::revise(const StageSettings& before, const StageSettings& after) {
  if (after.rateLimits != before.rateLimits) {
    const auto asking = queue_.lockGate();
    settlePasses();
    {
      const std::lock_guard lock(mutex_);
      setRates(after.rateLimits);
    }
    queue_.setGate(*this);
  }
  if (before.responseTime && after.responseTime) {
    const std::vector<double>& targets = after.responseTime->targets;
    for (int i = 0; i < std::ssize(targets); ++i) {
      if (targets[i] != before.responseTime->targets[i]) responseTime_->setClassTarget(i, targets[i]);
    }
  }
  const std::lock_guard lock(mutex_);
  if (!poolSizer_ || (after.poolSize == before.poolSize && after.concurrency == before.concurrency)) return;
  PoolSizer::Settings pool =
      after.poolSize.value_or(PoolSizer::Settings{.least = after.concurrency, .most = after.concurrency});
  pool.initial = after.concurrency != before.concurrency
                     ? after.concurrency
                     : std::clamp(poolSizer_->size(), pool.least, pool.most);
  poolSizer_->restart(pool);
}

bool StageControls::admit(Outgoing& outgoing) {
  settlePasses();
  if (!admitEach(outgoing)) return false;
  grantPasses(outgoing.size());
  return true;
}

void StageControls::settlePasses() {
  passesUsed_ = passes_ > 0 ? std::exchange(passes_, 0) - queue_.exchangePasses(0, 0) : 0;
  if (passesUsed_ == 0) return;
  for (int i = 0; i < rateLimit_.classes(); ++i)
    rateLimit_.with(i, [&](TokenBucket& bucket, TimePoint now) { bucket.charge(now, passesUsed_); });
  if (stageTime_ != nullptr) stageTime_->countUnmeasured(passesUsed_);
}

void StageControls::grantPasses(std::size_t admitted) {
  if (VirtualTime::current != nullptr) return;  // any number of events come in no time
  if (settings_.controlsPath) return;
  const TimePoint now = Clock::now();
  const Nanos gap = now - std::exchange(grantedAt_, now);
  if (gap >= 2 * kPassPeriod) return;
  const auto lately = static_cast<double>(passesUsed_ + admitted);
  double passes =
      std::min({lately * toSeconds(kPassPeriod) / toSeconds(gap + Nanos(1)), 2 * lately, kMostPasses});
  double below = UINT32_MAX;
  for (int i = 0; i < rateLimit_.classes(); ++i) {
    rateLimit_.with(i, [&](TokenBucket& bucket, TimePoint time) {
      if (bucket.rate() >= 0) passes = std::min(passes, bucket.tokens(time) - kFullBucket * bucket.depth());
    });
  }
  if (stageTime_ != nullptr) {
    below = std::min(stageTime_->unmeasuredAllowed(), kMostPasses);
    passes = std::min(passes, below);
  }
  if (passes < 1) return;
  if (stageTime_ != nullptr) stageTime_->expectUnmeasured(now);
  passes_ = static_cast<std::uint32_t>(passes);
  queue_.exchangePasses(passes_, static_cast<std::uint32_t>(below));
}

bool StageControls::admitEach(Outgoing& outgoing) {
  const api::EventBatch events = outgoing.events();
  for (std::size_t paid = 0; rateLimit_.classes() > 0 && paid < events.size(); ++paid) {
    if (rateLimit_.take(*events[paid])) continue;
    refund(events.first(paid));
    return false;
  }
  if (!responseTime_ || responseTime_->admit(outgoing)) return true;
  refund(events);
  return false;
}

void StageControls::refund(api::EventBatch events) noexcept {
  if (rateLimit_.classes() == 0) return;
  for (const api::EventPtr& event : events) rateLimit_.giveBack(*event);
}

void StageControls::turnBegan() {
  if (settings_.poolSize && !resizeAlarmSet_ && !resizeAlarmSet_.exchange(true)) resizePoolLater();
}

void StageControls::turnEnded(TimePoint now, std::size_t events, Nanos elapsed) {
  if (stageTime_ != nullptr && elapsed >= kSlowTurn) withdrawPasses();
  if (!settings_.batchSize) return;
  const std::lock_guard lock(mutex_);
  const std::size_t limit = batchSizer_->record(now, events, elapsed);
  queue_.withDispatcher([&](Dispatcher& dispatcher) { dispatcher.setBatchLimit(limit); });
}

std::optional<int> StageControls::concurrency() const {
  const std::lock_guard lock(mutex_);
  return poolSizer_ ? std::optional(poolSizer_->size()) : std::nullopt;
}

void StageControls::resizePoolLater() {
  clock_.set(Clock::now() + settings_.poolSizeDelay, [this, owner = owner_](bool due) {
    if (const auto alive = owner.lock(); alive && due) resizePool();
  });
}

void StageControls::resizePool() {
  // Cleared first: a turn that begins after the snapshot then sets the alarm itself.
  resizeAlarmSet_ = false;
  const EventQueue::Snapshot queue = queue_.snapshot();
  if (queue.concurrency == 0) return;
  const std::size_t held = queue.heldBySorter - std::min(queue.heldBySorter, queue.declined + queue.running);
  const int mostRunning =
      queue_.withDispatcher([](Dispatcher& dispatcher) { return dispatcher.takeMostRunning(); });
  std::unique_lock lock(mutex_);
  const int size = poolSizer_->update(
      {.now = Clock::now(),
       .offered = queue.counts.accepted + queue.counts.refused,
       .finished = queue.counts.handled + queue.counts.failed,
       .waiting = queue.paused || queue.full ? 0 : queue.waiting + held,  // more threads would not help
       .mostRunning = mostRunning});
  const int least = poolSizer_->settings().least;
  lock.unlock();
  if (size != queue.concurrency) {
    executor_.setLimit(size);
    queue_.withDispatcher([&](Dispatcher& dispatcher) {
      if (dispatcher.concurrency() > 0) dispatcher.setConcurrency(size);
    });
  }
  if (!queue.idle || size > least) turnBegan();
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

std::vector<Figure> StageControls::figures() const {
  std::vector<Figure> all;
  const auto add = [&](const std::string& name, const char* help, auto value) {
    all.push_back({"sandstorm_" + name, help, static_cast<double>(value)});
  };
  if (responseTime_) {
    const ResponseTimeGate::State state = responseTime_->state();
    add("rt_controller_target_seconds", "The target for the 90th percentile of response time.",
        responseTime_->getTarget() / 1000);
    add("rt_controller_p90_seconds", "The recent 90th percentile of response time.",
        std::max(stats_.get90thRT(), 0.0) / 1000);
    add("rt_controller_outstanding", "Events, or requests of a path, that are admitted and unfinished.",
        state.outstanding);
    add("rt_controller_shedding", "1 while the controller limits admission.", state.limit.has_value());
    if (state.limit)
      add("rt_controller_limit", "What it admits while shedding: a backlog or a rate, by its type.",
          *state.limit);
  }
  const std::lock_guard lock(mutex_);
  for (int i = 0; i < rateLimit_.classes(); ++i) {
    if (rateLimit_.with(i, [](TokenBucket& bucket, TimePoint) { return bucket.rate() < 0; })) continue;
    add("rate_limit_tokens", "Events that the rate limit would admit at once.",
        rateLimit_.with(i,
                        [](TokenBucket& bucket, TimePoint now) { return std::floor(bucket.tokens(now)); }));
    all.back().labels = {{"class", std::to_string(i)}};
  }
  if (poolSizer_) {
    add("pool_controller_threads", "The concurrency that the controller has chosen.", poolSizer_->size());
    add("pool_controller_throughput", "The events a second that it last measured.", poolSizer_->throughput());
  }
  if (batchSizer_) {
    add("batch_controller_size", "The batch size that the controller has chosen.", batchSizer_->size());
    add("batch_controller_throughput", "The events a second of handling that it last measured.",
        batchSizer_->throughput());
  }
  return all;
}

}  // namespace seda::sandstorm::core
