#include <sandstorm/core/stage/Dispatcher.h>

#include <utility>

namespace seda::sandstorm::core {

Dispatcher::TurnKind Dispatcher::beginOther() {
  if (repliesDue_ || std::exchange(sorterDue_, false)) {
    mostRunning_ = std::max(mostRunning_, ++running_);
    return repliesDue_ ? TurnKind::Replies : TurnKind::Sorted;
  }
  if (!finishDue_ || running_ > 0) return TurnKind::None;
  finishDue_ = false;
  finishing_ = true;
  ++running_;
  updateLimit();
  return TurnKind::FinishWork;
}

void Dispatcher::endFinishWork() {
  finishing_ = false;
  updateLimit();
}

void Dispatcher::setConcurrency(int concurrency) {
  concurrency_ = concurrency;
  updateLimit();
}

void Dispatcher::setPaused(bool paused) {
  paused_ = paused;
  updateLimit();
}

void Dispatcher::setRepliesDue(bool due) {
  repliesDue_ = due;
  updateLimit();
}

bool Dispatcher::hasLingeringTurn() {
  if (lingering_ > 0) return true;
  ++epoch_;
  lingering_ = running_;
  return false;
}

int Dispatcher::takeMostRunning() {
  // A stage that runs one turn at a time is between two of them while its ticket is out.
  const int now = concurrency_ == 1 && ticketOut_ ? 1 : running_;
  return std::max(std::exchange(mostRunning_, running_), now);
}

}  // namespace seda::sandstorm::core
