#include <sandstorm/core/exec/PoolMonitor.h>

namespace seda::sandstorm::core {
namespace {

// A tick costs a wake-up, as much as a whole event does under light load. So ticks slow down while they find
// nothing, and return to the fastest as soon as one does.
constexpr Millis kFastestTick{1};
constexpr Millis kSlowestTick{8};
constexpr Millis kSlowDownAfter{20};

/// With every busy worker set aside, only a task placed at the moment of setting aside could need a tick.
constexpr Millis kBlockedTick{200};

/// A turn is a long computation once it has used this much CPU time, or, when CPUs are scarce, this much
/// time.
constexpr Millis kLongComputation{10};
constexpr Millis kLongTurn{50};

/// The extra workers for each that has just blocked.
constexpr int kExtrasForEach = 4;

}  // namespace

PoolMonitor::PoolMonitor(SharedPool& pool)
    : pool_(pool), scheduler_(pool.scheduler_), tuner_(scheduler_.cpus()), thread_([this] { run(); }) {}

PoolMonitor::~PoolMonitor() { thread_.join(); }

void PoolMonitor::run() {
  const ThreadScope thread("sandstorm-mon");
  Nanos tick = kFastestTick;
  TimePoint nextTick = Clock::now();
  TimePoint lastChange = nextTick;
  Scheduler::Status status;
  bool quiet = false;
  for (std::uint32_t bell = pool_.monitorBell_; !pool_.stopping_; bell = pool_.monitorBell_) {
    pool_.joinEnded();
    const TimePoint now = Clock::now();
    const bool isTick = now >= nextTick;
    bool steppedIn = isTick && inspectWorkers(now);
    steppedIn |= supplyWorkers();
    const bool asleep = quiet && scheduler_.letMonitorSleep(status);
    if (isTick && !asleep) {
      const std::uint64_t seatings = std::exchange(status, scheduler_.takeStatus()).seatings;
      quiet = status.seated == 0 && status.seatings == seatings;
      tuneWidth(now, status);
      // Nobody is woken for the shared queue while a cheap worker is expected, so that must not be late.
      steppedIn |= tuner_.isMeasuring() || status.cheap > 0;
    }
    if (steppedIn || now - lastChange >= kSlowDownAfter) {
      tick = steppedIn ? kFastestTick : std::min<Nanos>(2 * tick, kSlowestTick);
      lastChange = now;
    }
    nextTick = isTick ? now + tick : std::min(nextTick, now + tick);

    const bool anySetAside = asleep && pool_.threads_ > scheduler_.takeStatus().resting;
    futexWait(pool_.monitorBell_, bell, !asleep ? nextTick : anySetAside ? now + kBlockedTick : kNever);
    if (asleep) tick = kFastestTick;
  }
}

void PoolMonitor::tuneWidth(TimePoint now, const Scheduler::Status& status) {
  if (status.cheap > 0 && !biasAllowed_.valid()) {
    try {
      biasAllowed_ = std::async(std::launch::async, BiasedLock::allowBias);
    } catch (const std::exception&) {  // the next tick will try again
    }
  }
  std::uint64_t events = 0;
  for (const Worker& worker : pool_.workers_) events += worker.events.get();
  scheduler_.setWidth(
      tuner_.update({.now = now, .events = events, .cheapWorkers = status.cheap, .crowded = status.crowded}));
}

bool PoolMonitor::inspectWorkers(TimePoint now) {
  sightings_.resize(pool_.workers_.size());
  bool steppedIn = false;
  auto sighting = sightings_.begin();
  for (Worker& worker : pool_.workers_) steppedIn |= inspect(worker, *sighting++, now);
  return steppedIn;
}

bool PoolMonitor::inspect(Worker& worker, Sighting& sighting, TimePoint now) {
  const Worker::State state = worker.state();
  if (state != Worker::State::Active && state != Worker::State::SetAside) return false;
  if (const std::uint64_t turn = worker.turns.get(); turn != sighting.turn) {
    const std::uint64_t lastRound = sighting.round;
    sighting = {.turn = turn, .round = worker.rounds.get(), .since = now, .cpuTime = std::nullopt};
    if (sighting.round != lastRound || scheduler_.tasksFor(worker) == 0) return false;
    // A time slice is counted in what turns are expected to take, so its turns have turned slow.
    worker.overran.store(true, std::memory_order_relaxed);
    return scheduler_.relieve(worker);
  }

  // Thousands may be set aside, so a lock is taken only for one that holds a task.
  if (state == Worker::State::SetAside) return worker.holdsTasks() && scheduler_.relieve(worker);
  const bool keptWaiting = scheduler_.relieve(worker);
  worker.overran.store(true, std::memory_order_relaxed);

  const ThreadProbe probe = worker.probe;
  const Nanos cpuTime = probe.cpuTime();
  if (!sighting.cpuTime) sighting.cpuTime = cpuTime;
  const bool asleep = probe.isAsleep();
  const bool stalled =
      asleep || cpuTime - *sighting.cpuTime >= kLongComputation || now - sighting.since >= kLongTurn;
  if (stalled && worker.turns.get() == sighting.turn) {
    scheduler_.setAside(worker);
    foundAsleep_ += asleep ? 1 : 0;
  }
  return keptWaiting || stalled;
}

bool PoolMonitor::supplyWorkers() {
  int added = 0;
  while (added < scheduler_.cpus() && scheduler_.lacksWorker() && tryAddWorker(true) != nullptr) ++added;
  if (const int blocked = std::max(std::exchange(foundAsleep_, 0), added); blocked > 0) addExtras(blocked);
  return added > 0;
}

/// It takes a tick to see that a worker has blocked, so behind a thousand tasks that block, one that does not
/// would wait a second. Instead the workers that are tried grow by a factor at each tick, for as long as the
/// last ones have all blocked too.
void PoolMonitor::addExtras(int blocked) {
  blocked += static_cast<int>(std::ranges::count_if(extras_, &Worker::isInExtraTurn));
  extras_.clear();
  for (int left = kExtrasForEach * blocked; left > 0 && scheduler_.isBackedUp(); --left) {
    auto* worker = static_cast<Worker*>(scheduler_.wakeExtra());
    if (worker == nullptr) worker = tryAddWorker(false);
    if (worker == nullptr) return;
    extras_.push_back(worker);
  }
}

PoolMonitor::Worker* PoolMonitor::tryAddWorker(bool seated) {
  try {
    if (Worker* worker = pool_.addWorker(seated)) return worker;
    const int most = pool_.options_.maxThreads;
    if (seated && most > scheduler_.cpus() && !std::exchange(toldOfLimit_, true)) {
      pool_.log_.warn("all ", most,
                      " workers of the shared pool are blocked or busy, and stages "
                      "wait for one; global.TPPTM.maxThreads sets that limit");
    }
  } catch (const std::exception& error) {
    if (const auto more = failures_.admit())
      pool_.log_.error("cannot start a thread for the shared pool, so events wait: ", error.what(), *more);
  }
  return nullptr;
}

}  // namespace seda::sandstorm::core
