#pragma once

#include <sandstorm/core/RoomWaiter.h>
#include <sandstorm/core/exec/AlarmClock.h>
#include <sandstorm/core/request/Request.h>
#include <sandstorm/core/ssTimer.h>
#include <sandstorm/core/stage/TimerCall.h>
#include <sandstorm/core/stage/TimerChain.h>

#include <condition_variable>
#include <deque>
#include <map>
#include <thread>
#include <unordered_set>

namespace seda::sandstorm::core {

class StageTimers;
class TimerTable;

/// Guarded by its timer's mutex. It is pending while it is in the timer's set.
struct TimerEntry {
  api::EventPtr event;
  api::SinkPtr sink;
  RequestRef request;
  std::weak_ptr<AlarmClock> clock;
  AlarmClock::Alarm alarm;

  // Only if it was set within a runtime.
  std::weak_ptr<StageTimers> owner;
  std::shared_ptr<const TimerChain> chain;

  std::optional<Nanos> period;
  std::weak_ptr<void> lastTick{};  ///< While that waits in a stage's queue.

  /// Set if it has passed to another handler. It is delivered then, whatever becomes of its ssTimer.
  std::shared_ptr<TimerTable> keptTable{};
};

class ssTimer::ssTimerEvent : public TimerEntry {
 public:
  ssTimerEvent(TimerEntry entry, std::weak_ptr<TimerCall> function)
      : TimerEntry(std::move(entry)), call(std::move(function)) {}

  const std::weak_ptr<TimerCall> call;  ///< If that is its event.
};

/// The working part of one ssTimer. Its mutex comes before any queue's lock and any clock's. Sinks are
/// called, and events destroyed, without it.
class TimerTable : public std::enable_shared_from_this<TimerTable> {
 public:
  using Entry = TimerEntry;
  using Handle = ssTimer::Handle;

  TimerTable() { anyMade_.store(true, std::memory_order_relaxed); }

  /// In this process. If not, stages are unlikely to set timers.
  static bool hasAnyBeenMade() { return anyMade_.load(std::memory_order_relaxed); }

  Handle add(TimePoint deadline, api::EventPtr event, api::SinkPtr sink,
             std::optional<Nanos> period = std::nullopt);
  Handle addCall(TimePoint deadline, std::function<void()> function, api::SinkPtr stage,
                 std::optional<Nanos> period);
  bool cancel(const Handle& entry);
  std::vector<Entry> cancelAll();
  int size();
  void finish();

  /// The wall clock's lead over the steady one. It is kept while it stays about right, so that equal dates
  /// give equal deadlines.
  Nanos wallClockLead();

  // For StageTimers, about the entries that are its own.

  /// Calls `test`, under the mutex, until it is true for one.
  bool anyOf(const StageTimers& owner, const std::function<bool(const Entry&)>& test);
  void ringHeld();

  /// Takes back those that are pending and chosen.
  std::vector<Entry> withdrawIf(const std::function<bool(const Entry&)>& isChosen);

  /// Keeps for the next handler those of the tenure that outlive a swap, and takes back its others.
  std::vector<Entry> endTenure(Tenure tenure);

 private:
  /// The events that are due for one sink, in order. Only its clock's thread serves a line.
  struct Line {
    std::deque<Handle> due;
    std::shared_ptr<RoomWaiter> waiter;
    std::optional<AlarmClock::Alarm> retry;
  };

  /// The last part sets apart the events that may free a place, so that they pass those that wait for one.
  using LineKey = std::tuple<const AlarmClock*, const api::SinkIF*, const void*>;

  void ring(const Handle& entry);
  void serve(const LineKey& key);

  // These need the mutex.
  std::optional<AlarmClock::Alarm> setAlarm(AlarmClock& clock, TimePoint deadline, const Handle& entry);
  void repeat(const Handle& entry);
  Entry withdraw(const Handle& entry);
  void awaitOffers(std::unique_lock<std::mutex>& lock);
  void awaitRoom(const LineKey& key, const Entry& first);

  static constinit inline std::atomic<bool> anyMade_{false};

  const TimerCall::Epoch epoch_ = std::make_shared<TimerCall::Epoch::element_type>();
  std::mutex mutex_;
  std::condition_variable offerOver_;
  std::unordered_set<Handle> pending_;
  std::map<LineKey, Line> lines_;
  std::vector<Handle> held_;  ///< Heartbeats that have fallen due in a stop.
  std::map<const Entry*, std::thread::id> offering_;
  int waiters_ = 0;
  std::shared_ptr<AlarmClock> ownClock_;
  std::weak_ptr<StageTimers> lastOwner_;

  /// By the stage that first uses it. So one timer's events keep their order, and so do one stage's.
  std::optional<std::size_t> clockChoice_;

  Nanos wallClockLead_{};
  bool done_ = false;
};

}  // namespace seda::sandstorm::core
