#include <sandstorm/core/runtime/Poller.h>

namespace seda::sandstorm::core {

Poller::Poller(StageHost& host, std::shared_ptr<PollSource> source, SharedPool& pool, bool ownThread)
    : Runnable(pool), host_(host), source_(std::move(source)), pool_(pool) {
  if (ownThread) {
    thread_ = std::thread([this] { runThread(); });
    return;
  }
  pool.provide(1);
  pool.keep(source_);
  pool.schedule(*this);
}

Poller::~Poller() {
  wanted_ = false;
  pollUntil(kNever, [this] {
    source_->interrupt();
    return users_ == 0;
  });
  if (thread_.joinable()) thread_.join();
}

void Poller::runThread() noexcept {
  const ThreadScope thread("sandstorm-io");
  const StageScope scope(host_, nullptr);
  while (wanted_) source_->gather(PollSource::kLargestBatch) > 0 ? source_->perform([] {}) : source_->await();
  --users_;
}

bool Poller::runTurn(Turn& turn) noexcept {
  if (!wanted_) {
    --users_;
    return false;
  }
  const Nanos each = std::max(costOfEach_.get(), Nanos(1));
  const auto most =
      static_cast<int>(std::clamp<std::int64_t>(Scheduler::kTimeSlice / each, 1, PollSource::kLargestBatch));
  const int count = pool_.gatherInput(*source_, most);
  if (count == 0) return true;

  ++users_;
  const TimePoint start = RealClock::now();
  {
    const StageScope scope(host_, nullptr);
    source_->perform([this] {
      pool_.schedule(*this);
      if (costOfEach_.get() >= Scheduler::kTimeSlice) pool_.expectLongTurn(LongTurn::OfShortCalls);
    });
  }
  const Nanos elapsed = RealClock::now() - start;
  costOfEach_.set((7 * each + elapsed / count) / 8);
  turn.spent += elapsed;
  turn.events += static_cast<std::uint64_t>(count);
  turn.overran.store(false, std::memory_order_relaxed);
  --users_;
  return false;
}

}  // namespace seda::sandstorm::core
