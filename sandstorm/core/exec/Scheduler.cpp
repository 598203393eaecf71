#include <sandstorm/core/exec/Scheduler.h>

#include <utility>

namespace seda::sandstorm::core {
namespace {

using State = Scheduler::Worker::State;

/// Each task that is moved costs a cache miss under a lock.
constexpr int kMostMoved = 32;

}  // namespace

/// Holds lock_, and afterwards has the driver do what was decided meanwhile.
class Scheduler::Locked {
 public:
  explicit Locked(Scheduler& scheduler) : scheduler_(scheduler) {
    scheduler.lock_.lock();
    scheduler.sharedLocks_ += 1;
  }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() {
    Driver& driver = scheduler_.driver_;
    const auto resting = static_cast<int>(scheduler_.idle_.size() + scheduler_.polling_.size());
    if (resting != scheduler_.resting_.get()) scheduler_.resting_.set(resting);
    scheduler_.lock_.unlock();
    if (toWake_ != nullptr) driver.wake(*toWake_, wokenFrom_);
    if (callsMonitor_) driver.callMonitor();
  }

  /// At most once.
  void wake(Worker& worker) {
    toWake_ = &worker;
    wokenFrom_ = worker.state();
    scheduler_.wakeUps_ += 1;
  }

  void callMonitor() {
    scheduler_.monitorAsleep_ = false;
    callsMonitor_ = true;
  }

 private:
  Scheduler& scheduler_;
  Worker* toWake_ = nullptr;
  State wokenFrom_ = State::Idle;
  bool callsMonitor_ = false;
};

Scheduler::Scheduler(Executor& executor, Driver& driver, int cpus, Nanos spin)
    : executor_(executor), driver_(driver), spin_(spin), seats_(static_cast<std::size_t>(cpus)) {
  while (cpus > 0) freeSeats_.push_back(--cpus);
}

// Seats

void Scheduler::seat(Locked& locked, Worker& worker, State state) noexcept {
  worker.seat_ = freeSeats_.back();
  freeSeats_.pop_back();
  seats_[worker.seat_].store(&worker, std::memory_order_release);
  seated_ += 1;
  ++seatings_;
  worker.state_.set(state);
  if (state == State::Active) {
    worker.turns += 1;
    if (monitorAsleep_) locked.callMonitor();
  }
}

void Scheduler::unseat(Worker& worker, State state) noexcept {
  worker.state_.set(state);
  if (worker.seat_ < 0) return;
  setCheap(worker, false);
  seats_[worker.seat_].store(nullptr, std::memory_order_relaxed);
  freeSeats_.push_back(std::exchange(worker.seat_, -1));
  seated_ -= 1;
}

void Scheduler::setCheap(Worker& worker, bool cheap) noexcept {
  if (worker.seat_ < 0 || worker.cheap_.get() == cheap) return;
  worker.cheap_.set(cheap);
  cheap_ += cheap ? 1 : -1;
}

void Scheduler::setSearching(Worker& worker, bool searching) noexcept {
  if (std::exchange(worker.searching_, searching) != searching) searching_ += searching ? 1 : -1;
}

// Waking

bool Scheduler::sharedQueueNeedsWorker() noexcept {
  if (shared_.empty() || freeSeats_.empty()) return false;
  // Adding 0 orders this after the push, as endSearch() orders its look at the queue after its own change.
  if (searching_.load(std::memory_order_relaxed) > 0 && searching_.fetch_add(0) >= shared_.size())
    return false;
  if (cheap_.get() < width_.get()) return true;
  crowded_.store(true, std::memory_order_relaxed);  // a cheap worker will come by within a time slice
  return false;
}

void Scheduler::recruit(Locked& locked) noexcept {
  if (!sharedQueueNeedsWorker() || wakeOne(locked, false, false)) return;
  if (!std::exchange(workerWanted_, true)) locked.callMonitor();
}

/// A seat must be free. Returns false if no worker rests.
bool Scheduler::wakeOne(Locked& locked, bool helps, bool cheap) noexcept {
  std::vector<Worker*>& resting = !idle_.empty() ? idle_ : polling_;
  if (resting.empty()) return false;
  Worker& worker = *resting.back();
  resting.pop_back();
  locked.wake(worker);
  worker.helps_ = helps;
  setSearching(worker, true);
  seat(locked, worker, State::Woken);
  setCheap(worker, helps ? cheap : worker.pace.isCheap());
  return true;
}

bool Scheduler::askForHelp(Worker& worker) noexcept {
  if (seated_.get() == cpus() || searching_.load(std::memory_order_relaxed) > 0) return true;
  const bool cheap = worker.cheap_.get();
  if (cheap && cheap_.get() >= width_.get()) return true;
  if (resting_.get() == 0) return false;
  Locked locked(*this);
  return freeSeats_.empty() || searching_ > 0 || wakeOne(locked, true, cheap);
}

// Placing tasks

void Scheduler::submit(Runnable& task) noexcept {
  Locked locked(*this);
  shared_.push(task);
  recruit(locked);
}

void Scheduler::submit(Worker& worker, Runnable& task) noexcept {
  if (worker.slotOpenTo.load(std::memory_order_relaxed) != nullptr) [[likely]] {
    push(worker, task);
    if (worker.sharesWork && worker.pace.wantsHelp()) askForHelp(worker);
  } else if (worker.keepsLast_ && worker.state() == State::Active && !worker.holdsTasks()) {
    worker.next.store(&task, std::memory_order_release);
  } else {
    submit(task);
  }
}

void Scheduler::offerNext(Worker& worker) noexcept {
  {
    const std::lock_guard lock(worker.lock_);
    Runnable* const next = worker.next.load(std::memory_order_relaxed);
    if (next == nullptr) return;
    worker.next.store(nullptr, std::memory_order_relaxed);
    worker.queue_.push(*next);
  }
  if (worker.pace.wantsHelp()) askForHelp(worker);
}

void Scheduler::takeAll(Worker& worker, RunQueue& into) noexcept {
  if (!worker.holdsTasks()) return;
  const std::lock_guard lock(worker.lock_);
  into.append(worker.queue_);
  if (Runnable* next = worker.next.load(std::memory_order_acquire)) {
    worker.next.store(nullptr, std::memory_order_relaxed);
    into.push(*next);
  }
}

void Scheduler::expectLongTurn(Worker& worker, LongTurn kind) noexcept {
  if (kind == LongTurn::OfShortCalls) {
    worker.pace.longTurnBegins();
    if (!worker.queue_.empty()) askForHelp(worker);
    return;
  }
  worker.slotOpenTo.store(nullptr, std::memory_order_relaxed);
  worker.keepsLast_ = kind == LongTurn::SendsLast;
  worker.pace.longCallBegins();
  worker.pace.longTurnBegins();
  if (!worker.holdsTasks() && !worker.cheap_.get()) return;
  RunQueue tasks;
  takeAll(worker, tasks);
  Locked locked(*this);
  setCheap(worker, false);
  shared_.append(tasks);
  recruit(locked);
}

// Blocking

bool Scheduler::relieve(Worker& worker) noexcept {
  worker.slotOpenTo.store(nullptr, std::memory_order_relaxed);
  RunQueue tasks;
  takeAll(worker, tasks);
  if (tasks.empty() && shared_.empty()) return false;
  Locked locked(*this);
  setCheap(worker, false);
  shared_.append(tasks);
  recruit(locked);
  return true;
}

void Scheduler::setAside(Worker& worker) noexcept {
  worker.slotOpenTo.store(nullptr, std::memory_order_relaxed);
  RunQueue tasks;
  takeAll(worker, tasks);
  Locked locked(*this);
  if (worker.state() == State::Active) unseat(worker, State::SetAside);
  shared_.append(tasks);
  recruit(locked);
}

void Scheduler::rejoin(Worker& worker) noexcept {
  Locked locked(*this);
  if (worker.state() == State::SetAside && !freeSeats_.empty()) seat(locked, worker, State::Active);
}

bool Scheduler::beginPolling(Worker& worker) noexcept {
  const Locked locked(*this);
  setSearching(worker, false);
  if (!shared_.empty() || worker.state() != State::Active) return false;
  unseat(worker, State::Polling);
  polling_.push_back(&worker);
  return true;
}

void Scheduler::endPolling(Worker& worker, Nanos span) noexcept {
  {
    Locked locked(*this);
    if (worker.state() == State::Polling) {
      std::erase(polling_, &worker);
      worker.pace.polled(span);
      if (!freeSeats_.empty()) return seat(locked, worker, State::Active);
      worker.state_.set(State::SetAside);
      worker.slotOpenTo.store(nullptr, std::memory_order_relaxed);
      return;
    }
  }
  resume(worker, span);
}

// Taking tasks

void Scheduler::openSlot(Worker& worker) noexcept {
  worker.keepsLast_ = false;
  worker.sharesWork = cpus() > 1 && (!worker.cheap_.get() || width_.get() > 1);
  worker.slotOpenTo.store(&executor_, std::memory_order_relaxed);
}

Runnable* Scheduler::keepAllButFirst(Worker& worker, RunQueue& tasks) noexcept {
  Runnable* const first = tasks.pop();
  if (!tasks.empty()) {
    const std::lock_guard lock(worker.lock_);
    worker.queue_.append(tasks);
  }
  return first;
}

/// What the worker has made runnable goes behind what has been waiting, in its own queue and the shared one.
Runnable* Scheduler::endSlice(Worker& worker, Runnable* again) noexcept {
  worker.rounds += 1;
  bool tookBatches = false;
  if (worker.spent >= kTimeSlice) {
    const std::uint64_t events =
        worker.events.get() - std::exchange(worker.eventsAtSlice_, worker.events.get());
    tookBatches = events > worker.turns.get() - std::exchange(worker.turnsAtSlice_, worker.turns.get());
    worker.pace.sliceEnded(std::exchange(worker.spent, {}), events);
  }
  RunQueue own;
  takeAll(worker, own);
  if (again != nullptr) own.push(*again);

  RunQueue tasks;
  if (!shared_.empty() || worker.state() != State::Active || worker.cheap_.get() != worker.pace.isCheap() ||
      isTooWide(worker)) {
    Locked locked(*this);
    if (worker.state() != State::Active && !freeSeats_.empty()) seat(locked, worker, State::Active);
    setCheap(worker, worker.pace.isCheap());
    if (worker.state() != State::Active || isTooWide(worker)) {
      shared_.append(own);
      unseat(worker, State::SetAside);
      recruit(locked);
      return nullptr;
    }
    tasks.append(shared_, std::min(shared_.size() / seated_.get() + 1, kMostMoved));
    recruit(locked);
  }
  tasks.append(own);
  openSlot(worker);
  const bool hasSurplus = tasks.size() > 1;
  if (worker.cheap_.get() && (hasSurplus || tookBatches) && !crowded_.load(std::memory_order_relaxed))
    crowded_.store(cheap_.get() >= width_.get(), std::memory_order_relaxed);
  Runnable* const first = keepAllButFirst(worker, tasks);
  if (hasSurplus && worker.pace.wantsHelp() && !askForHelp(worker)) {
    Locked locked(*this);
    if (!std::exchange(helperWanted_, true)) locked.callMonitor();
  }
  return first;
}

/// Costly tasks are taken one at a time, so that each of the others can get a worker of its own.
Runnable* Scheduler::takeShared(Worker& worker) noexcept {
  if (shared_.empty()) return nullptr;
  RunQueue tasks;
  {
    Locked locked(*this);
    tasks.append(shared_, worker.cheap_.get() ? std::min(shared_.size() / cheap_.get() + 1, kMostMoved) : 1);
    if (!tasks.empty()) setSearching(worker, false);
    recruit(locked);
  }
  return keepAllButFirst(worker, tasks);
}

Runnable* Scheduler::steal(Worker& worker) noexcept {
  const bool mayTakeCheap = cheap_.get() - (worker.cheap_.get() ? 1 : 0) < width_.get();
  for (std::size_t left = seats_.size(); left > 0; --left) {
    if (++worker.nextVictim_ >= seats_.size()) worker.nextVictim_ = 0;
    Worker* const victim = seats_[worker.nextVictim_].load(std::memory_order_acquire);
    if (victim == nullptr || victim->queue_.empty() || (victim->cheap_.get() && !mayTakeCheap)) continue;
    RunQueue tasks;
    {
      const std::lock_guard lock(victim->lock_);
      tasks.append(victim->queue_, std::min((victim->queue_.size() + 1) / 2, kMostMoved));
    }
    if (!tasks.empty()) return keepAllButFirst(worker, tasks);
  }
  return nullptr;
}

Runnable* Scheduler::search(Worker& worker) noexcept {
  worker.rounds += 1;
  worker.turns += 1;
  if (std::exchange(worker.isExtra_, false)) {
    Runnable* const task = takeShared(worker);
    --extrasComing_;
    worker.extraTurn_.set(worker.turns.get() + 1);
    return task;
  }
  if (worker.state() != State::Active) return nullptr;
  Runnable* task = takeShared(worker);
  if (task == nullptr) task = steal(worker);
  if (task == nullptr) return nullptr;
  openSlot(worker);
  endSearch(worker);
  if (!worker.queue_.empty() && worker.helps_) askForHelp(worker);
  worker.helps_ = false;
  return task;
}

/// A sender may have woken nobody because this worker was searching.
void Scheduler::endSearch(Worker& worker) noexcept {
  if (!worker.searching_) return;
  setSearching(worker, false);
  if (shared_.empty()) return;
  Locked locked(*this);
  recruit(locked);
}

/// At most half of the seated workers spin, and only while another may yet make something runnable.
Scheduler::Wait Scheduler::chooseWait(Worker& worker, Nanos span) noexcept {
  if (worker.state() != State::Active || isTooWide(worker)) return Wait::Rest;
  const int others = searching_.load(std::memory_order_relaxed) - (worker.searching_ ? 1 : 0);
  const int working = seated_.get() - others - 1;
  Wait wait = Wait::Rest;
  if ((span < spin_ && others == 0) ||
      (span < Pace::kCostOfSleeping && worker.pace.expectsWork() && others < working)) {
    wait = Wait::Spin;
  } else if (span == Nanos() && seated_.get() == 1 && worker.pace.shouldNap()) {
    wait = Wait::Nap;
  }
  if (wait != Wait::Rest) setSearching(worker, true);
  return wait;
}

// Resting

bool Scheduler::rest(Worker& worker) noexcept {
  Locked locked(*this);
  setSearching(worker, false);
  if (worker.state() == State::Active && !shared_.empty() && !isTooWide(worker)) return false;
  unseat(worker, State::Idle);
  idle_.push_back(&worker);
  recruit(locked);
  return true;
}

void Scheduler::resume(Worker& worker, Nanos span) noexcept {
  worker.pace.idled(span);
  if (worker.state() != State::Woken) return;
  if (worker.helps_) worker.pace.joins(worker.cheap_.get());
  Locked locked(*this);
  setCheap(worker, worker.pace.isCheap());
  worker.state_.set(State::Active);
  worker.turns += 1;
  if (monitorAsleep_) locked.callMonitor();
}

bool Scheduler::dismiss(Worker& worker) noexcept {
  const Locked locked(*this);
  if (worker.state() != State::Idle) return false;
  std::erase(idle_, &worker);
  worker.state_.set(State::Absent);
  --present_;
  return true;
}

// For the monitor

void Scheduler::makeExtra(Worker& worker) noexcept {
  worker.isExtra_ = true;
  ++extrasComing_;
  worker.state_.set(State::SetAside);
  worker.slotOpenTo.store(nullptr, std::memory_order_relaxed);
}

void Scheduler::admit(Worker& worker, bool seated) {
  Locked locked(*this);
  for (std::vector<Worker*>* resting : {&idle_, &polling_}) {
    if (resting->capacity() <= present_)
      resting->reserve(2 * present_ + 1);  // so that resting never allocates
  }
  ++present_;
  worker.pace = {};
  worker.helps_ = false;
  if (!seated || freeSeats_.empty()) return makeExtra(worker);
  setSearching(worker, true);
  seat(locked, worker, State::Woken);
}

void Scheduler::expel(Worker& worker) noexcept {
  const Locked locked(*this);
  setSearching(worker, false);
  if (std::exchange(worker.isExtra_, false)) --extrasComing_;
  unseat(worker, State::Absent);
  --present_;
}

Scheduler::Worker* Scheduler::wakeExtra() noexcept {
  Locked locked(*this);
  if (idle_.empty()) return nullptr;
  Worker& worker = *idle_.back();
  idle_.pop_back();
  locked.wake(worker);
  makeExtra(worker);
  return &worker;
}

bool Scheduler::lacksWorker() noexcept {
  Locked locked(*this);
  workerWanted_ = false;
  const bool helps = std::exchange(helperWanted_, false) && !freeSeats_.empty() && searching_ == 0;
  return (sharedQueueNeedsWorker() || helps) && !wakeOne(locked, false, false);
}

void Scheduler::setWidth(int width) noexcept {
  if (width == width_.get()) return;
  Locked locked(*this);
  width_.set(width);
  recruit(locked);
}

Scheduler::Status Scheduler::takeStatus() noexcept {
  const Locked locked(*this);
  return {.seated = seated_.get(),
          .resting = resting_.get(),
          .cheap = cheap_.get(),
          .waiting = shared_.size(),
          .crowded = crowded_.exchange(false, std::memory_order_relaxed),
          .seatings = seatings_};
}

bool Scheduler::letMonitorSleep(const Status& status) noexcept {
  const Locked locked(*this);
  return monitorAsleep_ = seatings_ == status.seatings && seated_.get() == 0 && shared_.empty();
}

}  // namespace seda::sandstorm::core
