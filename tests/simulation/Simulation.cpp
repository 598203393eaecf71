#include "Simulation.h"

#include <sandstorm/core/stage/CostModel.h>

#include <optional>
#include <utility>

namespace test {
namespace {

using namespace std::chrono_literals;
using State = Scheduler::Worker::State;

constexpr Nanos kTick = 1ms;
constexpr Nanos kNap = 60us;
constexpr Nanos kLookAtOneWorker{3};

// The cache lines that move when another core has had them last.
constexpr int kLinesToSend = 2;
constexpr int kLinesToBeginTurn = 3;
constexpr int kLinesToSteal = 3;
constexpr int kLinesOfPoolLock = 2;

void require(bool condition, const char* rule) {
  if (!condition) throw std::logic_error(rule);
}

}  // namespace

struct Simulation::Stage final : Runnable {
  Stage(Executor& executor, const std::vector<int>& to) : Runnable(executor), edges(to) {}
  bool runTurn(Turn& /*turn*/) noexcept override { std::abort(); }  // the simulation takes it apart

  bool takeTicket() { return !waiting.empty() && !running && !std::exchange(ticketOut, true); }

  const std::vector<int>& edges;
  std::deque<std::uint64_t> waiting;  ///< Each event's steps that are left.
  bool ticketOut = false;
  bool running = false;
  const Worker* lastUser = nullptr;
  Nanos lockFreeAt{};
};

struct Simulation::Worker final : Scheduler::Worker {
  enum class Phase { Asleep, Waking, Searching, Napping, InCall, Blocked };

  Phase phase = Phase::Waking;
  std::optional<Nanos> idleSince;
  Stage* stage = nullptr;
  std::deque<std::uint64_t> batch;
};

Simulation::Simulation(int cpus, Costs costs, Load load)
    : costs_(costs),
      load_(std::move(load)),
      random_(load_.seed),
      scheduler_(*this, *this, cpus, {}),
      tuner_(cpus) {
  for (const std::vector<int>& edges : load_.graph)
    stages_.push_back(std::make_unique<Stage>(static_cast<Executor&>(*this), edges));
  while (std::ssize(workers_) < cpus) addWorker();
}

Simulation::~Simulation() = default;

Simulation::Totals Simulation::totals() const {
  Totals totals = totals_;
  totals.poolLocks = scheduler_.counts().sharedLocks;
  totals.wakeUps = scheduler_.counts().wakeUps;
  return totals;
}

template <class Call>
auto Simulation::charged(Call call) {
  struct Charge {
    ~Charge() {
      const auto times = static_cast<std::int64_t>(self.scheduler_.counts().sharedLocks - before);
      if (times == 0) return;
      self.poolLockFreeAt_ =
          std::max(self.poolLockFreeAt_, self.now_) + times * kLinesOfPoolLock * self.costs_.transfer;
      self.clock_ = std::max(self.clock_, self.poolLockFreeAt_);
    }
    Simulation& self;
    std::uint64_t before;
  };
  const Charge charge{*this, scheduler_.counts().sharedLocks};
  return call();
}

void Simulation::schedule(Runnable& task) noexcept {
  charged([&] { acting_ != nullptr ? scheduler_.submit(*acting_, task) : scheduler_.submit(task); });
}

void Simulation::wake(Scheduler::Worker& worker, State /*from*/) noexcept {
  auto& own = static_cast<Worker&>(worker);
  own.phase = Worker::Phase::Waking;
  resumeAt(own, clock_ + costs_.wakeDelay);
  clock_ += costs_.wakeCall;
}

void Simulation::callMonitor() noexcept {
  monitorCalled_ = true;
  if (std::exchange(monitorAsleep_, false)) nextTick_ = now_ + kTick;
}

void Simulation::resumeAt(Worker& worker, Nanos time) { agenda_.push({time, ++appointments_, &worker}); }

void Simulation::addWorker() {
  Worker& worker = *workers_.emplace_back(std::make_unique<Worker>());
  scheduler_.admit(worker, true);
  resumeAt(worker, now_ + costs_.wakeDelay);
}

/// No call is long enough for it to relieve a worker, so it cannot hide a lost wake-up.
void Simulation::monitor() {
  clock_ = now_;
  if (std::exchange(monitorCalled_, false)) {
    while (scheduler_.lacksWorker()) addWorker();
  }
  if (monitorAsleep_ || now_ < nextTick_) return;
  nextTick_ = now_ + kTick;
  monitorAsleep_ = scheduler_.letMonitorSleep(lastStatus_);
  lastStatus_ = scheduler_.takeStatus();
  require(lastStatus_.seated <= scheduler_.cpus(), "more workers are seated than there are CPUs");
  require(lastStatus_.waiting == 0 || lastStatus_.seated > 0, "a task waits, and no worker has a seat");
  width_ = tuner_.update({TimePoint(now_), totals_.steps, lastStatus_.cheap, lastStatus_.crowded});
  scheduler_.setWidth(width_);
}

void Simulation::runFor(Nanos span) {
  const Nanos end = now_ + span;
  while (true) {
    monitor();
    const Nanos tick = monitorAsleep_ ? Nanos::max() : nextTick_;
    now_ = std::min({end, tick, agenda_.empty() ? end : agenda_.top().time});
    if (now_ == end) return;
    if (now_ == tick) continue;
    Worker& worker = *agenda_.top().worker;
    agenda_.pop();
    clock_ = now_;
    Turn::current = acting_ = &worker;
    advance(worker);
    Turn::current = acting_ = nullptr;
  }
}

void Simulation::send(int stage, std::uint64_t steps) {
  clock_ = now_;
  enqueue(*stages_.at(stage), steps);
}

void Simulation::lock(Stage& stage, int linesUsed) {
  if (std::exchange(stage.lastUser, acting_) == acting_) return;
  stage.lockFreeAt = std::max(stage.lockFreeAt, now_) + costs_.transfer;
  clock_ = std::max(clock_ + costs_.transfer, stage.lockFreeAt) + (linesUsed - 1) * costs_.transfer;
}

void Simulation::enqueue(Stage& stage, std::uint64_t stepsLeft) {
  lock(stage, kLinesToSend);
  stage.waiting.push_back(stepsLeft);
  if (stage.takeTicket()) stage.turnDue();
}

void Simulation::advance(Worker& worker) {
  require(worker.phase != Worker::Phase::Asleep, "a worker runs that nobody has woken");
  if (worker.phase == Worker::Phase::Blocked) charged([&] { scheduler_.rejoin(worker); });
  if (worker.phase == Worker::Phase::InCall) --inCalls_;
  if (worker.stage != nullptr) return endCall(worker);
  if (worker.phase == Worker::Phase::Waking) {
    const Nanos span = worker.idleSince ? now_ - *worker.idleSince : Nanos::max();
    charged([&] { scheduler_.resume(worker, span); });
    worker.idleSince.reset();
  }
  search(worker);
}

void Simulation::search(Worker& worker) {
  const bool hasNapped = std::exchange(worker.phase, Worker::Phase::Searching) == Worker::Phase::Napping;
  const std::uint64_t locks = scheduler_.counts().sharedLocks;
  Runnable* const task = charged([&] { return scheduler_.search(worker); });
  if (hasNapped)
    worker.pace.napped(task != nullptr ? static_cast<int>(static_cast<Stage*>(task)->waiting.size()) : 0);
  if (task != nullptr) {
    if (scheduler_.counts().sharedLocks == locks) clock_ += kLinesToSteal * costs_.transfer;
    worker.idleSince.reset();
    return beginTurn(worker, *task);
  }
  clock_ += costs_.transfer + scheduler_.cpus() * kLookAtOneWorker;
  if (!worker.idleSince) worker.idleSince = now_;
  const Scheduler::Wait wait = scheduler_.chooseWait(worker, now_ - *worker.idleSince);
  if (wait == Scheduler::Wait::Spin) return resumeAt(worker, clock_ + worker.pace.pauseBetweenSearches());
  if (wait == Scheduler::Wait::Nap) {
    worker.phase = Worker::Phase::Napping;
    return resumeAt(worker, clock_ + kNap);
  }
  require(!worker.holdsTasks(), "a worker would rest with a task of its own");
  worker.phase = Worker::Phase::Asleep;
  if (charged([&] { return scheduler_.rest(worker); })) return;
  worker.phase = Worker::Phase::Searching;
  resumeAt(worker, clock_);
}

void Simulation::beginTurn(Worker& worker, Runnable& task) {
  auto& stage = static_cast<Stage&>(task);
  require(stage.ticketOut && !stage.running, "a task runs with no ticket");
  lock(stage, kLinesToBeginTurn);
  stage.ticketOut = false;
  stage.running = true;
  worker.stage = &stage;
  worker.turns += 1;
  const Nanos each = load_.work + costs_.hop;
  const auto count = std::clamp<std::int64_t>(CostModel::kTurnBudget / each, 1, std::ssize(stage.waiting));
  worker.batch.assign(stage.waiting.begin(), stage.waiting.begin() + count);
  stage.waiting.erase(stage.waiting.begin(), stage.waiting.begin() + count);
  worker.spent += count * each;
  worker.events += count;
  if (count * each >= CostModel::kLongTurn) {
    const LongTurn kind = each < CostModel::kLongTurn ? LongTurn::OfShortCalls : LongTurn::SendsLast;
    charged([&] { scheduler_.expectLongTurn(worker, kind); });
  }
  beginCall(worker);
}

void Simulation::beginCall(Worker& worker) {
  clock_ += load_.work + costs_.hop;
  worker.phase = Worker::Phase::InCall;
  if (load_.blockingShare > 0 && std::bernoulli_distribution(load_.blockingShare)(random_)) {
    charged([&] { scheduler_.setAside(worker); });
    clock_ += Nanos(random_() % 300'000);
    worker.phase = Worker::Phase::Blocked;
  } else {
    mostAtOnce_ = std::max(mostAtOnce_, ++inCalls_);
  }
  resumeAt(worker, clock_);
}

void Simulation::endCall(Worker& worker) {
  Stage& stage = *worker.stage;
  ++totals_.steps;
  if (const std::uint64_t left = worker.batch.front() - 1; left > 0) {
    enqueue(*stages_[stage.edges[random_() % stage.edges.size()]], left);
  } else {
    ++totals_.finishedEvents;
  }
  worker.batch.pop_front();
  if (!worker.batch.empty()) {
    if (worker.sharesWork) charged([&] { scheduler_.offerNext(worker); });
    return beginCall(worker);
  }
  lock(stage, 1);
  stage.running = false;
  worker.stage = nullptr;
  Runnable* const again = stage.takeTicket() ? &stage : nullptr;
  if (Runnable* next = charged([&] { return scheduler_.afterTurn(worker, again); }))
    return beginTurn(worker, *next);
  worker.phase = Worker::Phase::Searching;
  resumeAt(worker, clock_);
}

}  // namespace test
