// What the two thread managers have in common: they run turns of tasks.
#pragma once

#include <sandstorm/api/Types.h>
#include <sandstorm/core/util/Clock.h>

#include <atomic>
#include <vector>

namespace seda::sandstorm::core {

/// What a thread lends to the turn that it runs.
struct Turn {
  /// Empty between turns.
  std::vector<api::EventPtr> batch;

  /// Each turn adds its measured or expected length.
  Nanos spent{};

  /// Set by a turn that expects to be long: what it makes runnable should not wait for it to end.
  bool shareWork = false;

  /// Set by the pool's monitor when it has found the thread in one turn at two ticks running.
  std::atomic<bool> overran{false};
};

/// Something that runs in turns, each of which needs a ticket (see EventQueue.h). A task has at most one
/// ticket out, and stays alive until that is spent and its turns have ended.
class Task {
 public:
  virtual ~Task() = default;

  /// Spends a ticket. Returns whether the caller holds a new one; if not, the task may be gone.
  virtual bool runTurn(Turn& turn) noexcept = 0;

 private:
  friend class RunQueue;
  Task* nextInLine_ = nullptr;
};

/// Finds threads for tickets. Any thread may call it, and no call runs a turn.
class Executor {
 public:
  virtual ~Executor() = default;

  /// The turn may wait for the calling thread's own turn to end, if that is expected soon.
  virtual void schedule(Task& task) noexcept = 0;

  /// The turn goes to another thread.
  virtual void share(Task& task) noexcept = 0;

  /// A task is about to run up to `limit` turns at once. Throws std::system_error if it could never run.
  virtual void provide(int limit) = 0;

  /// A task has ended its last turn.
  virtual void release() = 0;

  /// The threads that serve a task with that limit.
  [[nodiscard]] virtual int threadsFor(int limit) const = 0;
};

}  // namespace seda::sandstorm::core
