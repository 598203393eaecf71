#include <sandstorm/api/SourceIF.h>
#include <sandstorm/core/spi/Log.h>
#include <sandstorm/core/spi/Requests.h>
#include <sandstorm/lib/io/Endpoint.h>

namespace seda::sandstorm::lib::io {
namespace {

/// For what no dequeue tells of: that a parcel has used up a retry, or that its sink has come to wait for
/// this endpoint.
constexpr core::Millis kLookAgain{10};

}  // namespace

Endpoint::Guard::~Guard() {
  try {
    endpoint_.settleAndDeliver(*this);
  } catch (const std::bad_alloc&) {
    endpoint_.surviveOutOfMemory(*this);
  }
  lock_.unlock();
  for (const auto& action : later_) {
    try {
      action();
    } catch (const std::bad_alloc&) {
      endpoint_.reactor_->warnOfMemory();
    }
  }
}

void Endpoint::settleAndDeliver(Guard& guard) {
  do {
    settle(guard);
  } while (deliverOne(guard));
  for (const Lane& lane : lanes_) wakeBy(lane.retryAt);
  if (!awaitsInput_ && !awaitsOutput_) guard.release(std::move(keptAlive_));
}

void Endpoint::surviveOutOfMemory(Guard& guard) noexcept {
  try {
    onOutOfMemory(guard);
    settleAndDeliver(guard);
  } catch (const std::bad_alloc&) {
    reviewSoon();
  }
  reactor_->warnOfMemory();
}

Endpoint::Endpoint(std::shared_ptr<Reactor> reactor)
    : reactor_(std::move(reactor)), shard_(reactor_->chooseShard()), registration_(loop()) {}

Endpoint::~Endpoint() {
  const std::lock_guard lock(shard_.mutex);
  shard_.endpoints.erase(this);
}

void Endpoint::setOwner(const std::shared_ptr<void>& owner) {
  owner_ = owner;
  const std::lock_guard lock(shard_.mutex);
  shard_.endpoints.emplace(this, std::shared_ptr<Endpoint>(owner, this));
  ++shard_.enrolments;
}

Endpoint::Census Endpoint::census() {
  const std::lock_guard lock(mutex_);
  Census census{.sockets = descriptor() >= 0 ? 1U : 0U, .activity = activity_};
  for (const Lane& lane : lanes_) census.events += lane.parcels.size();
  // A stage with a full queue is itself busy, and a queue that nobody empties is not worth waiting for.
  census.busy = offering_ || std::any_of(lanes_.begin(), lanes_.end(), [](const Lane& lane) {
                  return !lane.refused || lane.waiter->isDue();
                });
  count(census);
  return census;
}

void Endpoint::review() {
  const Guard guard(*this);
  for (Lane& lane : lanes_) lane.refused = false;
  if (reactor_->phase() == StopPhase::Stopped) registration_.cancelAlarm();
}

void Endpoint::reviewSoon() noexcept {
  try {
    loop().post([this, owner = owner_] {
      if (const auto alive = owner.lock()) review();
    });
  } catch (const std::bad_alloc&) {  // its next alarm will do
  }
}

/// Returns whether it has been awaited.
bool Endpoint::takeCue(Guard& guard, Cue cue) {
  if (cue == Cue::Soon) return std::exchange(awaitsSoon_, false);
  if (cue == Cue::Alarm) {
    alarm_ = core::kNever;
    for (Lane& lane : lanes_) {
      if (lane.retryAt <= guard.now()) lane.refused = false;
    }
    return true;
  }
  if (cue == Cue::Writable) {
    if (!awaitsOutput_ && registration_.watchesOutput()) registration_.watch(self(), false);
    return std::exchange(awaitsOutput_, false);
  }
  inputDrained_ = false;
  inputEnds_ |= cue == Cue::LastInput;
  return std::exchange(awaitsInput_, false);
}

void Endpoint::wake(Cue cue) {
  Guard guard(*this);
  try {
    if (takeCue(guard, cue)) onCue(guard, cue == Cue::LastInput ? Cue::Readable : cue);
  } catch (const std::bad_alloc&) {
    surviveOutOfMemory(guard);
  }
}

void Endpoint::await(Cue direction) {
  const bool input = direction == Cue::Readable;
  bool& awaits = input ? awaitsInput_ : awaitsOutput_;
  if (awaits || descriptor() < 0) return;
  if (!input || !inputDrained_ || !isWatched()) registration_.watch(self(), !input || awaitsOutput_);
  awaits = true;
  if (!keptAlive_) keptAlive_ = owner_.lock();
}

void Endpoint::wakeSoon() {
  if (awaitsSoon_ || reactor_->phase() == StopPhase::Stopped) return;
  loop().post(self());
  awaitsSoon_ = true;
}

void Endpoint::wakeBy(TimePoint time) {
  if (time >= alarm_ || reactor_->phase() == StopPhase::Stopped) return;
  alarm_ = time;
  registration_.setAlarm(time, self());
}

void Endpoint::wakeByDeadline(TimePoint time) {
  if (!test_) return wakeBy(time);
  if (test_->alarm > test_->clock->now() && test_->alarm <= time) return;
  test_->alarm = time;
  test_->clock->callAt(time, [this, owner = owner_] {
    if (const auto alive = owner.lock()) review();
  });
}

TimePoint Endpoint::deadlineNow(Guard& guard) const { return test_ ? test_->clock->now() : guard.now(); }

void Endpoint::adopt(Descriptor descriptor) {
  awaitsInput_ = awaitsOutput_ = inputDrained_ = inputEnds_ = false;
  registration_.assign(std::move(descriptor));
}

Descriptor Endpoint::detach() {
  alarm_ = core::kNever;
  registration_.cancelAlarm();
  awaitsInput_ = awaitsOutput_ = false;
  return registration_.release();
}

void Endpoint::post(Guard& guard, const api::SinkPtr& sink, Parcel parcel) {
  if (!sink) return guard.release(std::move(parcel.event));
  if (parcel.event && !parcel.isWork) hintsOf(*parcel.event).isNotice = true;
  ++activity_;
  auto lane = std::find_if(lanes_.begin(), lanes_.end(), [&](const Lane& each) { return each.sink == sink; });
  if (lane == lanes_.end()) lane = lanes_.insert(lanes_.end(), {sink, {}});
  if (parcel.retries == Parcel::kAtOnce && !lane->noRoom) lane->refused = false;
  lane->parcels.push_back(std::move(parcel));
}

bool Endpoint::recall(Guard& guard, const api::QueueElementIF* event) {
  for (Lane& lane : lanes_) {
    if (lane.parcels.empty() || lane.parcels.front().event.get() != event || !lane.refused) continue;
    guard.release(std::move(lane.parcels.front().event));
    lane.parcels.pop_front();
    lane.refused = false;
    return true;
  }
  return false;
}

bool Endpoint::hasMailFor(const api::SinkIF* sink) const {
  return std::any_of(lanes_.begin(), lanes_.end(), [&](const Lane& lane) { return lane.sink.get() == sink; });
}

bool Endpoint::isHeldBack(const api::SinkIF* sink) const {
  return std::any_of(lanes_.begin(), lanes_.end(), [&](const Lane& lane) {
    return lane.noRoom && (sink == nullptr || lane.sink.get() == sink);
  });
}

void Endpoint::pauseCaller(const std::function<std::string()>& name, bool evenForSignals) {
  if (!pauser_) pauser_ = std::make_unique<core::Pauser>(name());
  pauser_->pauseCaller(evenForSignals);
  for (Lane& lane : lanes_) lane.refused &= !lane.noRoom;  // its sink may be the stage that now waits
}

void Endpoint::awaitRoom(Guard& guard, Lane& lane) {
  if (!lane.waiter) {
    // It keeps the endpoint alive while events wait.
    lane.waiter = std::make_unique<core::RoomWaiter>(lane.sink, [endpoint = self(), sink = lane.sink.get()] {
      endpoint->loop().post([weak = std::weak_ptr(endpoint), sink] {
        if (const auto alive = weak.lock()) alive->retry(sink);
      });
    });
  }
  const Parcel& first = lane.parcels.front();
  if (first.wasRequested) lane.waiter->outlastStalls();
  const api::RequestScope request(first.context);
  core::RoomWaiter::Retry retry =
      lane.noRoom ? lane.waiter->awaitRoom(first.limit) : lane.waiter->awaitAdmission(first.limit);
  if (!retry && (lane.noRoom ? isPausing() : first.retries >= 0)) retry = kLookAgain;
  if (retry) lane.retryAt = guard.now() + *retry;
  lane.refused = true;
}

void Endpoint::retry(const api::SinkIF* sink) {
  const Guard guard(*this);
  for (Lane& lane : lanes_) {
    if (lane.sink.get() == sink) lane.refused = false;
  }
}

bool Endpoint::hasRoom(const Lane& lane, const Parcel& parcel) {
  if (!parcel.isInput) return true;
  if (parcel.event && !hintsOf(*parcel.event).mayBeginRequest() && core::awaitsReplies(*lane.sink))
    return true;
  return lane.waiter ? lane.waiter->hasRoom(parcel.limit)
                     : core::RoomWaiter::hasRoom(*lane.sink, parcel.limit);
}

/// A sink that is `pausing`'s to resume takes input beyond its capacity, and `overfills` is then set.
Endpoint::Answer Endpoint::offer(const Lane& lane, Parcel& parcel, const core::Pauser* pausing,
                                 bool& overfills) noexcept {
  const core::OutsideStage outside;  // whichever stage has prompted it, the event is the socket's
  std::optional<api::RequestScope> request;
  if (parcel.context) request.emplace(parcel.context);
  api::SinkIF& sink = *lane.sink;
  try {
    const bool fits = hasRoom(lane, parcel);
    overfills = !fits && pausing != nullptr && pausing->holdsUp(sink);
    if ((fits || overfills) && (!parcel.event || sink.enqueue_lossy(std::move(parcel.event))))
      return Answer::Taken;
    if (sink.isClosed() || reactor_->phase() == StopPhase::Stopped) return Answer::Closed;
    if (!fits && !overfills) return Answer::NoRoom;
    if (dynamic_cast<api::SourceIF*>(&sink) != nullptr) return Answer::Refused;
    // A sink of the application's may have no other way to say that it is closed.
    sink.enqueue(
        std::move(parcel.event));  // NOLINT(bugprone-use-after-move): a refused event is not moved from
    return Answer::Taken;
  } catch (const api::SinkFullException&) {
    return Answer::Refused;
  } catch (const std::bad_alloc&) {
    return Answer::Refused;
  } catch (const api::SinkClosedException&) {
    return Answer::Closed;
  } catch (...) {
    reactor_->warn("an event was lost, because its sink threw " + core::describeCurrentException());
    return Answer::Taken;
  }
}

/// Returns whether anything has changed.
bool Endpoint::deliverOne(Guard& guard) {
  const auto lane =
      std::find_if(lanes_.begin(), lanes_.end(), [](const Lane& each) { return !each.refused; });
  if (offering_ || lane == lanes_.end()) return false;
  if (!lane->parcels.empty()) {
    lane->retryAt = core::kNever;
    const core::Pauser* pausing = isPausing() && mayOverfill() ? pauser_.get() : nullptr;
    List<Parcel> offered;
    offered.splice(offered.end(), lane->parcels, lane->parcels.begin());
    const api::EventPtr& event = offered.front().event;
    const std::size_t weight = pausing != nullptr && event ? kOverhead + event->getHeldBytes() : 0;
    const bool isInput = offered.front().isInput;
    bool overfills = false;
    offering_ = true;
    guard.lock_.unlock();
    const Answer answer = offer(*lane, offered.front(), pausing, overfills);
    if (answer == Answer::Taken) offered.clear();
    guard.lock_.lock();
    offering_ = false;
    const bool hadNoRoom = std::exchange(lane->noRoom, answer == Answer::NoRoom);
    if (pauser_ && (hadNoRoom || lane->noRoom)) pauser_->setWaitingFor(*lane->sink, lane->noRoom);
    if (answer == Answer::Taken) {
      ++activity_;
      if (isInput) overfill_ = overfills ? overfill_ + weight : 0;
      if (overfills && !mayOverfill()) resumeStages();
      if (lane->waiter) lane->waiter->leave();
    } else {
      lane->parcels.splice(lane->parcels.begin(), offered);
      handleRefusal(guard, *lane, answer);
    }
  }
  if (lane->parcels.empty()) {
    if (lane->waiter) lane->waiter->leave();
    guard.release(std::move(lane->waiter));
    guard.release(std::move(lane->sink));
    lanes_.erase(lane);
  }
  return true;
}

void Endpoint::handleRefusal(Guard& guard, Lane& lane, Answer answer) {
  List<Parcel> failed;
  int& retries = lane.parcels.front().retries;
  if (answer == Answer::Closed) {
    failed.swap(lane.parcels);
  } else if (answer == Answer::Refused && (retries == Parcel::kAtOnce || (retries >= 0 && retries-- == 0))) {
    failed.splice(failed.end(), lane.parcels, lane.parcels.begin());
  } else {
    awaitRoom(guard, lane);
    while (answer == Answer::Refused && lane.parcels.back().retries == Parcel::kAtOnce)
      failed.splice(failed.begin(), lane.parcels, std::prev(lane.parcels.end()));
  }
  if (failed.empty()) return;
  // The guard takes them before anything can throw, or they would be destroyed under the lock.
  auto parcel = failed.begin();
  guard.undelivered_.splice(guard.undelivered_.end(), failed);
  for (; parcel != guard.undelivered_.end(); ++parcel)
    onUndelivered(guard, *lane.sink, parcel->event, answer == Answer::Closed);
}

}  // namespace seda::sandstorm::lib::io
