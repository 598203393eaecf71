#pragma once

#include <sandstorm/core/queue/Mailbox.h>

namespace seda::sandstorm::core {

/// Decides when a stage's turns may begin, and what each is for. It is guarded by the lock of the stage's
/// queue, so scheduling costs no atomic operation of its own.
///
/// A ticket is the right to begin one turn. At most one is out, and only while fewer turns run than may.
/// Whoever changes the state so that a ticket is due takes it, under the lock, and must pass it to an
/// executor. So whenever a stage that may run has work, a ticket is out or a running turn will look again
/// when it ends.
class Dispatcher {
 public:
  /// Tells the turns that ran at the last hasLingeringTurn() from those begun since.
  using Epoch = std::uint8_t;

  enum class TurnKind {
    None,  ///< There is no turn, so it must not be ended.
    InOrder,
    Sorted,       ///< The stage's batch sorter chooses the events.
    Replies,      ///< See ReplyLane.
    Resumptions,  ///< See FiberTable.
    FinishWork,
  };

  bool takeTicket(const Mailbox& mailbox) {
    if (!hasWork(mailbox) || !mayIssue()) [[likely]]
      return false;
    return ticketOut_ = true;
  }

  /// For a sender that has just pushed an event into a stage with no sorter.
  bool takeTicketAfterPush() {
    if (!mayIssue()) [[unlikely]]
      return false;
    return ticketOut_ = true;
  }

  /// Spends the ticket.
  TurnKind begin(const Mailbox& mailbox, Epoch& epoch) {
    ticketOut_ = false;
    epoch = epoch_;
    if (running_ >= limit_) [[unlikely]]
      return TurnKind::None;
    if (sorted_ || urgent_ != 0 || mailbox.empty()) [[unlikely]]
      return beginOther(mailbox);
    ++running_;
    return TurnKind::InOrder;
  }

  /// The same, for a mailbox with one event, if the turn is in order and the only one. Otherwise it returns
  /// false, and the ticket is not spent.
  bool beginAlone(Epoch& epoch) {
    if (running_ > 0 || limit_ == 0 || sorted_ || urgent_ != 0) [[unlikely]]
      return false;
    ticketOut_ = false;
    epoch = epoch_;
    running_ = 1;
    mostRunning_ = std::max(mostRunning_, 1);
    return true;
  }

  /// How many of the waiting events the turn that has just begun takes. It leaves a share for each other that
  /// may run.
  std::size_t share(std::size_t waiting, std::size_t most) {
    if (limit_ > 1) [[unlikely]] {
      waiting = (waiting - 1) / static_cast<std::size_t>(limit_) + 1;
      mostRunning_ = std::max(mostRunning_, running_);
    }
    return std::min({waiting, most, std::size_t{batchLimit_}});
  }

  void end(Epoch epoch) {
    --running_;
    if (epoch != epoch_) [[unlikely]]
      --lingering_;
  }

  /// How many turns may run at once. It starts at 0, which runs none.
  void setConcurrency(int concurrency);
  void setPaused(bool paused) { set(holds_, kPaused, paused); }

  /// As a pause, while as many calls are suspended as may be.
  void setFull(bool full) { set(holds_, kFull, full); }

  /// The two steps of a StageHold. The first is as a pause, and after the second no turn begins at all.
  void setWindingDown(bool on) { set(holds_, kWindingDown, on); }
  void setHeld(bool held) { set(holds_, kHeld, held); }

  void setBatchLimit(std::size_t limit) {
    batchLimit_ = static_cast<std::uint32_t>(std::min<std::size_t>(limit, UINT32_MAX));
  }

  void lowerBatchLimit(std::size_t limit) { batchLimit_ = std::min<std::size_t>(batchLimit_, limit); }

  /// While sorted, a turn is due after each askSorter(), not whenever events wait.
  void setSorted(bool sorted) { sorted_ = sorterDue_ = sorted; }
  void askSorter() { sorterDue_ = sorted_; }

  /// While it is set, each turn is for replies, and even a paused stage has them.
  void setRepliesDue(bool due) { set(urgent_, kReplies, due); }

  /// While it is set, at least every other turn is for those, even in a stage that is paused or full.
  void setResumptionsDue(bool due) { set(urgent_, kResumptions, due); }

  /// One turn is due for the handler's finishWork(), when nothing else is. It runs alone, until
  /// endFinishWork().
  void askToFinishWork() { finishDue_ = true; }
  void endFinishWork() { set(holds_, kFinishing, false); }

  /// Whether a turn still runs that did when this last returned false.
  bool hasLingeringTurn();

  /// The most turns that have run at once since the last call.
  int takeMostRunning();

  [[nodiscard]] int concurrency() const { return concurrency_; }
  [[nodiscard]] int running() const { return running_; }
  [[nodiscard]] bool isSorted() const { return sorted_; }
  [[nodiscard]] bool isPaused() const { return (holds_ & kPaused) != 0; }
  [[nodiscard]] bool isFull() const { return (holds_ & kFull) != 0; }

  [[nodiscard]] bool isHeld() const { return (holds_ & kHeld) != 0; }
  [[nodiscard]] bool isBetweenTurns() const { return running_ == 0 && !ticketOut_; }

  /// Whether running turns must begin no further event.
  [[nodiscard]] bool interruptsTurns() const { return (holds_ & (kPaused | kFull | kWindingDown)) != 0; }

  /// No turn runs or is due, nor will be when a pause ends.
  [[nodiscard]] bool isIdle(const Mailbox& mailbox) const {
    return isBetweenTurns() &&
           !(holds_ != 0 && concurrency_ > 0 && (hasWork(mailbox) || mailbox.replies() > 0));
  }

 private:
  // The bits of urgent_, and of holds_.
  static constexpr std::uint8_t kReplies = 1;
  static constexpr std::uint8_t kResumptions = 2;
  static constexpr std::uint8_t kPaused = 1;
  static constexpr std::uint8_t kFull = 2;
  static constexpr std::uint8_t kFinishing = 4;
  static constexpr std::uint8_t kWindingDown = 8;
  static constexpr std::uint8_t kHeld = 16;

  [[nodiscard]] bool mayIssue() const { return !ticketOut_ && running_ < limit_; }
  [[nodiscard]] bool hasWork(const Mailbox& mailbox) const {
    const int dueAnyway = int{urgent_} | int{sorterDue_} | int{finishDue_};
    return ((int{!mailbox.empty()} & int{!sorted_}) | dueAnyway) != 0;
  }
  TurnKind beginOther(const Mailbox& mailbox);
  [[nodiscard]] TurnKind chooseOther(const Mailbox& mailbox) const;
  void set(std::uint8_t& bits, std::uint8_t bit, bool on) {
    bits = on ? bits | bit : bits & ~bit;
    updateLimit();
  }
  void updateLimit() {
    limit_ = (holds_ != 0 && urgent_ == 0) || (holds_ & (kFinishing | kHeld)) != 0 ? 0 : concurrency_;
  }

  bool ticketOut_ = false;
  bool sorted_ = false;
  std::uint8_t urgent_ = 0;  ///< Work that even a stage which takes no new event does.
  bool sorterDue_ = false;
  bool finishDue_ = false;
  Epoch epoch_ = 0;
  std::uint8_t holds_ = 0;  ///< Why it takes no new event.
  bool resumedLast_ = false;
  int running_ = 0;
  int limit_ = 0;  ///< The concurrency, or 0 while no turn may begin.
  std::uint32_t batchLimit_ = UINT32_MAX;
  int concurrency_ = 0;
  int mostRunning_ = 0;  ///< Kept only while several may run.
  int lingering_ = 0;    ///< Running turns of the previous epoch.
};

}  // namespace seda::sandstorm::core
