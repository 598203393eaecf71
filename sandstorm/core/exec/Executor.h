// What the two thread managers have in common: they run turns of tasks.
#pragma once

#include <sandstorm/core/base/Clock.h>
#include <sandstorm/core/base/SpinLock.h>

#include <atomic>
#include <memory>

namespace seda::sandstorm::core {

class Executor;
class Runnable;

/// What a thread lends to the turns that it runs.
struct Turn {
  /// The calling thread's, if it is a worker of a shared pool.
  [[gnu::tls_model("initial-exec")]] static constinit inline thread_local Turn* current = nullptr;

  /// The run-next slot. Only its thread fills it, with a task of `slotOpenTo`; the monitor may empty it.
  std::atomic<Runnable*> next{nullptr};
  std::atomic<const Executor*> slotOpenTo{nullptr};

  /// Buffers that the stages keep with the thread, so that a turn allocates nothing.
  std::shared_ptr<void> scratch;

  /// Each turn adds its measured or expected length, and its events.
  Nanos spent{};
  Published<std::uint64_t> events;

  /// While it is set, what one event of a batch makes runnable need not wait for the rest: see
  /// Executor::offerNext().
  bool sharesWork = false;

  /// When the long call that is running first made a task runnable.
  TimePoint firstSent = kNever;

  /// Set by the pool's monitor when it has found the thread in one turn at two ticks running, and by a turn
  /// that the clock cuts short.
  std::atomic<bool> overran{false};

  /// Whether the turn must read the clock to know how long it has taken. It need not while the monitor would
  /// tell.
  [[nodiscard]] bool needsClock() const {
    return overran.load(std::memory_order_relaxed) || slotOpenTo.load(std::memory_order_relaxed) == nullptr;
  }
};

enum class LongTurn {
  OfShortCalls,
  SendsLast,   ///< Its calls are long, and have lately sent nothing until they were about to return.
  SendsEarly,  ///< Its calls are long, and what they send can be handled while they go on.
};

/// Finds threads for tickets. Any thread may call it, and no call runs a turn.
class Executor {
 public:
  virtual ~Executor() = default;

  /// Has some thread spend the ticket.
  virtual void schedule(Runnable& task) noexcept = 0;

  /// The calling thread's turn is going to be long, so nothing should wait for it to end.
  virtual void expectLongTurn(LongTurn /*kind*/) noexcept {}

  /// Between two events of a batch: another thread may run what is in the calling thread's slot.
  virtual void offerNext() noexcept {}

  /// A task is about to run up to `limit` turns at once. Throws std::system_error if it could never run.
  virtual void provide(int limit) = 0;

  /// A controller has changed that limit.
  virtual void setLimit(int limit) = 0;

  /// A task has ended its last turn.
  virtual void release() = 0;

  /// The threads that serve a task with that limit.
  [[nodiscard]] virtual int threadsFor(int limit) const = 0;

  /// Whether a turn takes one event, unless the handler asks for batches.
  [[nodiscard]] virtual bool stepsByEvent() const { return false; }

  /// Called in the catch block.
  virtual void handlerThrew() noexcept {}
};

/// Something that runs in turns, each of which needs a ticket (see Dispatcher.h). A task has at most one
/// ticket out, and stays alive until that is spent and its turns have ended.
class Runnable {
 public:
  explicit Runnable(Executor& executor) : executor_(executor) {}
  virtual ~Runnable() = default;

  /// Spends a ticket. Returns whether the caller holds a new one; if not, the task may be gone.
  virtual bool runTurn(Turn& turn) noexcept = 0;

  /// For the holder of its ticket: about how many events wait.
  [[nodiscard]] virtual int backlog() const noexcept { return 0; }

  /// Takes a ticket, and puts it in the calling thread's run-next slot if it can.
  void turnDue() noexcept {
    if (!tryToRunNext()) [[unlikely]]
      executor_.schedule(*this);
  }

  /// The same, but otherwise the caller keeps the ticket.
  [[gnu::always_inline]] bool tryToRunNext() noexcept {
    __builtin_prefetch(this, 1);
    Turn* turn = Turn::current;
    if (turn != nullptr && turn->slotOpenTo.load(std::memory_order_relaxed) == &executor_ &&
        turn->next.load(std::memory_order_relaxed) == nullptr) [[likely]] {
      turn->next.store(this, std::memory_order_release);
      return true;
    }
    return false;
  }

 protected:
  Executor& executor_;

 private:
  friend class RunQueue;
  Runnable* nextInLine_ = nullptr;
};

}  // namespace seda::sandstorm::core
