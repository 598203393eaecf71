#include <sandstorm/core/scheduler/DedicatedPool.h>
#include <sandstorm/core/util/Threads.h>

namespace seda::sandstorm::core {

DedicatedPool::DedicatedPool(Options options, Logger log) : options_(options), log_(std::move(log)) {}

DedicatedPool::~DedicatedPool() { release(); }

void DedicatedPool::provide(int limit) {
  const std::lock_guard lock(mutex_);
  limit_ = limit;
  if (released_) return;
  if (members_.empty()) addThread();
  while (size() < limit && tryAddThread()) {
  }
}

void DedicatedPool::release() {
  std::unique_lock lock(mutex_);
  released_ = true;
  for (Member* member : idle_) member->wakeup.notify_one();
  allEnded_.wait(lock, [this] { return members_.empty(); });
  std::thread last = std::move(lastEnded_);
  lock.unlock();
  if (last.joinable()) last.join();
}

int DedicatedPool::threadsFor(int /*limit*/) const {
  const std::lock_guard lock(mutex_);
  return size();
}

void DedicatedPool::schedule(Task& task) noexcept {
  const std::lock_guard lock(mutex_);
  ticket_ = &task;
  if (!idle_.empty()) {
    idle_.back()->roused = true;
    idle_.back()->wakeup.notify_one();
    idle_.pop_back();
  } else if (size() < limit_) {
    tryAddThread();
  }
  // Otherwise a thread is between turns, and looks at ticket_ before it waits.
}

void DedicatedPool::addThread() {
  idle_.reserve(members_.size() + 1);
  const auto member = members_.emplace(members_.end());
  try {
    member->thread = std::thread([this, member] { work(member); });
  } catch (...) {
    members_.erase(member);
    throw;
  }
}

bool DedicatedPool::tryAddThread() noexcept {
  try {
    addThread();
    return true;
  } catch (const std::exception& error) {
    if (const auto more = failures_.admit())
      log_.error("cannot start a thread, so events wait: ", error.what(), *more);
    return false;
  }
}

void DedicatedPool::work(Members::iterator self) noexcept {
  nameThisThread(log_.name());
  Turn turn;
  std::unique_lock lock(mutex_);
  while (awaitTicket(*self, lock)) {
    Task* task = std::exchange(ticket_, nullptr);
    lock.unlock();
    while (task->runTurn(turn)) turn.spent = {};
    lock.lock();
  }
  std::thread previous = std::exchange(lastEnded_, std::move(self->thread));
  members_.erase(self);
  allEnded_.notify_all();
  lock.unlock();
  if (previous.joinable()) previous.join();
}

/// Returns false when the thread should end.
bool DedicatedPool::awaitTicket(Member& self, std::unique_lock<std::mutex>& lock) {
  while (ticket_ == nullptr) {
    if (released_) return false;
    self.roused = false;
    idle_.push_back(&self);
    const auto called = [&] { return self.roused || released_; };
    if (size() > options_.minThreads) {
      self.wakeup.wait_for(lock, options_.idleTime, called);
    } else {
      self.wakeup.wait(lock, called);
    }
    if (self.roused) continue;
    std::erase(idle_, &self);
    if (ticket_ == nullptr && size() > options_.minThreads) return false;
  }
  return true;
}

}  // namespace seda::sandstorm::core
