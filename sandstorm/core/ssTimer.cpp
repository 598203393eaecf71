#include <sandstorm/core/Receipt.h>
#include <sandstorm/core/SandstormConfig.h>
#include <sandstorm/core/exec/AlarmClock.h>
#include <sandstorm/core/spi/Log.h>
#include <sandstorm/core/ssTimer.h>
#include <sandstorm/core/stage/StageHost.h>

#include <condition_variable>
#include <deque>
#include <map>
#include <thread>
#include <unordered_set>

namespace seda::sandstorm::core {
namespace {

constexpr std::chrono::hours kLongestDelay{24 * 365 * 100};
constexpr std::chrono::microseconds kFirstRetry{250};
constexpr Millis kSlowestRetry{16};

/// The sink is called with no lock held, and cancelEvent() and size() wait for its answer. The wait is
/// bounded, because the sink may in turn be waiting for a lock that their caller holds.
constexpr Millis kLongestWaitForSink{50};

Logger standaloneLogger() { return {std::make_shared<LogSystem>(SandstormConfig()), "ssTimer"}; }

}  // namespace

/// Guarded by its timer's mutex. It is pending while it is in the timer's set.
class ssTimer::ssTimerEvent {
 public:
  api::EventPtr event;
  api::SinkPtr sink;
  std::weak_ptr<AlarmClock> clock;
  AlarmClock::Alarm alarm;
};

class ssTimer::State : public std::enable_shared_from_this<State> {
 public:
  Handle add(TimePoint deadline, api::EventPtr event, api::SinkPtr sink) {
    if (!event || !sink) throw std::invalid_argument("ssTimer::registerEvent needs an event and a sink");
    auto entry = std::make_shared<ssTimerEvent>();
    const std::lock_guard lock(mutex_);
    if (done_) throw std::logic_error("ssTimer::registerEvent after doneWithTimer");
    const std::shared_ptr<AlarmClock> clock = chooseClock();
    const auto alarm =
        clock->set(deadline, [self = shared_from_this(), entry, line = LineKey{clock.get(), sink.get()}](
                                 bool due) { self->ring(entry, line, due); });
    if (alarm) {
      *entry = {std::move(event), std::move(sink), clock, *alarm};
      pending_.insert(entry);
    } else {
      Receipt::mark(event, Receipt::Fate::Discarded);
    }
    return entry;
  }

  /// The wall clock's lead over the steady one. It is kept while it stays about right, so that equal dates
  /// give equal deadlines.
  Nanos wallClockLead() {
    const Nanos lead = std::chrono::system_clock::now().time_since_epoch() - Clock::now().time_since_epoch();
    const std::lock_guard lock(mutex_);
    if (abs(lead - wallClockLead_) > Millis(20)) wallClockLead_ = lead;
    return wallClockLead_;
  }

  bool cancel(const Handle& entry, Receipt::Fate fate = Receipt::Fate::Handled) {
    ssTimerEvent dropped;
    std::unique_lock lock(mutex_);
    if (offering_.contains(entry.get())) awaitOffers(lock);
    if (!pending_.contains(entry) || offering_.contains(entry.get())) return false;
    dropped = withdraw(entry);
    Receipt::mark(dropped.event, fate);
    return true;
  }

  void cancelAll() {
    std::vector<ssTimerEvent> dropped;
    std::unique_lock lock(mutex_);
    while (!pending_.empty()) dropped.push_back(withdraw(Handle(*pending_.begin())));
    awaitOffers(lock);
  }

  int size() {
    std::unique_lock lock(mutex_);
    awaitOffers(lock);
    return static_cast<int>(pending_.size());
  }

  void finish() {
    std::unique_lock lock(mutex_);
    done_ = true;
    const std::shared_ptr<AlarmClock> clock = std::move(ownClock_);
    lock.unlock();
    cancelAll();
    if (clock) clock->stop();
  }

 private:
  /// The events that are due for one sink, in order. Only its clock's thread serves a line.
  using LineKey = std::pair<const AlarmClock*, const api::SinkIF*>;

  std::shared_ptr<AlarmClock> chooseClock() {
    if (const StageHost* host = StageScope::currentHost()) return host->timerClock();
    if (!ownClock_) ownClock_ = std::make_shared<AlarmClock>("ssTimer", standaloneLogger());
    return ownClock_;
  }

  /// Returns the entry's contents, to be destroyed once the mutex is released.
  ssTimerEvent withdraw(const Handle& entry) {
    pending_.erase(entry);
    if (const auto clock = entry->clock.lock()) clock->cancel(entry->alarm);
    return std::exchange(*entry, {});
  }

  /// Until an offer that is now under way on another thread is over. New ones wait for the caller.
  void awaitOffers(std::unique_lock<std::mutex>& lock) {
    ++waiters_;
    offerOver_.wait_for(lock, kLongestWaitForSink, [this] {
      return std::all_of(offering_.begin(), offering_.end(),
                         [](const auto& offer) { return offer.second == std::this_thread::get_id(); });
    });
    if (--waiters_ == 0) offerOver_.notify_all();
  }

  void ring(const Handle& entry, const LineKey& key, bool due) {
    if (!due) {
      cancel(entry, Receipt::Fate::Discarded);
      return;
    }
    std::unique_lock lock(mutex_);
    std::deque<Handle>& line = lines_[key];
    line.push_back(entry);
    const bool first = line.size() == 1;
    lock.unlock();
    if (first) serve(key, kFirstRetry);
  }

  void serve(const LineKey& key, Nanos retry) {
    while (true) {
      ssTimerEvent contents;
      ssTimerEvent dropped;
      std::unique_lock lock(mutex_);
      offerOver_.wait(lock, [this] { return waiters_ == 0; });
      std::deque<Handle>& line = lines_[key];
      while (!line.empty() && !pending_.contains(line.front())) line.pop_front();
      if (line.empty()) {
        lines_.erase(key);
        return;
      }
      const Handle entry = line.front();
      contents = *entry;
      offering_.emplace(entry.get(), std::this_thread::get_id());
      lock.unlock();
      const bool over = offer(contents) || !retryLater(contents, key, retry);
      if (over)
        Receipt::mark(contents.event, Receipt::Fate::Discarded);  // it is null if the sink has taken it
      lock.lock();
      offering_.erase(entry.get());
      offerOver_.notify_all();
      if (!over) return;
      dropped = withdraw(entry);
      retry = kFirstRetry;
    }
  }

  /// False if the sink is full.
  static bool offer(ssTimerEvent& contents) {
    const auto clock = contents.clock.lock();
    try {
      contents.sink->enqueue(std::move(contents.event));
      contents.event = nullptr;
    } catch (const api::SinkFullException&) {
      return false;
    } catch (const api::SinkClosedException& error) {
      if (clock) clock->log().debug("a timer event is dropped: ", error.what());
    } catch (...) {
      if (clock)
        clock->log().error("a timer event is dropped, as its sink threw ", describeCurrentException());
    }
    return true;
  }

  bool retryLater(const ssTimerEvent& contents, const LineKey& key, Nanos retry) {
    const auto clock = contents.clock.lock();
    if (!clock) return false;
    const Nanos next = std::min<Nanos>(2 * retry, kSlowestRetry);
    // When the clock stops, the events get one last offer.
    if (clock->set(Clock::now() + retry,
                   [self = shared_from_this(), key, next](bool) { self->serve(key, next); })) {
      return true;
    }
    if (const auto more = drops_.admit()) {
      clock->log().warn("timers have stopped, and an event that was waiting for room is dropped", *more);
    }
    return false;
  }

  std::mutex mutex_;
  std::condition_variable offerOver_;
  std::unordered_set<Handle> pending_;
  std::map<LineKey, std::deque<Handle>> lines_;
  std::map<const ssTimerEvent*, std::thread::id> offering_;
  int waiters_ = 0;
  std::shared_ptr<AlarmClock> ownClock_;
  Nanos wallClockLead_{};
  LogThrottle drops_;
  bool done_ = false;
};

ssTimer::ssTimer() : state_(std::make_shared<State>()) {}

ssTimer::~ssTimer() { state_->finish(); }

ssTimer::Handle ssTimer::registerEvent(std::int64_t millis, api::EventPtr event, api::SinkPtr sink) {
  return registerEvent(Nanos(std::clamp<Millis>(Millis(millis), -kLongestDelay, kLongestDelay)),
                       std::move(event), std::move(sink));
}

ssTimer::Handle ssTimer::registerEvent(Nanos delay, api::EventPtr event, api::SinkPtr sink) {
  return state_->add(Clock::now() + std::clamp<Nanos>(delay, -kLongestDelay, kLongestDelay), std::move(event),
                     std::move(sink));
}

ssTimer::Handle ssTimer::registerEvent(TimePoint deadline, api::EventPtr event, api::SinkPtr sink) {
  return state_->add(deadline, std::move(event), std::move(sink));
}

ssTimer::Handle ssTimer::registerEvent(std::chrono::system_clock::time_point date, api::EventPtr event,
                                       api::SinkPtr sink) {
  const Nanos sinceEpoch = std::max<Nanos>(date.time_since_epoch(), {});
  return state_->add(TimePoint(sinceEpoch - state_->wallClockLead()), std::move(event), std::move(sink));
}

TimePoint ssTimer::now() { return Clock::now(); }
bool ssTimer::cancelEvent(const Handle& handle) { return handle && state_->cancel(handle); }
void ssTimer::cancelAll() { state_->cancelAll(); }
int ssTimer::size() const { return state_->size(); }
void ssTimer::doneWithTimer() { state_->finish(); }

}  // namespace seda::sandstorm::core
