#include <sandstorm/core/base/Threads.h>
#include <sandstorm/core/exec/AlarmClock.h>
#include <sandstorm/core/spi/Log.h>

#include <condition_variable>
#include <map>

namespace seda::sandstorm::core {

/// Shared with the thread, because an action may destroy the clock.
struct AlarmClock::State final : AlarmSource, std::enable_shared_from_this<State> {
  State(std::string name, Logger logger) : threadName(std::move(name)), log(std::move(logger)) {}

  void perform(const Action& action, bool due) const noexcept {
    try {
      action(due);
    } catch (...) {
      log.error("a timed action threw ", describeCurrentException());
    }
  }

  void run() {
    const ThreadScope thread(threadName);
    std::unique_lock lock(mutex);
    for (TimePoint now; !stopped;) {
      const TimePoint deadline = alarms.empty() ? kNever : alarms.begin()->first.first;
      if (deadline > now) now = Clock::now();
      if (deadline > now) {
        sleepsUntil = deadline;
        deadline == kNever ? changed.wait(lock) : void(changed.wait_until(lock, deadline));
        sleepsUntil = TimePoint::min();
      } else {
        auto alarm = alarms.extract(alarms.begin());
        lock.unlock();
        perform(alarm.mapped(), true);
        alarm = {};
        lock.lock();
      }
    }
  }

  TimePoint next() override {
    const std::lock_guard lock(mutex);
    return alarms.empty() ? kNever : alarms.begin()->first.first;
  }

  void ringNext() override {
    std::unique_lock lock(mutex);
    if (alarms.empty()) return;
    const auto alarm = alarms.extract(alarms.begin());
    lock.unlock();
    perform(alarm.mapped(), true);
  }

  /// Needs the mutex.
  void startThread() {
    if (!thread.joinable() && !stopped && !manual)
      thread = std::thread([self = shared_from_this()] { self->run(); });
  }

  const std::string threadName;
  const Logger log;
  const bool manual = VirtualTime::current != nullptr;
  std::mutex mutex;
  std::condition_variable changed;
  std::map<Alarm, Action> alarms;
  std::uint64_t sequence = 0;
  TimePoint sleepsUntil = TimePoint::min();  ///< Only an alarm before this need wake the thread.
  bool stopped = false;
  std::thread thread;
};

AlarmClock::AlarmClock(std::string threadName, Logger log)
    : state_(std::make_shared<State>(std::move(threadName), std::move(log))) {
  if (state_->manual) VirtualTime::current->adopt(state_);
}

AlarmClock::~AlarmClock() { stop(); }

const Logger& AlarmClock::log() const { return state_->log; }

void AlarmClock::start() {
  const std::lock_guard lock(state_->mutex);
  state_->startThread();
}

std::optional<AlarmClock::Alarm> AlarmClock::set(TimePoint deadline, Action action) {
  const std::lock_guard lock(state_->mutex);
  if (state_->stopped) return std::nullopt;
  state_->startThread();
  const auto entry = state_->alarms.emplace(Alarm{deadline, state_->sequence++}, std::move(action)).first;
  if (deadline < state_->sleepsUntil) {
    state_->sleepsUntil = deadline;
    state_->changed.notify_one();
  }
  return entry->first;
}

void AlarmClock::cancel(const Alarm& alarm) {
  decltype(state_->alarms)::node_type dropped;
  const std::lock_guard lock(state_->mutex);
  dropped = state_->alarms.extract(alarm);
}

void AlarmClock::stop() {
  std::unique_lock lock(state_->mutex);
  state_->stopped = true;
  state_->changed.notify_one();
  std::thread thread = std::move(state_->thread);
  const auto left = std::exchange(state_->alarms, {});
  lock.unlock();
  if (thread.get_id() == std::this_thread::get_id()) {
    thread.detach();
  } else if (thread.joinable()) {
    thread.join();
  }
  for (const auto& alarm : left) state_->perform(alarm.second, false);
}

}  // namespace seda::sandstorm::core
