#include <sandstorm/core/queue/Carrier.h>
#include <sandstorm/core/stage/Stage.h>
#include <sandstorm/core/stage/StageTimers.h>

namespace seda::sandstorm::core {

namespace {

std::string countOfTimers(std::size_t count) {
  return std::to_string(count) + (count == 1 ? " timer event" : " timer events");
}

}  // namespace

StageTimers::StageTimers(StageHost& host, int clocks, Logger log) : host_(host), log_(std::move(log)) {
  while (std::ssize(clocks_) < clocks)
    clocks_.push_back(std::make_shared<AlarmClock>("sandstorm-timer", log_));
}

void StageTimers::enrol(std::weak_ptr<TimerTable> table) {
  const std::lock_guard lock(mutex_);
  tables_.insert(std::move(table));
  if (tables_.size() < sweepAt_) return;
  std::erase_if(tables_, [](const auto& each) { return each.expired(); });
  sweepAt_ = 2 * tables_.size() + 8;
}

std::vector<std::shared_ptr<TimerTable>> StageTimers::tables() const {
  std::vector<std::shared_ptr<TimerTable>> alive;
  const std::lock_guard lock(mutex_);
  for (const auto& weak : tables_) {
    if (auto table = weak.lock()) alive.push_back(std::move(table));
  }
  return alive;
}

void StageTimers::setHeartbeats(bool on) {
  if (heartbeats_.exchange(on) || !on) return;
  for (const auto& table : tables()) table->ringHeld();
}

bool StageTimers::holdsBack(const TimerTable::Entry& entry) const {
  return !heartbeats_ && entry.chain->roleOf(*entry.event) == TimerRole::Heartbeat;
}

bool StageTimers::hasDue(TimerRole role, TimePoint by) const {
  const auto matches = [&](const TimerTable::Entry& entry) {
    return entry.alarm.first <= by && entry.chain->roleOf(*entry.event) == role;
  };
  return std::ranges::any_of(tables(), [&](const auto& table) { return table->anyOf(*this, matches); });
}

bool StageTimers::delaySwap(Tenure tenure) const {
  const auto matches = [&](const TimerTable::Entry& entry) {
    return entry.chain->tenure == tenure && entry.chain->delaysSwap(*entry.event);
  };
  return std::ranges::any_of(tables(), [&](const auto& table) { return table->anyOf(*this, matches); });
}

void StageTimers::endTenure(Tenure tenure) {
  for (const auto& table : tables()) drop(table->endTenure(tenure));
}

void StageTimers::stop() {
  for (const auto& clock : clocks_) clock->stop();
  std::vector<TimerTable::Entry> entries;
  const auto isOwn = [this](const TimerTable::Entry& entry) { return entry.owner.lock().get() == this; };
  for (const auto& table : tables()) std::ranges::move(table->withdrawIf(isOwn), std::back_inserter(entries));
  drop(std::move(entries));
}

void StageTimers::drop(std::vector<TimerTable::Entry> entries) {
  struct Counts {
    std::size_t work = 0;
    std::size_t doubtful = 0;
  };
  std::map<std::string, Counts> byStage;
  for (TimerTable::Entry& entry : entries) {
    if (!entry.chain) continue;
    const TimerChain& chain = *entry.chain;
    const TimerRole role = chain.roleOf(*entry.event);
    const bool hadCause = chain.cause && !chain.cause->expired();
    Receipt::mark(entry.event, Receipt::Fate::Discarded);
    const Carrier::Discarding discarding;
    entry.event = nullptr;

    // If the event that began the chain has gone with the timer's own, that was holding it after all.
    const bool wasWork =
        role == TimerRole::Work || (role == TimerRole::Doubtful && hadCause && chain.cause->expired());
    if (!wasWork && (chain.background || chain.isLong())) continue;
    const auto stage = chain.stage.lock();
    Counts& counts = byStage[stage ? stage->getName() : log_.name()];
    ++(wasWork ? counts.work : counts.doubtful);
  }

  for (const auto& [name, counts] : byStage) {
    const Logger log = log_.named(name);
    if (counts.doubtful > 0)
      log.info("stage ", name, " dropped ", countOfTimers(counts.doubtful),
               " of its own making, taken for heartbeats or timeouts");
    if (counts.work == 0) continue;
    host_.noteFailure();
    if (const auto more = entries.size() == 1 ? singleLosses_.admit() : "")
      log.error("stage ", name, " discarded ", countOfTimers(counts.work), " with unfinished work", *more);
  }
}

}  // namespace seda::sandstorm::core
