#include <sandstorm/core/exec/PoolMonitor.h>

namespace seda::sandstorm::core {
namespace {

// A tick costs a wake-up, as much as a whole event does under light load. So ticks slow down while they find
// nothing, and return to the fastest as soon as one does.
constexpr Millis kFastestTick{1};
constexpr Millis kSlowestTick{8};
constexpr Millis kSlowDownAfter{20};

/// With every busy worker set aside, only a slot filled at the moment of setting aside could need a tick.
constexpr Millis kBlockedTick{200};

/// A turn is a long computation once it has used this much CPU time, or, when CPUs are scarce, this much
/// time.
constexpr Millis kLongComputation{10};
constexpr Millis kLongTurn{50};

}  // namespace

PoolMonitor::PoolMonitor(SharedPool& pool) : pool_(pool), thread_([this] { run(); }) {}

PoolMonitor::~PoolMonitor() { thread_.join(); }

void PoolMonitor::run() {
  const ThreadScope thread("sandstorm-mon");
  Nanos tick = kFastestTick;
  TimePoint nextTick = Clock::now();
  TimePoint lastChange = nextTick;
  std::uint64_t wakeups = 0;
  bool quiet = false;
  while (true) {
    const std::uint32_t bell = pool_.monitorBell_.load(std::memory_order_relaxed);
    const TimePoint now = Clock::now();
    const bool isTick = now >= nextTick;
    bool steppedIn = isTick && inspectWorkers(now);
    steppedIn |= supplyWorkers();
    if (steppedIn || now - lastChange >= kSlowDownAfter) {
      tick = steppedIn ? kFastestTick : std::min<Nanos>(2 * tick, kSlowestTick);
      lastChange = now;
    }
    nextTick = isTick ? now + tick : std::min(nextTick, now + tick);

    std::unique_lock lock(pool_.lock_);
    if (pool_.stopping_) return;
    if (pool_.ended_ > 0) {
      lock.unlock();
      pool_.joinEnded();
      continue;
    }
    if (pool_.workerWanted_ && pool_.queue_.size() == 0) pool_.workerWanted_ = false;
    const bool unchanged = pool_.active_.get() == 0 && pool_.queue_.size() == 0 && wakeups == pool_.wakeups_;
    const bool asleep = quiet && unchanged;
    if (isTick) {
      quiet = unchanged;
      wakeups = pool_.wakeups_;
    }
    const bool anySetAside = pool_.threads_ > std::ssize(pool_.idle_) + (pool_.awaited_ != nullptr ? 1 : 0);
    pool_.monitorAsleep_ = asleep;

    lock.unlock();
    futexWait(pool_.monitorBell_, bell, !asleep ? nextTick : anySetAside ? now + kBlockedTick : kNever);
    if (asleep) tick = kFastestTick;
  }
}

bool PoolMonitor::inspectWorkers(TimePoint now) {
  sightings_.resize(pool_.workers_.size());
  bool steppedIn = false;
  auto sighting = sightings_.begin();
  for (Worker& worker : pool_.workers_) steppedIn |= inspect(worker, *sighting++, now);
  return steppedIn;
}

bool PoolMonitor::inspect(Worker& worker, Sighting& sighting, TimePoint now) {
  const Worker::State state = worker.state.get();
  if (state != Worker::State::Active && state != Worker::State::SetAside) return false;
  if (const std::uint64_t turn = worker.turns.get(); turn != sighting.turn) {
    sighting = {.turn = turn, .since = now, .cpuTime = std::nullopt};
    return false;
  }

  // Thousands may be set aside, so the pool's lock is taken only for one that has filled its slot.
  if (state == Worker::State::SetAside)
    return worker.next.load(std::memory_order_relaxed) != nullptr && pool_.relieve(worker);
  const bool keptWaiting = pool_.relieve(worker);
  worker.overran.store(true, std::memory_order_relaxed);

  std::unique_lock lock(pool_.lock_);
  const ThreadProbe probe = worker.probe;
  lock.unlock();
  const Nanos cpuTime = probe.cpuTime();
  if (!sighting.cpuTime) sighting.cpuTime = cpuTime;
  const bool stalled = cpuTime - *sighting.cpuTime >= kLongComputation || now - sighting.since >= kLongTurn ||
                       probe.isAsleep();
  if (stalled && worker.turns.get() == sighting.turn) pool_.setAside(worker);
  return keptWaiting || stalled;
}

bool PoolMonitor::supplyWorkers() {
  bool added = false;
  for (int supplied = 0;; ++supplied) {
    {
      const std::lock_guard lock(pool_.lock_);
      pool_.workerWanted_ = pool_.queue_.size() > 0 && pool_.active_.get() < pool_.cpus_ &&
                            pool_.idle_.empty() && !pool_.stopping_;
      if (!pool_.workerWanted_ || supplied >= pool_.queue_.size()) {
        pool_.workerWanted_ = false;
        return added;
      }
    }
    try {
      if (pool_.addWorker()) {
        added = true;
        continue;
      }
      if (pool_.maxThreads_ > pool_.cpus_ && !std::exchange(toldOfLimit_, true)) {
        pool_.log_.warn("all ", pool_.maxThreads_,
                        " workers of the shared pool are blocked or busy, and stages "
                        "wait for one; global.TPPTM.maxThreads sets that limit");
      }
    } catch (const std::exception& error) {
      if (const auto more = failures_.admit()) {
        pool_.log_.error("cannot start a thread for the shared pool, so events wait: ", error.what(), *more);
      }
    }
    return added;
  }
}

}  // namespace seda::sandstorm::core
