// What every socket and file has: a lock, a descriptor with an alarm, and events on their way to sinks.
//
// All work is done under a Guard, by whichever thread has cause. When the Guard ends, settle() compares the
// state with what is being waited for, so no path has to remember to wait.
//
// No code of the application runs under the lock: events are offered to sinks, and the application's objects
// are released, with the lock let go. Only one thread offers at a time, so each sink gets its events in
// order. No thread holds two endpoints' locks.
#pragma once

#include <sandstorm/api/EventPool.h>
#include <sandstorm/api/SinkIF.h>
#include <sandstorm/core/Pauser.h>
#include <sandstorm/core/RoomWaiter.h>
#include <sandstorm/lib/io/Reactor.h>
#include <sandstorm/lib/io/TestClock.h>

#include <boost/container/small_vector.hpp>
#include <list>

namespace seda::sandstorm::lib::io {

using core::TimePoint;

/// A list costs nothing while it is empty, which an idle connection's are. Its nodes come from the event
/// pool.
#ifdef SANDSTORM_SANITIZED
template <class T>
using List = std::list<T>;
#else
template <class T>
using List = std::list<T, api::detail::PoolAllocator<T>>;
#endif

/// Added to the bytes of each read, write and event, so that many tiny ones count too.
inline constexpr std::size_t kOverhead = 256;

/// An event that is on its way to a sink.
struct Parcel {
  static constexpr int kForEver = -1;

  /// Refused even if it is only behind one that the sink has refused.
  static constexpr int kAtOnce = -2;

  api::EventPtr event;  ///< Null for one that only waits for room.
  int retries = kForEver;

  /// Input waits while the sink is at its capacity, or holds `limit` events. News of work that is done does
  /// not.
  bool isInput = false;
  int limit = -1;

  /// A handler may be blocked until this input, or what is behind it, has arrived.
  bool wasRequested = false;

  /// A packet or a request. Any other event is a notice, which counts against no rate or response-time limit.
  bool isWork = false;

  api::RequestContext context{};  ///< Of the request that waits for it.
};

class Endpoint : public Waiter {
 public:
  class Guard;

  struct Census {
    std::size_t sockets = 0;
    std::size_t writes = 0;
    std::size_t requests = 0;
    std::size_t events = 0;
    bool busy = false;  ///< A stop should wait for it.
    std::uint64_t activity = 0;
    std::uint64_t transferred = 0;  ///< Bytes that the peer has taken, and bytes of uploads.
  };

  explicit Endpoint(std::shared_ptr<Reactor> reactor);
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;
  ~Endpoint() override;

  /// Call it before anything else. `owner` keeps this object alive, and must be alive while any method runs.
  void setOwner(const std::shared_ptr<void>& owner);

  [[nodiscard]] const std::shared_ptr<Reactor>& reactor() const { return reactor_; }

  Census census();

  /// Acts on a new phase of the stop.
  void review();

  /// Has the loop call review(). It takes no lock, and does nothing while this object is being destroyed.
  void reviewSoon() noexcept;

  /// For a std::bad_alloc that has been caught under the lock.
  void surviveOutOfMemory(Guard& guard) noexcept;

  /// A null sink drops the event.
  void post(Guard& guard, const api::SinkPtr& sink, Parcel parcel);

  /// Takes an event back, if no sink has been offered it since its last refusal.
  bool recall(Guard& guard, const api::QueueElementIF* event);

  [[nodiscard]] bool hasMailFor(const api::SinkIF* sink) const;

  /// Whether input waits for a sink that has not refused it, but has no room. Null stands for any.
  [[nodiscard]] bool isHeldBack(const api::SinkIF* sink = nullptr) const;

  /// The loop calls onCue() at `time` or before. The alarm is moved only to be earlier, so that a deadline
  /// which keeps receding costs nothing. After the stop there are no alarms: each would keep this endpoint
  /// alive, in a loop that no longer runs.
  void wakeBy(TimePoint time);

  /// The same and Guard::now() for the deadlines of requests, which a test clock replaces. Set that before
  /// any use.
  void wakeByDeadline(TimePoint time);
  [[nodiscard]] TimePoint deadlineNow(Guard& guard) const;
  void setTestClock(std::shared_ptr<TestClock> clock) {
    test_ = std::make_unique<TestTime>(TestTime{std::move(clock)});
  }

  /// -1 if there is none.
  [[nodiscard]] int descriptor() const { return registration_.descriptor(); }

 protected:
  virtual void onCue(Guard& /*guard*/, Cue /*cue*/) {}
  virtual void settle(Guard& guard) = 0;

  /// An allocation has failed under the lock. Unless this frees something, it is only tried again later.
  virtual void onOutOfMemory(Guard& /*guard*/) {}
  virtual void count(Census& /*census*/) const {}

  /// The parcel has used up its retries, or the sink has closed.
  virtual void onUndelivered(Guard& /*guard*/, const api::SinkIF& /*sink*/, const api::EventPtr& /*event*/,
                             bool /*sinkClosed*/) {}

  /// The calling stage gets no further event until resumeStages(). `name` is what it is shown to wait for.
  void pauseCaller(const std::function<std::string()>& name, bool evenForSignals);
  void resumeStages() {
    if (pauser_) pauser_->resumeAll();
  }
  [[nodiscard]] bool isPausing() const { return pauser_ && pauser_->isPausing(); }

  /// A stage that waits for this endpoint is given input past its capacity, or each would wait for the other.
  /// That ends at mostOverfill() bytes since input last fitted, and the stages are resumed instead.
  [[nodiscard]] virtual std::size_t mostOverfill() const { return SIZE_MAX; }
  [[nodiscard]] bool mayOverfill() const { return overfill_ < mostOverfill(); }

  void adopt(Descriptor descriptor);

  /// Also cancels the alarm.
  Descriptor detach();

  /// One cue will come, when the socket is ready. Until then this object stays alive.
  void await(Cue direction);

  /// Call it when a read has taken all that there was. The next wait for input then needs no system call.
  void noteInputDrained() { inputDrained_ = !inputEnds_; }

  /// Whether nothing is known to have come since then.
  [[nodiscard]] bool isInputDrained() const { return inputDrained_; }

  [[nodiscard]] bool isWatched() const { return registration_.isWatched(); }

  /// The loop gives Cue::Soon when it has done what is ready now.
  void wakeSoon();

  [[nodiscard]] EventLoop& loop() const { return *shard_.loop; }

  [[nodiscard]] std::shared_ptr<Endpoint> self() { return {owner_.lock(), this}; }

  /// For a callback that may come when this object is gone.
  template <class Self>
  std::weak_ptr<Self> weak(Self& object) {
    return std::shared_ptr<Self>(owner_.lock(), &object);
  }

  const std::shared_ptr<Reactor> reactor_;

 private:
  /// What waits for one sink.
  struct Lane {
    api::SinkPtr sink;
    List<Parcel> parcels;
    bool refused = false;  ///< Nothing is offered until there is reason to.
    bool noRoom = false;   ///< Of the last refusal.
    std::unique_ptr<core::RoomWaiter> waiter{};
    TimePoint retryAt = core::kNever;
  };
  struct TestTime {
    std::shared_ptr<TestClock> clock;
    TimePoint alarm{};
  };
  enum class Answer { Taken, NoRoom, Refused, Closed };

  void wake(Cue cue) final;
  bool takeCue(Guard& guard, Cue cue);
  void settleAndDeliver(Guard& guard);

  bool deliverOne(Guard& guard);
  static bool hasRoom(const Lane& lane, const Parcel& parcel);
  Answer offer(const Lane& lane, Parcel& parcel, const core::Pauser* pausing, bool& overfills) noexcept;
  void awaitRoom(Guard& guard, Lane& lane);
  void retry(const api::SinkIF* sink);
  void handleRefusal(Guard& guard, Lane& lane, Answer answer);

  std::mutex mutex_;
  std::weak_ptr<void> owner_;
  Reactor::Shard& shard_;
  Registration registration_;
  std::shared_ptr<void> keptAlive_;  ///< While it awaits anything.
  bool awaitsInput_ = false;
  bool awaitsOutput_ = false;
  bool awaitsSoon_ = false;
  bool inputDrained_ = false;
  bool inputEnds_ = false;
  TimePoint alarm_ = core::kNever;
  std::unique_ptr<TestTime> test_;
  List<Lane> lanes_;
  std::unique_ptr<core::Pauser> pauser_;  ///< Made when first needed.
  std::size_t overfill_ = 0;
  bool offering_ = false;
  std::uint64_t activity_ = 0;
};

class Endpoint::Guard {
 public:
  explicit Guard(Endpoint& endpoint) : endpoint_(endpoint), lock_(endpoint.mutex_) {}
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;
  ~Guard();

  /// Keeps `object` until the lock has been let go.
  void release(std::shared_ptr<const void> object) {
    if (object) released_.push_back(std::move(object));
  }

  /// Runs `action`, which must not throw, when the lock has been let go.
  void later(std::function<void()> action) { later_.push_back(std::move(action)); }

  TimePoint now() { return now_ != TimePoint() ? now_ : now_ = core::RealClock::now(); }

 private:
  friend class Endpoint;

  Endpoint& endpoint_;
  boost::container::small_vector<std::shared_ptr<const void>, 4> released_;
  List<Parcel> undelivered_;
  std::vector<std::function<void()>> later_;
  std::unique_lock<std::mutex> lock_;
  TimePoint now_;
};

using Guard = Endpoint::Guard;

}  // namespace seda::sandstorm::lib::io
