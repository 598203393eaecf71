#include <sandstorm/core/stage/Dispatcher.h>

#include <utility>

namespace seda::sandstorm::core {

Dispatcher::TurnKind Dispatcher::beginOther(const Mailbox& mailbox) {
  const TurnKind kind = chooseOther(mailbox);
  resumedLast_ = kind == TurnKind::Resumptions;
  if (kind == TurnKind::None) return kind;
  ++running_;
  if (kind == TurnKind::Sorted) sorterDue_ = false;
  if (kind == TurnKind::FinishWork) {
    finishDue_ = false;
    set(holds_, kFinishing, true);
  } else {
    mostRunning_ = std::max(mostRunning_, running_);
  }
  return kind;
}

Dispatcher::TurnKind Dispatcher::chooseOther(const Mailbox& mailbox) const {
  const bool resumes = (urgent_ & kResumptions) != 0;
  if (resumes && !resumedLast_) return TurnKind::Resumptions;
  if ((urgent_ & kReplies) != 0) return TurnKind::Replies;
  if (holds_ == 0 && sorterDue_) return TurnKind::Sorted;
  if (holds_ == 0 && !sorted_ && !mailbox.empty()) return TurnKind::InOrder;
  if (resumes) return TurnKind::Resumptions;
  return finishDue_ && running_ == 0 ? TurnKind::FinishWork : TurnKind::None;
}

void Dispatcher::setConcurrency(int concurrency) {
  concurrency_ = concurrency;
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
