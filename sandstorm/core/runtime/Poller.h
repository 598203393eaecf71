#pragma once

#include <sandstorm/core/exec/SharedPool.h>
#include <sandstorm/core/stage/StageHost.h>

namespace seda::sandstorm::core {

/// Keeps a PollSource polled until it is destroyed.
///
/// On the shared pool it is a task that always has a ticket out. A turn gathers a batch, and puts the ticket
/// back in its worker's queue before it does that work. The stages that the work makes runnable come first,
/// so a request is read, handled and answered on one thread. If that worker stays busy, others steal the
/// ticket and take batches of their own. Otherwise the poller has a thread of its own.
class Poller final : private Runnable {
 public:
  Poller(StageHost& host, std::shared_ptr<PollSource> source, SharedPool& pool, bool ownThread);
  Poller(const Poller&) = delete;
  Poller& operator=(const Poller&) = delete;
  ~Poller() override;

 private:
  bool runTurn(Turn& turn) noexcept override;
  void runThread() noexcept;

  StageHost& host_;
  const std::shared_ptr<PollSource> source_;
  SharedPool& pool_;
  std::atomic<bool> wanted_{true};
  std::atomic<int> users_{1};  ///< The ticket or the thread, and the turns that have handed the ticket on.
  Published<Nanos> costOfEach_;
  std::thread thread_;
};

}  // namespace seda::sandstorm::core
