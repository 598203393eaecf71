#include <sandstorm/core/base/Threads.h>
#include <sandstorm/core/exec/DedicatedPool.h>

namespace seda::sandstorm::core {
namespace {

/// After the system has refused a thread.
constexpr Millis kRetry{20};

}  // namespace

DedicatedPool::DedicatedPool(Options options, AlarmClock& clock, Logger log)
    : options_(options),
      clock_(clock),
      log_(std::move(log)),
      delayed_(options.initialThreads, options.allocationDelay) {}

DedicatedPool::~DedicatedPool() { release(); }

void DedicatedPool::provide(int limit) {
  clock_.start();  // it could not be started later, when threads have run out
  const std::lock_guard lock(mutex_);
  limit_ = limit;
  if (released_ || options_.allocation == Allocation::OnDemand) return;
  while (size() < std::min(limit, options_.initialThreads) && tryAddThread()) {
  }
}

void DedicatedPool::setLimit(int limit) {
  const std::lock_guard lock(mutex_);
  limit_ = limit;
  dispatch();
}

void DedicatedPool::setOptions(Options options) {
  const std::lock_guard lock(mutex_);
  options_.minThreads = options.minThreads;
  options_.initialThreads = options.initialThreads;
  delayed_.setBaseThreads(options.initialThreads);
  // Those that wait for ever may now be too many.
  for (Member* member : idle_) {
    member->woken = true;
    member->wakeup.notify_one();
    ++coming_;
  }
  idle_.clear();
}

void DedicatedPool::release() {
  std::unique_lock lock(mutex_);
  released_ = true;
  for (Member* member : idle_) member->wakeup.notify_one();
  allEnded_.wait(lock, [this] { return members_.empty() && leaving_.empty(); });
  Members ended = std::exchange(ended_, {});
  lock.unlock();
  for (Member& member : ended) member.thread.join();
}

int DedicatedPool::threadsFor(int /*limit*/) const {
  const std::lock_guard lock(mutex_);
  return size();
}

void DedicatedPool::enter(std::unique_lock<std::mutex>& lock) {
  if (lock.try_lock()) return;
  ++entering_;
  lock.lock();
  --entering_;
}

void DedicatedPool::schedule(Runnable& task) noexcept {
  std::unique_lock lock(mutex_, std::defer_lock);
  enter(lock);
  ticket_ = &task;
  dispatch();
}

void DedicatedPool::dispatch() noexcept {
  if (!isUnattended()) return;
  if (!idle_.empty()) {
    idle_.back()->woken = true;
    idle_.back()->wakeup.notify_one();
    idle_.pop_back();
    ++coming_;
  } else if (mayAddThread() && !tryAddThread()) {
    dispatchAgainAt(Clock::now() + kRetry);
  }
}

bool DedicatedPool::mayAddThread() {
  // The queue limits the turns, and a thread that is started on demand is there for just one.
  if (options_.allocation == Allocation::OnDemand) return true;
  if (size() >= limit_) return false;
  if (options_.allocation == Allocation::Preallocated) return true;
  const TimePoint now = Clock::now();
  // A turn that waits for this lock looks long, and starting a thread for it would make it wait longer still.
  if (entering_ > 0) {
    dispatchAgainAt(now + options_.allocationDelay);
    return false;
  }
  if (delayed_.grant(now, size())) return true;
  dispatchAgainAt(delayed_.nextChance(now));
  return false;
}

void DedicatedPool::dispatchAgainAt(TimePoint time) {
  if (std::exchange(alarmSet_, true)) return;
  clock_.set(time, [weak = weak_from_this()](bool due) {
    const auto pool = weak.lock();
    if (!pool || !due) return;
    const std::lock_guard lock(pool->mutex_);
    pool->alarmSet_ = false;
    pool->dispatch();
  });
}

bool DedicatedPool::tryAddThread() noexcept {
  Members added;
  try {
    if (idle_.capacity() <= members_.size()) idle_.reserve(2 * members_.size() + 1);
    const auto member = added.emplace(added.end());
    member->thread = std::thread([this, member] { work(member); });
  } catch (const std::exception& error) {
    if (const auto more = failures_.admit())
      log_.error("cannot start a thread, so events wait: ", error.what(), *more);
    return false;
  }
  members_.splice(members_.end(), added);
  ++coming_;
  return true;
}

void DedicatedPool::work(Members::iterator self) noexcept {
  const ThreadScope thread(log_.name());
  Turn turn;
  std::unique_lock lock(mutex_);
  --coming_;
  while (awaitTicket(*self, lock) && spendTicket(turn, lock)) {
  }
  leaving_.splice(leaving_.end(), members_, self);
  dispatch();
  Members earlier = std::exchange(ended_, {});
  lock.unlock();
  for (Member& member : earlier) member.thread.join();
  lock.lock();
  ended_.splice(ended_.end(), leaving_, self);
  allEnded_.notify_all();
}

/// Returns false when the thread should end.
bool DedicatedPool::spendTicket(Turn& turn, std::unique_lock<std::mutex>& lock) {
  Runnable* task = std::exchange(ticket_, nullptr);
  const bool delayed = options_.allocation == Allocation::Delayed;
  const DelayedAllocation::Mark mark = delayed ? delayed_.begin(Clock::now()) : DelayedAllocation::Mark();
  lock.unlock();
  bool again = false;
  do {
    turn.spent = {};
    again = task->runTurn(turn);
  } while (again && options_.allocation == Allocation::Preallocated);
  enter(lock);
  if (again) ticket_ = task;
  if (options_.allocation == Allocation::OnDemand) {
    dispatch();
    return isUnattended();  // for want of a new thread, this one serves again
  }
  if (!delayed) return true;
  // After a long event the next that waits is likely to be long too, and would only earn the thread again.
  const bool wasLong = mark->overdue;
  delayed_.end(mark);
  return options_.idleTime > Millis(0) || wasLong || size() <= delayed_.needed();
}

/// Returns false when the thread should end.
bool DedicatedPool::awaitTicket(Member& self, std::unique_lock<std::mutex>& lock) {
  while (ticket_ == nullptr) {
    if (released_ || options_.allocation == Allocation::OnDemand) return false;
    self.woken = false;
    idle_.push_back(&self);
    const auto called = [&] { return self.woken || released_; };
    if (size() > options_.minThreads) {
      self.wakeup.wait_for(lock, options_.idleTime, called);
    } else {
      self.wakeup.wait(lock, called);
    }
    if (self.woken) {
      --coming_;
      continue;
    }
    std::erase(idle_, &self);
    if (ticket_ == nullptr && size() > options_.minThreads) return false;
  }
  return true;
}

}  // namespace seda::sandstorm::core
