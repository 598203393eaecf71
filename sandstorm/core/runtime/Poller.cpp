#include <sandstorm/core/runtime/Poller.h>

namespace seda::sandstorm::core {

Poller::Poller(StageHost& host, std::shared_ptr<PollSource> source, SharedPool& pool, bool ownThread)
    : Task(pool), host_(host), source_(std::move(source)), pool_(pool) {
  if (ownThread) {
    thread_ = std::thread([this] {
      const ThreadScope thread("sandstorm-io");
      const StageScope scope(host_, nullptr);
      while (wanted_) source_->await(nullptr);
    });
    return;
  }
  pool.provide(1);
  pool.keep(source_);
  ticketOut_ = true;
  pool.schedule(*this);
}

Poller::~Poller() {
  wanted_ = false;
  source_->interrupt();
  if (thread_.joinable()) thread_.join();
  pollUntil(kNever, [this] { return !ticketOut_; });
}

bool Poller::runTurn(Turn& turn) noexcept {
  if (!wanted_) {
    ticketOut_ = false;
    return false;
  }
  const StageScope scope(host_, nullptr);
  const bool waited = pool_.awaitAsIdle(*source_);
  source_->poll();
  turn.overran.store(false, std::memory_order_relaxed);
  // What has arrived gets a whole time slice. If nothing has, the tasks that kept it from waiting go first.
  turn.spent =
      waited || turn.next.load(std::memory_order_relaxed) != nullptr ? Nanos() : Scheduler::kTimeSlice;
  return true;
}

}  // namespace seda::sandstorm::core
