#include <sandstorm/core/stage/FiberTable.h>

namespace seda::sandstorm::core {
namespace {

/// Enough for a question and its retries, whose timeouts must not wait for the pause.
constexpr std::uint8_t kMostStepsPastPause = 4;

}  // namespace

void FiberTable::setPaused(bool paused) {
  paused_ = paused;
  if (paused) return;
  while (!heldBack_.empty()) {
    Fiber& fiber = heldBack_.front();
    heldBack_.pop_front();
    makeReady(fiber);
  }
}

bool FiberTable::beginWait(Suspension& wait) {
  if (stopped_) return false;
  if (Fiber& fiber = wait.fiber_; !std::exchange(fiber.isCounted, true)) {
    ++size_;
    weight_ += fiber.weight;
  }
  waits_.insert(waits_.end(), wait);
  if (wait.slot_ != nullptr) wait.slot_->open(wait.round_);
  if (wait.deadline_ == TimePoint() && wait.claim()) {
    wait.end_ = Suspension::End::TimeUp;
    endWait(wait);
  }
  return true;
}

void FiberTable::endWait(Suspension& wait) {
  waits_.erase(waits_.iterator_to(wait));
  Fiber& fiber = wait.fiber_;
  wait.next_ = std::exchange(fiber.ended, &wait);
  if (!std::exchange(fiber.isBusy, true)) makeReady(fiber);
}

std::size_t FiberTable::endWaits(TimePoint now, std::size_t most, Suspension::End end) {
  std::size_t ended = 0;
  for (auto next = waits_.begin(); next != waits_.end() && next->deadline_ <= now && ended < most;) {
    Suspension& wait = *next++;
    if (!wait.claim()) continue;
    wait.end_ = end;
    endWait(wait);
    ++ended;
  }
  return ended;
}

void FiberTable::stop() {
  stopped_ = true;
  setPaused(false);
  endWaits(kNever, SIZE_MAX, Suspension::End::Stop);
}

void FiberTable::makeReady(Fiber& fiber) {
  if (!paused_) fiber.stepsPastPause = 0;
  (fiber.stepsPastPause >= kMostStepsPastPause ? heldBack_ : ready_).push_back(fiber);
}

Suspension* FiberTable::takeReady() {
  if (ready_.empty()) return nullptr;
  Fiber& fiber = ready_.front();
  ready_.pop_front();
  Suspension* first = nullptr;
  while (Suspension* wait = fiber.ended) {
    fiber.ended = std::exchange(wait->next_, first);
    first = wait;
  }
  return first;
}

void FiberTable::endStep(Fiber& fiber) {
  ++steps_;
  if (std::exchange(fiber.hasSentToFullSink, false) && fiber.stepsPastPause < kMostStepsPastPause)
    ++fiber.stepsPastPause;
  if (std::exchange(fiber.waitsOutPause, false)) fiber.stepsPastPause = kMostStepsPastPause;
  fiber.isBusy = fiber.ended != nullptr;
  if (fiber.isBusy) makeReady(fiber);
}

void FiberTable::remove(std::uint32_t weight) {
  ++steps_;
  --size_;
  ++ended_;
  weight_ -= weight;
  stretch_ = std::min(stretch_, weight_ - std::min(weight_, bound_));
}

}  // namespace seda::sandstorm::core
