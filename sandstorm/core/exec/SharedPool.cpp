#include <sandstorm/core/BlockingScope.h>
#include <sandstorm/core/exec/PoolMonitor.h>
#include <sandstorm/core/exec/SharedPool.h>

namespace seda::sandstorm::core {
namespace {

/// How long a worker beyond the pool's CPUs stays idle before it ends.
constexpr std::chrono::seconds kRetirement{1};

/// The kernel adds its timer slack, which is 50 µs by default.
constexpr std::chrono::microseconds kNap{10};

/// What a poll in vain counts for. It is far more than it takes, so that a worker which has only pollers soon
/// gets help, and each has a worker to wait in it.
constexpr std::chrono::microseconds kEmptyPoll{20};

}  // namespace

SharedPool::SharedPool(Options options, Logger log)
    : options_(options),
      log_(std::move(log)),
      scheduler_(*this, *this, std::min(options.cpus, options.maxThreads), options.spin) {}

SharedPool::~SharedPool() { stop(); }

void SharedPool::provide(int /*limit*/) {
  if (started_) return;
  const std::lock_guard life(lifeMutex_);
  if (started_) return;
  while (threads_ < scheduler_.cpus()) addWorker(true);
  monitor_ = std::make_unique<PoolMonitor>(*this);
  started_ = true;
}

void SharedPool::stop() {
  const std::lock_guard life(lifeMutex_);
  stopping_ = true;
  callMonitor();
  monitor_.reset();
  for (Worker& worker : workers_) wake(worker, Worker::State::Idle);
  for (Worker& worker : workers_) {
    if (worker.thread.joinable()) worker.thread.join();
  }
}

void SharedPool::describe(Report& report) const {
  const Scheduler::Counts counts = scheduler_.counts();
  const BiasedLock::Counts locks = BiasedLock::counts();
  const auto add = [&](const std::string& name, const char* help, auto value) {
    report.figures.push_back({"sandstorm_scheduler_" + name, help, static_cast<double>(value)});
  };
  add("threads", "Threads of the shared pool.", threads_.load());
  add("wake_ups_total", "Times that a worker of the shared pool has been woken.", counts.wakeUps);
  add("pool_locks_total", "Times that the lock which all workers share has been taken.", counts.sharedLocks);
  add("queue_locks_total", "Times that a queue's lock has been taken with an atomic instruction.",
      locks.atomicLocks);
}

void SharedPool::wake(Scheduler::Worker& worker, Worker::State from) noexcept {
  auto& own = static_cast<Worker&>(worker);
  if (from == Worker::State::Polling) return own.source.load()->interrupt();
  own.woken = 1;
  futexWakeOne(&own.woken);
}

void SharedPool::callMonitor() noexcept {
  ++monitorBell_;
  futexWakeOne(&monitorBell_);
}

void SharedPool::schedule(Runnable& task) noexcept {
  Worker* const worker = Worker::calling();
  if (worker == nullptr || &worker->pool != this) return scheduler_.submit(task);
  scheduler_.submit(*worker, task);
  if (worker->slotOpenTo.load(std::memory_order_relaxed) == nullptr && worker->firstSent == kNever)
    worker->firstSent = RealClock::now();
}

void SharedPool::expectLongTurn(LongTurn kind) noexcept {
  scheduler_.expectLongTurn(*Worker::calling(), kind);
}

void SharedPool::offerNext() noexcept { scheduler_.offerNext(*Worker::calling()); }

void SharedPool::work(Worker& worker) noexcept {
  const ThreadScope thread("sandstorm-pool");
  Turn::current = &worker;
  worker.probe = ThreadProbe::ofThisThread();
  scheduler_.resume(worker, Nanos::max());
  while (Runnable* task = awaitTask(worker)) {
    do {
      worker.turns += 1;
      task = scheduler_.afterTurn(worker, task->runTurn(worker) ? task : nullptr);
    } while (task != nullptr);
  }
  Turn::current = nullptr;
  worker.scratch = nullptr;
}

/// `look` returns whether it has found something.
template <class Look>
SharedPool::Found SharedPool::keepSearching(Worker& worker, TimePoint since, Look look) noexcept {
  for (TimePoint now = since; !stopping_;) {
    const Scheduler::Wait wait = scheduler_.chooseWait(worker, now - since);
    if (wait == Scheduler::Wait::Rest) break;
    if (wait == Scheduler::Wait::Nap) {
      std::this_thread::sleep_for(kNap);
      if (look()) return Found::AfterNap;
      worker.pace.napped(0);
      break;
    }
    for (const TimePoint next = now + worker.pace.pauseBetweenSearches(); now <= next; now = RealClock::now())
      relax();
    if (look()) return Found::AtOnce;
  }
  return Found::Nothing;
}

/// Null ends the thread.
Runnable* SharedPool::awaitTask(Worker& worker) noexcept {
  Runnable* task = nullptr;
  const auto look = [&] { return (task = scheduler_.search(worker)) != nullptr; };
  while (!look()) {
    const TimePoint since = RealClock::now();
    const Found found = keepSearching(worker, since, look);
    if (found == Found::AfterNap) worker.pace.napped(task->backlog() + scheduler_.tasksFor(worker));
    if (found != Found::Nothing) break;
    if (!scheduler_.rest(worker)) continue;
    if (!sleep(worker)) break;
    scheduler_.resume(worker, RealClock::now() - since);
  }
  return task;
}

/// Returns false when the thread should end.
bool SharedPool::sleep(Worker& worker) noexcept {
  TimePoint retirement = threads_ > scheduler_.cpus() ? RealClock::now() + kRetirement : kNever;
  while (!stopping_ && worker.woken.exchange(0) == 0) {
    futexWait(worker.woken, 0, retirement);
    if (retirement == kNever || RealClock::now() < retirement) continue;
    retirement = kNever;
    const std::lock_guard lock(endedMutex_);
    if (threads_ <= scheduler_.cpus() || !scheduler_.dismiss(worker)) continue;
    --threads_;
    ended_.push_back(&worker);
    callMonitor();
    return false;
  }
  return !stopping_;
}

void SharedPool::keep(std::shared_ptr<PollSource> source) {
  const std::lock_guard life(lifeMutex_);
  sources_.push_back(std::move(source));
}

int SharedPool::gatherInput(PollSource& source, int most) noexcept {
  Worker& worker = *Worker::calling();
  int count = source.gather(most);
  if (count == 0) count = awaitInput(worker, source, most);
  if (count > 0) worker.pace.tookInput();
  return count;
}

int SharedPool::awaitInput(Worker& worker, PollSource& source, int most) noexcept {
  if (worker.holdsTasks()) {
    worker.spent += kEmptyPoll;
    return 0;
  }
  int count = 0;
  const auto findsTask = [&] {
    Runnable* const task = scheduler_.search(worker);
    if (task != nullptr) worker.next.store(task, std::memory_order_release);
    return task != nullptr;
  };
  const auto look = [&] { return findsTask() || (count = source.gather(most)) > 0; };
  const TimePoint since = RealClock::now();
  if (const Found found = findsTask() ? Found::AtOnce : keepSearching(worker, since, look);
      found != Found::Nothing) {
    if (found == Found::AfterNap) worker.pace.napped(count);
    scheduler_.endSearch(worker);
    return count;
  }
  worker.source.store(&source, std::memory_order_release);
  if (!scheduler_.beginPolling(worker)) return 0;
  source.await();
  scheduler_.endPolling(worker, RealClock::now() - since);
  findsTask();
  scheduler_.endSearch(worker);
  return source.gather(most);
}

SharedPool::Worker* SharedPool::addWorker(bool seated) {
  if (threads_ - waitingForStages_ >= options_.maxThreads) return nullptr;
  if (vacant_.empty()) {
    const std::lock_guard lock(endedMutex_);
    for (std::vector<Worker*>* list : {&vacant_, &ended_}) {
      if (list->capacity() <= workers_.size()) list->reserve(2 * workers_.size() + 1);
    }
    vacant_.push_back(&workers_.emplace_back(*this));
  }
  Worker& worker = *vacant_.back();
  scheduler_.admit(worker, seated);
  ++threads_;
  try {
    worker.thread = std::thread([this, &worker] { work(worker); });
  } catch (...) {
    --threads_;
    scheduler_.expel(worker);
    throw;
  }
  vacant_.pop_back();
  return &worker;
}

void SharedPool::joinEnded() {
  const std::lock_guard lock(endedMutex_);
  for (; !ended_.empty(); ended_.pop_back()) {
    ended_.back()->thread.join();
    vacant_.push_back(ended_.back());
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
  if (worker != nullptr && worker->blockingDepth++ == 0) worker->pool.scheduler_.setAside(*worker);
}

BlockingScope::~BlockingScope() {
  SharedPool::Worker* worker = SharedPool::Worker::calling();
  if (worker != nullptr && --worker->blockingDepth == 0) worker->pool.scheduler_.rejoin(*worker);
}

}  // namespace seda::sandstorm::core
