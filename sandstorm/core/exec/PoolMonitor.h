#pragma once

#include <sandstorm/core/exec/SharedPool.h>
#include <sandstorm/core/exec/WidthTuner.h>

#include <future>

namespace seda::sandstorm::core {

/// The thread that watches the shared pool's workers, starts and joins them, and tunes the width. It ticks
/// while there is work, less often while its ticks find nothing to do, and sleeps when the pool is idle.
class PoolMonitor {
 public:
  explicit PoolMonitor(SharedPool& pool);

  /// The pool must be stopping.
  ~PoolMonitor();

 private:
  using Worker = SharedPool::Worker;

  /// The turn in which a worker was last seen.
  struct Sighting {
    std::uint64_t turn = 0;
    std::uint64_t round = 0;
    TimePoint since;
    std::optional<Nanos> cpuTime;
  };

  void run();
  void tuneWidth(TimePoint now, const Scheduler::Status& status);

  // These return whether they had to step in.
  bool inspectWorkers(TimePoint now);
  bool inspect(Worker& worker, Sighting& sighting, TimePoint now);
  bool supplyWorkers();

  void addExtras(int blocked);
  Worker* tryAddWorker(bool seated);

  SharedPool& pool_;
  Scheduler& scheduler_;
  std::vector<Sighting> sightings_;
  int foundAsleep_ = 0;          ///< At this tick.
  std::vector<Worker*> extras_;  ///< The last that were tried.
  WidthTuner tuner_;
  LogThrottle failures_;
  bool toldOfLimit_ = false;
  std::future<bool> biasAllowed_;
  std::thread thread_;
};

}  // namespace seda::sandstorm::core
