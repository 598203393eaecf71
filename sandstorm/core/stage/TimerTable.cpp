#include <sandstorm/core/SandstormConfig.h>
#include <sandstorm/core/stage/Inheritance.h>
#include <sandstorm/core/stage/Stage.h>
#include <sandstorm/core/stage/StageTimers.h>
#include <sandstorm/core/stage/TimerTable.h>

namespace seda::sandstorm::core {

namespace {

/// The sink is called with no lock held, and cancelEvent() and size() wait for its answer. The wait is
/// bounded, because the sink may in turn be waiting for a lock that their caller holds.
constexpr Millis kLongestWaitForSink{50};

/// Reports it, if it belongs to a runtime and was work.
void reportLoss(TimerTable::Entry entry) {
  Receipt::mark(entry.event, Receipt::Fate::Discarded);
  const auto owner = entry.owner.lock();
  if (owner && entry.chain->roleOf(*entry.event) == TimerRole::Work) owner->drop({std::move(entry)});
}

bool isForOwnStage(const TimerChain* chain, api::SinkIF& sink) {
  const EventQueue* queue = EventQueue::of(sink);
  return queue != nullptr && chain != nullptr && queue->options().stage == chain->stage.lock().get();
}

/// The queue with `maxInFlight` whose backlog may be waiting for it, or null.
const void* awaitingQueue(const TimerTable::Entry& entry) {
  const EventQueue* queue = EventQueue::of(*entry.sink);
  if (queue == nullptr) return nullptr;
  const bool passes = queue->limitsInFlight() && (isForOwnStage(entry.chain.get(), *entry.sink) ||
                                                  (entry.request && entry.request->hasPlaceIn(queue)));
  if (passes) return queue;
  return entry.request ? entry.request->lastPlace() : nullptr;
}

/// The request that waits for a timer which the calling thread is setting, or null.
RequestRef waitingRequest(const api::EventPtr& event, api::SinkIF& sink, const TimerChain* chain,
                          TimePoint due) {
  RequestRef request = inheritOnSending(event);
  if (!request || chain == nullptr || running.isChosen) return request;
  const bool beforeDeadline = request->facts.deadline != kNever && due < request->facts.deadline;
  return chain->servesRequest(*event, isForOwnStage(chain, sink), beforeDeadline) ? request : nullptr;
}

enum class Offer { Over, Full, Closed };

Offer offer(TimerTable::Entry& entry) {
  const auto clock = entry.clock.lock();
  EventQueue* const queue = EventQueue::of(*entry.sink);
  if (!entry.lastTick.expired()) return Offer::Over;
  // What a heartbeat sets off may begin a request, and what any other timer does is not news.
  const RunningScope scope({.request = entry.request.get(),
                            .isChosen = entry.request || (entry.chain && !entry.chain->background)});
  Offer result = Offer::Over;
  try {
    const bool isOwn = isForOwnStage(entry.chain.get(), *entry.sink);
    if (!isOwn && entry.chain && entry.chain->delaysSwap(*entry.event)) {
      if (const auto setter = entry.chain->stage.lock())
        api::event_cast<TimerCall>(entry.event)->keep(setter->countCallAway());
    }
    if (isOwn || (entry.period && queue != nullptr)) {
      std::shared_ptr<void> tick = entry.period ? std::make_shared<bool>() : nullptr;
      entry.lastTick = tick;
      queue->enqueueFromTimer(entry.event, isOwn ? entry.chain : nullptr, std::move(tick));
    } else {
      entry.sink->enqueue(std::move(entry.event));
    }
    return Offer::Over;
  } catch (const api::SinkFullException&) {
    return Offer::Full;
  } catch (const api::SinkClosedException& error) {
    if (clock) clock->log().debug("a timer event is dropped: ", error.what());
    if (queue != nullptr) reportLoss(entry);
    result = Offer::Closed;
  } catch (...) {
    if (clock) clock->log().error("a timer event is dropped, as its sink threw ", describeCurrentException());
  }
  Receipt::mark(entry.event, Receipt::Fate::Discarded);
  return result;
}

}  // namespace

TimerTable::Handle TimerTable::add(TimePoint deadline, api::EventPtr event, api::SinkPtr sink,
                                   std::optional<Nanos> period) {
  if (!event || !sink) throw std::invalid_argument("ssTimer::registerEvent needs an event and a sink");
  if (period && *period <= Nanos()) throw std::invalid_argument("a timer's period must be more than 0");
  const StageHost* host = StageScope::currentHost();
  const std::shared_ptr<StageTimers> owner = host != nullptr ? host->timers() : nullptr;
  const TimePoint now = Clock::now();
  auto chain = !owner   ? nullptr
               : period ? TimerChain::forHeartbeat(*event)
                        : TimerChain::forCaller(*event, std::max(deadline, now) - now);
  RequestRef request = period ? nullptr : waitingRequest(event, *sink, chain.get(), deadline);
  const auto call = TimerCall::is(*event) ? std::dynamic_pointer_cast<TimerCall>(event) : nullptr;
  auto entry = std::make_shared<ssTimer::ssTimerEvent>(
      Entry{std::move(event), std::move(sink), std::move(request), {}, {}, owner, std::move(chain), period},
      call);

  std::unique_lock lock(mutex_);
  if (done_) throw std::logic_error("ssTimer::registerEvent after doneWithTimer");
  if (owner && lastOwner_.lock() != owner) {
    owner->enrol(weak_from_this());
    lastOwner_ = owner;
  }
  if (owner && !clockChoice_) {
    const Stage* stage = StageScope::currentStage();
    clockChoice_ = stage != nullptr ? StageTimers::choiceOf(stage->getName()) : 0;
  }
  if (!owner && !ownClock_)
    ownClock_ = std::make_shared<AlarmClock>("ssTimer", Logger(SandstormConfig(), "ssTimer"));
  const std::shared_ptr<AlarmClock>& clock = owner ? owner->clock(*clockChoice_) : ownClock_;
  if (const auto alarm = setAlarm(*clock, deadline, entry)) {
    entry->clock = clock;
    entry->alarm = *alarm;
    pending_.insert(entry);
  } else {
    lock.unlock();
    reportLoss(std::exchange<Entry>(*entry, {}));
  }
  return entry;
}

TimerTable::Handle TimerTable::addCall(TimePoint deadline, std::function<void()> function, api::SinkPtr stage,
                                       std::optional<Nanos> period) {
  if (Stage* caller = StageScope::currentStage(); !stage && caller != nullptr) stage = caller->getSink();
  const EventQueue* queue = stage ? EventQueue::of(*stage) : nullptr;
  if (!function || queue == nullptr || queue->options().stage == nullptr)
    throw std::invalid_argument(
        "ssTimer::registerCall needs a function and, outside a stage, a stage's sink");
  return add(deadline, api::makeEvent<TimerCall>(std::move(function), period.has_value(), epoch_),
             std::move(stage), period);
}

std::optional<AlarmClock::Alarm> TimerTable::setAlarm(AlarmClock& clock, TimePoint deadline,
                                                      const Handle& entry) {
  return clock.set(deadline, [self = shared_from_this(), entry](bool due) {
    if (due) self->ring(entry);
  });
}

Nanos TimerTable::wallClockLead() {
  const Nanos lead = std::chrono::system_clock::now().time_since_epoch() - Clock::now().time_since_epoch();
  const std::lock_guard lock(mutex_);
  if (abs(lead - wallClockLead_) > Millis(20)) wallClockLead_ = lead;
  return wallClockLead_;
}

bool TimerTable::cancel(const Handle& entry) {
  const std::shared_ptr<TimerCall> call = entry->call.lock();
  const bool preventsCall = call && call->cancel(epoch_);
  Entry dropped;
  std::unique_lock lock(mutex_);
  if (offering_.contains(entry.get())) awaitOffers(lock);
  if (entry->keptTable && StageScope::currentStep() == StageScope::Step::Destroy) return false;
  if (!pending_.contains(entry) || (offering_.contains(entry.get()) && !entry->period)) return preventsCall;
  dropped = withdraw(entry);
  return true;
}

std::vector<TimerTable::Entry> TimerTable::cancelAll() {
  ++*epoch_;
  return withdrawIf([](const Entry& entry) { return !entry.keptTable; });
}

std::vector<TimerTable::Entry> TimerTable::endTenure(Tenure tenure) {
  const auto isOfTenure = [&](const Entry& entry) { return entry.chain && entry.chain->tenure == tenure; };
  bool hasOthers = false;
  {
    const std::lock_guard lock(mutex_);
    for (const Handle& entry : pending_) {
      if (!isOfTenure(*entry)) continue;
      if (entry->chain->outlivesSwap(*entry->event)) entry->keptTable = shared_from_this();
      hasOthers |= !entry->keptTable;
    }
  }
  if (!hasOthers) return {};
  return withdrawIf([&](const Entry& entry) { return isOfTenure(entry) && !entry.keptTable; });
}

std::vector<TimerTable::Entry> TimerTable::withdrawIf(const std::function<bool(const Entry&)>& isChosen) {
  std::vector<Entry> withdrawn;
  std::vector<Line> dropped;
  std::unique_lock lock(mutex_);
  for (const Handle& entry : std::vector(pending_.begin(), pending_.end())) {
    if (isChosen(*entry)) withdrawn.push_back(withdraw(entry));
  }
  awaitOffers(lock);
  std::erase_if(held_, [this](const Handle& entry) { return !pending_.contains(entry); });
  for (auto line = lines_.begin(); line != lines_.end();) {
    const bool live = std::ranges::any_of(line->second.due,
                                          [this](const Handle& entry) { return pending_.contains(entry); });
    live ? void(++line) : dropped.push_back(std::move(lines_.extract(line++).mapped()));
  }
  return withdrawn;
}

int TimerTable::size() {
  std::unique_lock lock(mutex_);
  awaitOffers(lock);
  return static_cast<int>(pending_.size());
}

void TimerTable::finish() {
  std::unique_lock lock(mutex_);
  done_ = true;
  const std::shared_ptr<AlarmClock> clock = std::move(ownClock_);
  const std::shared_ptr<StageTimers> owner = lastOwner_.lock();
  lock.unlock();
  std::vector<Entry> withdrawn = cancelAll();
  // At any other time the handler has chosen to cancel them. Here the end of its stage has.
  if (owner && StageScope::currentStep() == StageScope::Step::Destroy) owner->drop(std::move(withdrawn));
  if (clock) clock->stop();
}

bool TimerTable::anyOf(const StageTimers& owner, const std::function<bool(const Entry&)>& test) {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(
      pending_, [&](const Handle& entry) { return entry->owner.lock().get() == &owner && test(*entry); });
}

void TimerTable::ringHeld() {
  const std::lock_guard lock(mutex_);
  for (const Handle& entry : std::exchange(held_, {})) {
    if (const auto clock = entry->clock.lock())
      entry->alarm = setAlarm(*clock, entry->alarm.first, entry).value_or(entry->alarm);
  }
}

/// Ticks that it has missed are left out.
void TimerTable::repeat(const Handle& entry) {
  const TimePoint last = entry->alarm.first;
  const Nanos period = entry->period.value_or(Nanos(1));
  const TimePoint next = last + (std::max(Clock::now() - last, Nanos()) / period + 1) * period;
  if (const auto clock = entry->clock.lock())
    entry->alarm = setAlarm(*clock, next, entry).value_or(entry->alarm);
}

/// Returns the entry's contents, to be destroyed once the mutex is released.
TimerTable::Entry TimerTable::withdraw(const Handle& entry) {
  pending_.erase(entry);
  if (const auto clock = entry->clock.lock()) clock->cancel(entry->alarm);
  return std::exchange<Entry>(*entry, {});
}

/// Until an offer that is now under way on another thread is over. New ones wait for the caller.
void TimerTable::awaitOffers(std::unique_lock<std::mutex>& lock) {
  ++waiters_;
  offerOver_.wait_for(lock, kLongestWaitForSink, [this] {
    return std::ranges::all_of(offering_,
                               [](const auto& offer) { return offer.second == std::this_thread::get_id(); });
  });
  if (--waiters_ == 0) offerOver_.notify_all();
}

void TimerTable::ring(const Handle& entry) {
  std::unique_lock lock(mutex_);
  if (!pending_.contains(entry)) return;
  if (const auto owner = entry->owner.lock(); owner && owner->holdsBack(*entry))
    return held_.push_back(entry);
  const LineKey key{entry->clock.lock().get(), entry->sink.get(), awaitingQueue(*entry)};
  std::deque<Handle>& due = lines_[key].due;
  due.push_back(entry);
  const bool first = due.size() == 1;
  lock.unlock();
  if (first) serve(key);
}

void TimerTable::serve(const LineKey& key) {
  while (true) {
    Entry contents;
    Entry dropped;
    decltype(lines_)::node_type finished;
    std::unique_lock lock(mutex_);
    offerOver_.wait(lock, [this] { return waiters_ == 0; });
    std::deque<Handle>& due = lines_[key].due;
    while (!due.empty() && !pending_.contains(due.front())) due.pop_front();
    if (due.empty()) {
      finished = lines_.extract(key);
      return;
    }
    const Handle entry = due.front();
    contents = static_cast<const Entry&>(*entry);
    std::optional<StageScope> scope;  // or a queue that the stop has sealed would refuse it
    if (const auto owner = contents.owner.lock()) scope.emplace(owner->host(), nullptr);
    offering_.emplace(entry.get(), std::this_thread::get_id());
    lock.unlock();
    const Offer result = offer(contents);
    lock.lock();
    offering_.erase(entry.get());
    offerOver_.notify_all();
    if (result == Offer::Full && pending_.contains(entry)) return awaitRoom(key, contents);
    if (result == Offer::Over && entry->period) {
      lines_[key].due.pop_front();
      entry->lastTick = contents.lastTick;
      repeat(entry);
    } else {
      dropped = withdraw(entry);
    }
    if (const auto& waiter = lines_[key].waiter) waiter->leave();
  }
}

void TimerTable::awaitRoom(const LineKey& key, const Entry& first) {
  const auto clock = first.clock.lock();
  if (!clock) return;
  const auto serveAgain = [weak = weak_from_this(), key](bool due) {
    if (const auto self = weak.lock(); self && due) self->serve(key);
  };
  Line& line = lines_[key];
  if (!line.waiter) {
    line.waiter = std::make_shared<RoomWaiter>(first.sink, [weak = first.clock, serveAgain] {
      if (const auto alive = weak.lock()) alive->set(TimePoint(), serveAgain);
    });
  }
  if (line.retry) clock->cancel(*line.retry);
  const RunningScope scope({.request = first.request.get()});
  const RoomWaiter::Retry retry = line.waiter->awaitAdmission();
  line.retry = retry ? clock->set(Clock::now() + *retry, serveAgain) : std::nullopt;
}

}  // namespace seda::sandstorm::core
