#pragma once

#include <sandstorm/core/exec/SharedPool.h>
#include <sandstorm/core/stage/StageHost.h>

namespace seda::sandstorm::core {

/// Keeps a PollSource polled until it is destroyed.
///
/// On the shared pool it is a task that always has more to do. The stage that it makes runnable goes into its
/// worker's run-next slot, so a request is read, handled and answered on one thread, while the task waits in
/// the run queue for any worker that is free. Otherwise it has a thread of its own.
class Poller final : private Task {
 public:
  Poller(StageHost& host, std::shared_ptr<PollSource> source, SharedPool& pool, bool ownThread);
  Poller(const Poller&) = delete;
  Poller& operator=(const Poller&) = delete;
  ~Poller() override;

 private:
  bool runTurn(Turn& turn) noexcept override;

  StageHost& host_;
  const std::shared_ptr<PollSource> source_;
  SharedPool& pool_;
  std::atomic<bool> wanted_{true};
  std::atomic<bool> ticketOut_{false};
  std::thread thread_;
};

}  // namespace seda::sandstorm::core
