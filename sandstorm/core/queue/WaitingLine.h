#pragma once

#include <sandstorm/core/queue/Mailbox.h>

#include <list>

namespace seda::sandstorm::core {

/// Someone who waits for room. While it is in a line, that line's lock guards it.
class Waiter {
 public:
  enum class Kind {
    PausedStage,  ///< It has sent its event, and waits to be resumed.
    Thread,       ///< The line itself moves its envelope into the mailbox, so nobody can overtake it.
    Source,       ///< It is told when to try again, and must then leave or join again.
    Asker,  ///< A predicate or a foreign sink has refused it, and only asking can tell when that will change.
  };
  enum class State { Outside, Waiting, Trying, Served };

  explicit Waiter(Kind given) : kind(given) {}
  virtual ~Waiter() = default;

  /// Called without the line's lock, on any thread, and perhaps after it has left. That thread may hold a
  /// lock of its own.
  virtual void wake() noexcept = 0;

  /// Whether a pause has been ended by something else.
  [[nodiscard]] virtual bool isOver() const { return false; }

  [[nodiscard]] State state() const { return state_.load(std::memory_order_acquire); }

  Kind kind;
  std::size_t limit = kNoLimit;  ///< A source's own bound on the backlog.
  bool heedsCapacity = false;    ///< For a thread or an asker. Otherwise only the threshold holds it up.
  std::atomic<bool> outlastsStalls{false};  ///< For a source: a stretch makes room for it too.
  bool ownsThread = false;                  ///< For a paused stage: resuming it wakes a thread.
  Envelopes envelope{};
  Stage* sender = nullptr;

 private:
  friend class WaitingLine;

  std::atomic<State> state_{State::Outside};
  std::list<std::shared_ptr<Waiter>>* list_ = nullptr;
  std::list<std::shared_ptr<Waiter>>::iterator place_;
  bool holdsPlace_ = false;     ///< Its event's request has one under some stage's `maxInFlight`.
  std::uint64_t position_ = 0;  ///< How many events the mailbox had accepted when it joined.
  Mailbox::Progress pausedAt_;
  TimePoint since_;  ///< When an asker came to be first.
};

using WaiterPtr = std::shared_ptr<Waiter>;

/// Those who wait for room in one mailbox, first come first served. Every method needs the mailbox's lock.
///
/// Nobody waits for capacity once the events that were ahead of it have gone. So a backlog which something
/// else keeps up, such as the consumer itself, starves no sender, and an empty mailbox leaves nobody waiting.
///
/// Askers have a line of their own, so that one whom a predicate never admits holds up no other kind. Only
/// the first asks, at each dequeue and by the clock. Now and then the rest ask too, since a predicate may
/// tell events apart.
class WaitingLine {
 public:
  /// Whom to wake once the lock is released.
  using Woken = boost::container::small_vector<WaiterPtr, 2>;

  [[nodiscard]] bool empty() const { return line_.empty() && passed_.empty() && askers_.empty(); }
  [[nodiscard]] bool hasThreads() const { return threads_ > 0; }
  [[nodiscard]] bool hasSources() const { return sources_ > 0; }

  /// Places that a thread leaves to sources which have been woken. None in an empty mailbox, since that very
  /// thread may be the one that has to run them.
  [[nodiscard]] std::size_t promised(const Mailbox& mailbox) const { return mailbox.empty() ? 0 : trying_; }
  [[nodiscard]] bool hasPromised() const { return trying_ > 0; }

  /// One that has tried in vain keeps its place. Returns the time at which it should try again, even if not
  /// woken.
  TimePoint join(const WaiterPtr& waiter, Waiter::Kind kind, const Mailbox& mailbox, Woken& woken);
  void leave(Waiter& waiter, Woken& woken);

  /// Lets as many go on as there is room for.
  void serve(Mailbox& mailbox, Woken& woken);

  /// A predicate's answer may have changed.
  void promptAskers(Woken& woken);

  /// The mailbox has been stretched, which is for stages, threads and some sources, wherever in the line they
  /// stand.
  void serveStalled(Mailbox& mailbox, Woken& woken);

  /// Call it when a waiter has joined with an event of `request`. If the mailbox admits that as a reply, now
  /// or at a later serveReplies(), the waiter goes on from wherever in the line it stands.
  void noteRequest(Waiter& waiter, const Request* request, Mailbox& mailbox, Woken& woken);
  void serveReplies(Mailbox& mailbox, Woken& woken);

  /// Those that serveStalled() is for.
  [[nodiscard]] std::vector<WaiterPtr> stalled() const;

  /// Sends everyone away, to try again under rules that have changed.
  void dismissAll(Woken& woken);

 private:
  using List = std::list<WaiterPtr>;

  TimePoint ask(const WaiterPtr& waiter, Woken& woken);
  bool serveOne(Waiter& waiter, Mailbox& mailbox, bool stalled, Woken& woken);
  bool servePause(Waiter& stage, Mailbox& mailbox, bool fits, bool stalled, Woken& woken);
  void letIn(Waiter& waiter, Mailbox& mailbox, Woken& woken);
  void pass(Waiter& source);
  bool waitsForNextWake(const Waiter& stage, const Mailbox& mailbox);
  void prompt(List::iterator asker, Woken& woken);
  WaiterPtr remove(Waiter& waiter, Waiter::State state);

  List line_;
  List passed_;  ///< Sources whose turn has come, and that a strict limit holds up. The highest limit is
                 ///< first.
  List askers_;
  int threads_ = 0;
  int sources_ = 0;
  int placeHolders_ = 0;
  std::size_t trying_ = 0;   ///< Sources that have been woken, and are yet to use their room.
  std::size_t resumed_ = 0;  ///< Stages that have been resumed since the last dequeue.
  std::uint64_t departures_ = 0;
  std::uint64_t nextWakeAt_ = 0;  ///< In departures: see waitsForNextWake().
  TimePoint nextRound_;           ///< When all askers ask.
};

}  // namespace seda::sandstorm::core
