// One turn of a stage: the hot path, and the same under both thread managers.
#include <sandstorm/api/internal/BatchObserver.h>
#include <sandstorm/core/BlockingScope.h>
#include <sandstorm/core/stage/Stage.h>
#include <sandstorm/core/util/CurrentException.h>
#include <sandstorm/core/util/Threads.h>

namespace seda::sandstorm::core {

/// Hears from the default handleEvents when an override calls it.
class Stage::Observer final : public api::BatchObserver {
 public:
  explicit Observer(Stage& stage) : stage_(stage) {}

  bool skipEvent() noexcept override {
    if (!stage_.abandoned_.load(std::memory_order_relaxed)) return false;
    ++skipped;
    return true;
  }

  void eventFailed() noexcept override {
    ++failed;
    stage_.reportException("the handler");
  }

  std::size_t skipped = 0;
  std::size_t failed = 0;

 private:
  Stage& stage_;
};

inline void Stage::deliver(api::EventBatch events, EventQueue::Outcome& outcome) noexcept {
  if (takesBatches_) return deliverWhole(events, outcome);
  std::size_t lost = 0;
  for (api::EventPtr& event : events) {
    if (abandoned_.load(std::memory_order_relaxed)) [[unlikely]] {
      ++outcome.discarded;
      ++lost;
      continue;
    }
    try {
      target_.handleEvent(std::move(event));
    } catch (...) {
      ++outcome.failed;
      ++lost;
      reportException("the handler");
    }
  }
  outcome.handled += events.size() - lost;
}

void Stage::deliverWhole(api::EventBatch events, EventQueue::Outcome& outcome) noexcept {
  Observer observer(*this);
  bool threw = false;
  try {
    target_.handleEvents(events);
  } catch (...) {
    threw = true;
    reportException("the handler", ", which fails its whole batch of " + std::to_string(events.size()));
  }
  const std::size_t discarded = std::min(observer.skipped, events.size());
  const std::size_t failed =
      threw ? events.size() - discarded : std::min(observer.failed, events.size() - discarded);
  outcome.discarded += discarded;
  outcome.failed += failed;
  outcome.handled += events.size() - discarded - failed;
}

inline void Stage::runBatch(api::EventBatch events, Turn& turn, EventQueue::Outcome& outcome) noexcept {
  const Nanos expected = cost_.expected(events.size());
  if (cost_.wantsSample(expected)) [[unlikely]]
    return runTimed(events, turn, outcome);
  deliver(events, outcome);
  turn.spent += expected;
  if (turn.overran.load(std::memory_order_relaxed)) [[unlikely]] {
    turn.overran.store(false, std::memory_order_relaxed);
    turn.spent += CostModel::kTurnBudget;
    cost_.distrust();
  }
}

void Stage::runTimed(api::EventBatch events, Turn& turn, EventQueue::Outcome& outcome) noexcept {
  const bool isLong = cost_.expected(events.size()) >= CostModel::kLongTurn;
  std::optional<BlockingScope> blocking;
  if (isLong && cost_.blocks()) blocking.emplace();
  turn.shareWork = isLong;
  const ThreadUsage before = isLong ? ThreadUsage::now() : ThreadUsage();
  const TimePoint start = Clock::now();

  deliver(events, outcome);

  const Nanos elapsed = Clock::now() - start;
  cost_.record(events.size(), elapsed);
  if (isLong) {
    const ThreadUsage after = ThreadUsage::now();
    cost_.recordUsage(elapsed, after.cpuTime - before.cpuTime, after.sleeps - before.sleeps);
  }
  stats_.sampleTurn(events.size(), toMillis(elapsed));
  turn.shareWork = false;
  turn.spent += elapsed;
  turn.overran.store(false, std::memory_order_relaxed);
}

void Stage::runSorted(Turn& turn, EventQueue::Outcome& outcome) noexcept {
  turn.spent += cost_.expected(0);
  try {
    if (const auto batch = sorter_->nextBatch()) {
      if (const api::EventBatch events = batch->getBatch(); !events.empty()) runBatch(events, turn, outcome);
      sorter_->batchDone(*batch);
    }
  } catch (...) {
    reportException("the batch sorter");
  }
}

bool Stage::runTurn(Turn& turn) noexcept {
  const EventQueue::TurnStart start =
      queue_.beginTurn(turn.batch, takesBatches_ ? maxBatch_ : std::min(maxBatch_, cost_.batchLimit()));
  if (!start.granted) [[unlikely]]
    return false;
  if (start.ticket) [[unlikely]]
    executor_->share(*this);

  EventQueue::Outcome outcome;
  {
    const StageScope scope(host_, this);
    if (start.sorted) [[unlikely]] {
      runSorted(turn, outcome);
    } else {
      runBatch(turn.batch, turn, outcome);
      turn.batch.clear();
      if (turn.batch.capacity() > EventBuffer::kKeptCapacity) [[unlikely]]
        turn.batch.shrink_to_fit();
    }
  }
  return queue_.endTurn(outcome);
}

void Stage::reportException(std::string_view thrower, std::string_view consequence) noexcept {
  if (settings_.crashOnException) {
    log_.fatal(thrower, " threw ", describeCurrentException(),
               "; stopping, as global.crashOnException is set");
    abandon();
    host_.shutdown(1);
  } else if (const auto more = exceptions_.admit()) {
    log_.error(thrower, " threw ", describeCurrentException(), consequence, *more);
  }
}

}  // namespace seda::sandstorm::core
