#include <malloc.h>
#include <sandstorm/core/base/HeapTrimmer.h>
#include <unistd.h>

#include <fstream>
#include <utility>

namespace seda::sandstorm::core {
namespace {

constexpr std::int64_t kLeastWorthTrimming = 16 << 20;
constexpr Millis kShortestRest{900};
constexpr Millis kLongestRest{10'000};

/// Counting and trimming walk the free blocks under malloc's locks, so it rests for many times what they
/// took.
constexpr int kRestsPerCount = 200;
constexpr int kRestsPerTrim = 20;

/// Without what is mapped from files.
std::int64_t residentBytes() {
  std::int64_t size = 0;
  std::int64_t resident = 0;
  std::int64_t ofFiles = 0;
  std::ifstream("/proc/self/statm") >> size >> resident >> ofFiles;
  return (resident - ofFiles) * sysconf(_SC_PAGESIZE);
}

std::int64_t allocatedBytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
}

}  // namespace

void HeapTrimmer::look() {
  const TimePoint began = RealClock::now();
  if (began < nextLook_) return;
  nextLook_ = began + kShortestRest;
  const std::int64_t resident = residentBytes();
  const std::int64_t unused = resident < kLeastWorthTrimming ? 0 : resident - allocatedBytes();
  const TimePoint counted = RealClock::now();
  unavoidable_ = std::min(unavoidable_, unused);

  // A load that comes and goes would only fault the pages in again, so it must be so twice in a row.
  const bool wasteful = unused - unavoidable_ > std::max(kLeastWorthTrimming, resident / 4);
  const bool trims = std::exchange(wasWasteful_, wasteful) && wasteful;
  if (trims) {
    malloc_trim(0);
    unavoidable_ = unused - (resident - residentBytes());
    wasWasteful_ = false;
  }
  if (wasWasteful_) return;
  nextLook_ = std::max(
      nextLook_, began + std::min<Nanos>(kLongestRest, kRestsPerCount * (counted - began) +
                                                           kRestsPerTrim * (RealClock::now() - counted)));
}

}  // namespace seda::sandstorm::core
