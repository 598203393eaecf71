#pragma once

#include <atomic>
#include <cstdint>
#include <string>

namespace haboob {

/// What the statistics page shows. Each stage has a part that it alone writes, and any thread may read.
using Counter = std::atomic<std::int64_t>;

struct RecvStatistics {
  Counter requests{0};
  Counter connections{0};
  Counter openConnections{0};
};

struct SendStatistics {
  Counter errors{0};
  Counter refusals{0};
};

struct CacheStatistics {
  Counter hits{0};
  Counter misses{0};
  Counter fileReads{0};
  Counter files{0};
  Counter bytes{0};
};

/// The parts that are null are left out. In a worker process it says that the counts are that worker's.
std::string statisticsPage(const RecvStatistics& recv, const SendStatistics* send,
                           const CacheStatistics* cache, const std::string& notice);

}  // namespace haboob
