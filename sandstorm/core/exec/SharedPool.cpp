#include <sandstorm/core/BlockingScope.h>
#include <sandstorm/core/exec/PoolMonitor.h>
#include <sandstorm/core/exec/SharedPool.h>

namespace seda::sandstorm::core {
namespace {

/// A worker that is woken this soon after parking takes a nap next time.
constexpr std::chrono::microseconds kEarlyWake{60};
constexpr std::chrono::microseconds kNap{150};

/// How long a worker beyond the pool's CPUs stays idle before it ends.
constexpr std::chrono::seconds kRetirement{1};

}  // namespace

class SharedPool::Wakeups {
 public:
  Wakeups() = default;
  Wakeups(const Wakeups&) = delete;
  Wakeups& operator=(const Wakeups&) = delete;
  ~Wakeups() {
    if (worker_ != nullptr) futexWakeOne(worker_);
    if (monitor_ != nullptr) futexWakeOne(monitor_);
    if (source_ != nullptr) source_->interrupt();
  }

  void wake(Worker& worker) {
    worker.woken.store(1, std::memory_order_release);
    worker_ = &worker.woken;
  }

  void interrupt(PollSource& source) { source_ = &source; }

  void ringMonitor(SharedPool& pool) {
    pool.monitorAsleep_ = false;
    pool.monitorBell_.fetch_add(1, std::memory_order_relaxed);
    monitor_ = &pool.monitorBell_;
  }

 private:
  const FutexWord* worker_ = nullptr;
  const FutexWord* monitor_ = nullptr;
  PollSource* source_ = nullptr;
};

SharedPool::SharedPool(int cpus, int maxThreads, Logger log)
    : cpus_(std::min(cpus, maxThreads)), maxThreads_(maxThreads), log_(std::move(log)) {}

SharedPool::~SharedPool() { stop(); }

void SharedPool::provide(int /*limit*/) {
  const std::lock_guard life(lifeMutex_);
  if (monitor_) return;
  while (threadCount() < cpus_) addWorker();
  monitor_ = std::make_unique<PoolMonitor>(*this);
}

void SharedPool::stop() {
  const std::lock_guard life(lifeMutex_);
  std::vector<Worker*> idle;
  {
    Wakeups wakeups;
    const std::lock_guard lock(lock_);
    stopping_ = true;
    idle.swap(idle_);
    wakeups.ringMonitor(*this);
  }
  for (Worker* worker : idle)
    Wakeups().wake(*worker);  // each takes the lock at once, and there may be thousands
  monitor_.reset();
  for (Worker& worker : workers_) {
    if (worker.thread.joinable()) worker.thread.join();
  }
}

int SharedPool::threadCount() const {
  const std::lock_guard lock(lock_);
  return threads_;
}

void SharedPool::schedule(Task& task) noexcept {
  const Worker* caller = Worker::calling();
  const bool fromLongTurn =
      caller != nullptr && caller->slotOpenTo.load(std::memory_order_relaxed) == nullptr;
  Wakeups wakeups;
  const std::lock_guard lock(lock_);
  queue_.push(task);
  if (napper_ == nullptr || queue_.size() > 1 || active_.get() == 0 || fromLongTurn) recruit(wakeups);
}

/// For a worker that is about to run something else briefly.
void SharedPool::requeue(Task& task) noexcept {
  Wakeups wakeups;
  const std::lock_guard lock(lock_);
  queue_.push(task);
  if (queue_.size() > 1) recruit(wakeups);
}

void SharedPool::expectLongTurn() noexcept {
  Worker& worker = *Worker::calling();
  worker.slotOpenTo.store(nullptr, std::memory_order_relaxed);
  relieve(worker);
}

bool SharedPool::relieve(Worker& worker) noexcept {
  Task* stranded = worker.takeNext();
  if (stranded == nullptr && queue_.size() == 0) return false;
  Wakeups wakeups;
  const std::lock_guard lock(lock_);
  if (stranded != nullptr) queue_.push(*stranded);
  recruit(wakeups);
  return true;
}

void SharedPool::recruit(Wakeups& wakeups) noexcept {
  if (queue_.size() == 0 || active_.get() >= cpus_) return;

  if (idle_.empty()) {
    if (awaited_ != nullptr) {
      wakeups.interrupt(*std::exchange(awaited_, nullptr));
    } else if (!std::exchange(workerWanted_, true)) {
      wakeups.ringMonitor(*this);
    }
    return;
  }
  Worker& worker = *idle_.back();
  idle_.pop_back();
  if (napper_ == &worker) napper_ = nullptr;
  worker.state.set(Worker::State::Starting);
  active_ += 1;
  ++wakeups_;
  wakeups.wake(worker);
}

void SharedPool::work(Worker& worker) noexcept {
  const ThreadScope thread("sandstorm-pool");
  Turn::current = &worker;
  {
    const ThreadProbe probe = ThreadProbe::ofThisThread();
    const std::lock_guard lock(lock_);
    worker.probe = probe;
  }
  for (Task* task = takeFromQueue(worker, nullptr); task != nullptr;) {
    worker.turns += 1;
    task = afterTurn(worker, task->runTurn(worker) ? task : nullptr);
  }
  Turn::current = nullptr;
}

/// Chooses the next task. `again` is the one that has just run, if it has more to do.
inline Task* SharedPool::afterTurn(Worker& worker, Task* again) noexcept {
  Task* task = worker.takeNext();
  if (again != nullptr) [[unlikely]] {
    if (task != nullptr) {
      requeue(*again);
    } else {
      task = again;
    }
  }
  if (task == nullptr || worker.slotOpenTo.load(std::memory_order_relaxed) == nullptr) [[unlikely]] {
    return takeFromQueue(worker, task);
  }
  if (worker.spent >= kTimeSlice) [[unlikely]] {
    if (queue_.size() > 0 || active_.get() > cpus_) return takeFromQueue(worker, task);
    worker.spent = {};
  }
  return task;
}

/// Puts `yielded`, if any, at the back of the queue, and waits for the task at its front. Null ends the
/// thread.
Task* SharedPool::takeFromQueue(Worker& worker, Task* yielded) noexcept {
  worker.spent = {};
  Wakeups wakeups;
  std::unique_lock lock(lock_);
  if (yielded != nullptr) queue_.push(*yielded);
  if (worker.state.get() == Worker::State::SetAside) active_ += 1;
  while (queue_.size() == 0 || active_.get() > cpus_) {
    if (!park(worker, lock)) return nullptr;
  }
  worker.state.set(Worker::State::Active);
  worker.slotOpenTo.store(this, std::memory_order_relaxed);
  worker.turns += 1;
  ++pops_;
  Task* task = queue_.pop();
  recruit(wakeups);
  if (monitorAsleep_) wakeups.ringMonitor(*this);
  return task;
}

/// Returns true when recruited, and false when the thread should end.
bool SharedPool::park(Worker& worker, std::unique_lock<SpinLock>& lock) noexcept {
  active_ -= 1;
  if (stopping_) return false;
  worker.state.set(Worker::State::Idle);
  worker.woken.store(0, std::memory_order_relaxed);
  idle_.push_back(&worker);
  if (worker.wokenEarly && active_.get() > 0 && napper_ == nullptr && nap(worker, lock)) return !stopping_;
  while (true) {
    const bool spare = threads_ > cpus_;
    lock.unlock();
    const TimePoint parked = Clock::now();
    const TimePoint retirement = spare ? parked + kRetirement : kNever;
    do {
      futexWait(worker.woken, 0, retirement);
    } while (worker.woken.load(std::memory_order_acquire) == 0 && (!spare || Clock::now() < retirement));
    worker.wokenEarly = Clock::now() - parked < kEarlyWake;
    lock.lock();
    if (stopping_) return false;
    if (worker.state.get() == Worker::State::Starting) return true;
    if (threads_ > cpus_) break;
  }
  std::erase(idle_, &worker);
  worker.state.set(Worker::State::Ended);
  --threads_;
  ++ended_;
  if (monitorAsleep_) Wakeups().ringMonitor(*this);
  return false;
}

/// Returns whether the worker is wanted again.
bool SharedPool::nap(Worker& worker, std::unique_lock<SpinLock>& lock) noexcept {
  napper_ = &worker;
  std::uint64_t pops = 0;
  do {
    pops = pops_;
    lock.unlock();
    futexWait(worker.woken, 0, Clock::now() + kNap);
    lock.lock();
    if (stopping_ || worker.state.get() == Worker::State::Starting) return true;
  } while (pops != pops_ && active_.get() > 0);
  napper_ = nullptr;
  if (queue_.size() == 0 || active_.get() >= cpus_) return false;
  std::erase(idle_, &worker);
  worker.state.set(Worker::State::Starting);
  active_ += 1;
  return true;
}

void SharedPool::keep(std::shared_ptr<PollSource> source) {
  const std::lock_guard life(lifeMutex_);
  sources_.push_back(std::move(source));
}

bool SharedPool::awaitAsIdle(PollSource& source) noexcept {
  Worker& worker = *Worker::calling();
  {
    const std::lock_guard lock(lock_);
    if (queue_.size() > 0 || awaited_ != nullptr || worker.state.get() != Worker::State::Active) return false;
    worker.state.set(Worker::State::Polling);
    active_ -= 1;
    awaited_ = &source;
  }
  // The work may run the application's sinks, so the monitor must see the worker again by then.
  const auto stopWaiting = [&worker, &source] {
    SharedPool& pool = worker.pool;
    if (worker.state.get() != Worker::State::Polling) return;
    Wakeups wakeups;
    const std::lock_guard lock(pool.lock_);
    if (pool.awaited_ == &source) pool.awaited_ = nullptr;
    pool.activate(worker, wakeups);
  };
  source.await(stopWaiting);
  stopWaiting();
  return true;
}

void SharedPool::setAside(Worker& worker) noexcept {
  Wakeups wakeups;
  const std::lock_guard lock(lock_);
  if (worker.state.get() == Worker::State::Active) {
    worker.state.set(Worker::State::SetAside);
    worker.slotOpenTo.store(nullptr, std::memory_order_relaxed);
    active_ -= 1;
  }
  if (Task* stranded = worker.takeNext()) queue_.push(*stranded);
  recruit(wakeups);
}

/// The pool may now have more active workers than CPUs, until this one ends its turn.
void SharedPool::rejoin(Worker& worker) noexcept {
  Wakeups wakeups;
  const std::lock_guard lock(lock_);
  activate(worker, wakeups);
}

void SharedPool::activate(Worker& worker, Wakeups& wakeups) noexcept {
  worker.state.set(Worker::State::Active);
  worker.turns += 1;
  active_ += 1;
  ++wakeups_;
  if (monitorAsleep_) wakeups.ringMonitor(*this);
}

bool SharedPool::addWorker() {
  if (threadCount() - waitingForStages_ >= maxThreads_) return false;
  const auto vacant = std::find_if(workers_.begin(), workers_.end(), [](const Worker& worker) {
    return worker.state.get() == Worker::State::Vacant;
  });
  Worker& worker = vacant != workers_.end() ? *vacant : workers_.emplace_back(*this);
  const auto account = [&](Worker::State state, int change) {
    const std::lock_guard lock(lock_);
    idle_.reserve(2 * workers_.size());  // so that parking never allocates
    worker.state.set(state);
    threads_ += change;
    active_ += change;
  };
  account(Worker::State::Starting, 1);
  try {
    worker.thread = std::thread([this, &worker] { work(worker); });
  } catch (...) {
    account(Worker::State::Vacant, -1);
    throw;
  }
  return true;
}

void SharedPool::joinEnded() {
  for (Worker& worker : workers_) {
    if (worker.state.get() != Worker::State::Ended) continue;
    worker.thread.join();
    const std::lock_guard lock(lock_);
    worker.scratch = nullptr;
    worker.state.set(Worker::State::Vacant);
    --ended_;
  }
}

SharedPool::WaitForStage::WaitForStage() noexcept {
  if (Worker* worker = Worker::calling()) ++worker->pool.waitingForStages_;
  blocking_.emplace();
}

SharedPool::WaitForStage::~WaitForStage() {
  if (Worker* worker = Worker::calling()) --worker->pool.waitingForStages_;
}

BlockingScope::BlockingScope() noexcept {
  SharedPool::Worker* worker = SharedPool::Worker::calling();
  if (worker != nullptr && worker->blockingDepth++ == 0) worker->pool.setAside(*worker);
}

BlockingScope::~BlockingScope() {
  SharedPool::Worker* worker = SharedPool::Worker::calling();
  if (worker != nullptr && --worker->blockingDepth == 0) worker->pool.rejoin(*worker);
}

}  // namespace seda::sandstorm::core
