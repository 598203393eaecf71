#include <sandstorm/core/exec/ManualDriver.h>

#include <algorithm>
#include <stdexcept>

namespace seda::sandstorm::core {
namespace {

constinit thread_local ManualDriver* driver = nullptr;

/// So that a stop, whose only limit is a time, ends even if a stage keeps itself busy.
constexpr std::chrono::microseconds kTurnInStop{10};

/// A periodic timer, or asking a predicate again, would otherwise keep a hopeless wait going for ever.
constexpr int kMostWaitsInTurn = 1'000'000;

}  // namespace

ManualDriver::ManualDriver() {
  if (driver != nullptr) throw std::logic_error("a thread can have only one test harness at a time");
  driver = this;
  Clock::fake = &now_;
}

void ManualDriver::leave() {
  driver = nullptr;
  Clock::fake = nullptr;
}

ManualDriver* ManualDriver::current() { return driver; }

void ManualDriver::adopt(std::weak_ptr<Alarms> alarms) {
  std::erase_if(alarms_, [](const auto& each) { return each.expired(); });
  alarms_.push_back(std::move(alarms));
}

void ManualDriver::schedule(Task& task) noexcept {
  const std::lock_guard lock(mutex_);
  ready_.push_back(&task);
  scheduled_.notify_one();
}

void ManualDriver::handlerThrew() noexcept {
  if (!thrown_) thrown_ = std::current_exception();
}

std::pair<TimePoint, std::shared_ptr<ManualDriver::Alarms>> ManualDriver::earliest() {
  std::pair<TimePoint, std::shared_ptr<Alarms>> found{kNever, nullptr};
  for (const auto& weak : alarms_) {
    if (auto alarms = weak.lock(); alarms && alarms->next() < found.first) found = {alarms->next(), alarms};
  }
  return found;
}

bool ManualDriver::step() {
  waitsInTurn_ = 0;
  return runOne(nullptr);
}

bool ManualDriver::runOne(const Task* preferred) {
  std::unique_lock lock(mutex_);
  if (ready_.empty()) {
    lock.unlock();
    const auto [due, alarms] = earliest();
    if (due <= now_) alarms->ringNext();
    return due <= now_;
  }
  auto chosen = std::ranges::find(ready_, preferred);
  if (chosen == ready_.end()) chosen = ready_.begin();
  Task& task = **chosen;
  ready_.erase(chosen);
  lock.unlock();

  Turn turn;
  if (task.runTurn(turn)) schedule(task);
  return true;
}

bool ManualDriver::skipTowards(TimePoint limit) {
  const TimePoint next = std::min(earliest().first, limit);
  if (next == kNever || next <= now_) return false;
  now_ = next;
  return true;
}

void ManualDriver::standInForWait(TimePoint lookAgain, TimePoint deadline, const Task* consumer) {
  if (++waitsInTurn_ < kMostWaitsInTurn && (runOne(consumer) || skipTowards(lookAgain))) return;
  waitsInTurn_ = 0;
  if (deadline == kNever)
    throw std::logic_error("this wait would never end: under a test harness nothing else can run");
  now_ = std::max(now_, deadline);
}

void ManualDriver::standInForSleep(Nanos span) {
  const bool stepped = step();
  if (!stepped) awaitWork(span);
  now_ += stepped ? kTurnInStop : span;
}

void ManualDriver::awaitWork(Nanos span) {
  std::unique_lock lock(mutex_);
  scheduled_.wait_for(lock, span, [this] { return !ready_.empty(); });
}

}  // namespace seda::sandstorm::core
