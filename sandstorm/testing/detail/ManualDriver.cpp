#include <sandstorm/core/request/Request.h>
#include <sandstorm/testing/detail/ManualDriver.h>

#include <algorithm>
#include <stdexcept>

namespace seda::sandstorm::testing::detail {
namespace {

/// So that a stop, whose only limit is a time, ends even if a stage keeps itself busy.
constexpr std::chrono::microseconds kTurnInStop{10};

/// A periodic timer, or asking a predicate again, would otherwise keep a hopeless wait going for ever.
constexpr int kMostWaitsInTurn = 1'000'000;

}  // namespace

ManualDriver::ManualDriver() {
  if (current != nullptr) throw std::logic_error("a thread can have only one test harness at a time");
  current = this;
}

void ManualDriver::leave() { current = nullptr; }

void ManualDriver::adopt(std::weak_ptr<core::AlarmSource> alarms) {
  std::erase_if(alarms_, [](const auto& each) { return each.expired(); });
  alarms_.push_back(std::move(alarms));
}

void ManualDriver::schedule(core::Runnable& task) noexcept {
  const std::lock_guard lock(mutex_);
  ready_.push_back(&task);
  scheduled_.notify_one();
}

void ManualDriver::handlerThrew() noexcept {
  if (!thrown_) thrown_ = std::current_exception();
}

std::pair<core::TimePoint, std::shared_ptr<core::AlarmSource>> ManualDriver::earliest() {
  std::pair<core::TimePoint, std::shared_ptr<core::AlarmSource>> found{core::kNever, nullptr};
  for (const auto& weak : alarms_) {
    if (auto alarms = weak.lock(); alarms && alarms->next() < found.first) found = {alarms->next(), alarms};
  }
  return found;
}

bool ManualDriver::step() {
  waitsInTurn_ = 0;
  return runOne(nullptr);
}

bool ManualDriver::runOne(const void* preferred) {
  const core::RunningScope noRequest;  // the caller may be a handler that waits, or a test in a RequestScope
  std::unique_lock lock(mutex_);
  if (ready_.empty()) {
    lock.unlock();
    const auto [due, alarms] = earliest();
    if (due <= now()) alarms->ringNext();
    return due <= now();
  }
  auto chosen = std::find(ready_.begin(), ready_.end(), preferred);
  if (chosen == ready_.end()) chosen = ready_.begin();
  core::Runnable& task = **chosen;
  ready_.erase(chosen);
  lock.unlock();

  core::Turn turn;
  if (task.runTurn(turn)) schedule(task);
  return true;
}

bool ManualDriver::skipTowards(core::TimePoint limit) {
  const core::TimePoint next = std::min(earliest().first, limit);
  if (next == core::kNever || next <= now()) return false;
  now_ = next;
  return true;
}

void ManualDriver::wait(core::TimePoint lookAgain, core::TimePoint deadline, const void* task) {
  if (++waitsInTurn_ < kMostWaitsInTurn && (runOne(task) || skipTowards(lookAgain))) return;
  waitsInTurn_ = 0;
  if (deadline == core::kNever)
    throw std::logic_error("this wait would never end: under a test harness nothing else can run");
  now_ = std::max(now(), deadline);
}

void ManualDriver::sleep(core::Nanos span) {
  const bool stepped = step();
  if (whileSleeping) whileSleeping();
  if (!stepped) awaitWork(span);
  now_ = now() + (stepped ? kTurnInStop : span);
}

void ManualDriver::awaitWork(core::Nanos span) {
  std::unique_lock lock(mutex_);
  scheduled_.wait_for(lock, span, [this] { return !ready_.empty(); });
}

}  // namespace seda::sandstorm::testing::detail
