#pragma once

#include <sandstorm/core/exec/SharedPool.h>

namespace seda::sandstorm::core {

/// The thread that watches the shared pool's workers, and starts and joins them. It ticks while there is
/// work, less often while its ticks find nothing to do, and sleeps when the pool is idle.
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
    TimePoint since;
    std::optional<Nanos> cpuTime;
  };

  void run();

  /// They return whether they had to step in.
  bool inspectWorkers(TimePoint now);
  bool inspect(Worker& worker, Sighting& sighting, TimePoint now);
  bool supplyWorkers();

  SharedPool& pool_;
  std::vector<Sighting> sightings_;
  LogThrottle failures_;
  bool toldOfLimit_ = false;
  std::thread thread_;
};

}  // namespace seda::sandstorm::core
