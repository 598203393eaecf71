// What an operator changes while the stage runs, and the hold that some of that needs.
#include <sandstorm/core/stage/EventQueue.h>

namespace seda::sandstorm::core {

void EventQueue::setLimits(int threshold, Capacity capacity) {
  const Change change(*this);
  mailbox_.setLimits(threshold, capacity);
  threshold_.set(threshold);
  hasCapacity_.set(capacity.isSet());
  alarmArmed_ = threshold < 0;
  passLimit_ = 0;
}

void EventQueue::setDeadline(std::optional<Nanos> deadline) {
  const Change change(*this);
  entrance_.setDeadline(deadline);
}

void EventQueue::setMaxInFlight(int places, std::optional<std::size_t> mostSuspended) {
  const Change change(*this);
  if (phase_ != Phase::Open) return;  // a stop has lifted the limit
  mailbox_.setMaxInFlight(places);
  dispatcher_.askSorter();
  if (!mostSuspended) return;
  fibers_->setBound(*mostSuspended);
  updateFibers();
}

EventQueue::Hindrance EventQueue::tryToHold() {
  const Change change(*this);
  starvesSorter_ = true;
  if (heldBySorter_ > 0 && dispatcher_.isSorted()) return Hindrance::Sorter;
  dispatcher_.setWindingDown(true);
  updateInterrupted();
  if (fibers_ && fibers_->size() > 0) return Hindrance::SuspendedCalls;
  if (!dispatcher_.isBetweenTurns()) return Hindrance::Turn;
  dispatcher_.setHeld(true);
  return Hindrance::None;
}

void EventQueue::endHold() {
  const Change change(*this);
  starvesSorter_ = false;
  dispatcher_.setWindingDown(false);
  dispatcher_.setHeld(false);
  dispatcher_.askSorter();
  updateInterrupted();
}

Batch EventQueue::takeIf(const EnvelopeBuffer::Choice& isChosen) {
  Batch chosen;
  const Change change(*this);
  mailbox_.takeIf(chosen, isChosen);
  return chosen;
}

}  // namespace seda::sandstorm::core
