#include <sandstorm/core/stage/SorterSlot.h>

namespace seda::sandstorm::core {
namespace {

void askSorter(EventQueue& queue) {
  queue.withDispatcher([](Dispatcher& dispatcher) { dispatcher.askSorter(); });
}

}  // namespace

SorterSlot::SorterSlot(std::weak_ptr<EventQueue> queue, AlarmClock& clock, Millis blockTime)
    : queue_(std::move(queue)), clock_(clock), blockTime_(blockTime) {}

std::shared_ptr<api::BatchSorterIF> SorterSlot::get() const {
  const std::lock_guard lock(mutex_);
  return sorter_;
}

void SorterSlot::set(std::shared_ptr<api::BatchSorterIF> sorter) {
  const std::lock_guard lock(mutex_);
  sorter_.swap(sorter);
  if (const auto queue = queue_.lock())
    queue->withDispatcher([&](Dispatcher& dispatcher) { dispatcher.setSorted(sorter_ != nullptr); });
}

std::shared_ptr<api::BatchDescrIF> SorterSlot::nextBatch() {
  const std::shared_ptr<EventQueue> queue = queue_.lock();
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<api::BatchSorterIF> sorter = sorter_;
  if (!sorter) return nullptr;
  askAgainLater(*queue);  // first, in case the sorter throws
  std::shared_ptr<api::BatchDescrIF> batch = sorter->nextBatch(0);
  if (batch && !batch->getBatch().empty()) {
    activeAt_.set(Clock::now());
    askSorter(*queue);
  }
  return batch;
}

void SorterSlot::batchDone(api::BatchDescrIF& batch) {
  const std::lock_guard lock(mutex_);
  if (!batch.getBatch().empty()) askSorter(*queue_.lock());
  batch.batchDone();
}

bool SorterSlot::wasLatelyActive() const { return Clock::now() - activeAt_.get() < blockTime_; }

/// Events that are held back may be released by the clock alone. The wait grows with the time that they
/// have been held, so a release is never more than an eighth late.
void SorterSlot::askAgainLater(EventQueue& queue) {
  const EventQueue::Snapshot state = queue.snapshot();
  const TimePoint now = Clock::now();
  if (std::exchange(accepted_, state.counts.accepted) != state.counts.accepted) activeAt_.set(now);
  const Nanos wait = state.waiting + state.heldBySorter > 0
                         ? std::clamp<Nanos>((now - activeAt_.get()) / 8, Millis(1), blockTime_)
                         : blockTime_;
  if (alarm_ && alarm_->first > now) {
    if (alarm_->first <= now + wait) return;
    clock_.cancel(*alarm_);
  }
  alarm_ = clock_.set(now + wait, [weak = queue_](bool) {
    if (const auto live = weak.lock()) askSorter(*live);
  });
}

}  // namespace seda::sandstorm::core
