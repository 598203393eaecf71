#include <sandstorm/api/EventPool.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <new>
#include <vector>

namespace seda::sandstorm::api::detail {
namespace {

constexpr std::size_t kSizeClasses = kPoolLargestBlock / kPoolGranule;
constexpr std::size_t kTradeSize = 256;
constexpr std::size_t kDepotBlocks = 64 * kTradeSize;
constexpr std::size_t kPrefetchDistance = 8;

constexpr std::size_t classOf(std::size_t size) { return (size - 1) / kPoolGranule; }
constexpr std::size_t blockSize(std::size_t sizeClass) { return (sizeClass + 1) * kPoolGranule; }

/// One thread's free blocks of one size. They are listed in an array, not chained through the blocks, so
/// that taking one does not wait for a cache line that another core wrote last.
struct Shelf {
  std::size_t count = 0;
  std::array<void*, 2 * kTradeSize> blocks{};
};

/// Free blocks of one size on their way between threads.
class Depot {
 public:
  Depot() { blocks_.reserve(kDepotBlocks); }

  void refill(Shelf& shelf) {
    const std::lock_guard lock(mutex_);
    shelf.count = std::min(kTradeSize, blocks_.size());
    std::copy_n(blocks_.end() - static_cast<std::ptrdiff_t>(shelf.count), shelf.count, shelf.blocks.begin());
    blocks_.resize(blocks_.size() - shelf.count);
  }

  void accept(Shelf& shelf, std::size_t count) noexcept {
    shelf.count -= count;
    const std::span given(shelf.blocks.data() + shelf.count, count);
    {
      const std::lock_guard lock(mutex_);
      if (blocks_.size() + count <= kDepotBlocks) {
        blocks_.insert(blocks_.end(), given.begin(), given.end());
        return;
      }
    }
    for (void* block : given) ::operator delete(block);
  }

 private:
  std::mutex mutex_;
  std::vector<void*> blocks_;
};

/// Never destroyed: events may be freed while the process exits.
Depot& depot(std::size_t sizeClass) {
  static auto* const depots = new std::array<Depot, kSizeClasses>;
  return (*depots)[sizeClass];
}

// Trivially destructible, so the fast paths need no guard, and still work after ShelfOwner has gone.
[[gnu::tls_model("initial-exec")]] constinit thread_local std::array<Shelf*, kSizeClasses> shelves{};
[[gnu::tls_model("initial-exec")]] constinit thread_local bool threadIsExiting = false;

struct ShelfOwner {
  std::array<std::unique_ptr<Shelf>, kSizeClasses> owned;

  ~ShelfOwner() {
    threadIsExiting = true;
    shelves = {};
    for (std::size_t sizeClass = 0; sizeClass < kSizeClasses; ++sizeClass) {
      if (owned[sizeClass]) depot(sizeClass).accept(*owned[sizeClass], owned[sizeClass]->count);
    }
  }
};

/// Null while the thread exits, or when memory is short.
Shelf* openShelf(std::size_t sizeClass) noexcept {
  if (shelves[sizeClass] == nullptr && !threadIsExiting) {
    thread_local ShelfOwner owner;
    owner.owned[sizeClass].reset(new (std::nothrow) Shelf);
    shelves[sizeClass] = owner.owned[sizeClass].get();
  }
  return shelves[sizeClass];
}

[[gnu::noinline]] void* allocateSlowly(std::size_t sizeClass) {
  if (Shelf* shelf = openShelf(sizeClass)) {
    depot(sizeClass).refill(*shelf);
    while (shelf->count < kTradeSize / 8) {
      void* block = ::operator new(blockSize(sizeClass));
      shelf->blocks[shelf->count++] = block;
    }
    return shelf->blocks[--shelf->count];
  }
  return ::operator new(blockSize(sizeClass));
}

[[gnu::noinline]] void freeSlowly(void* block, std::size_t sizeClass) noexcept {
  Shelf* shelf = openShelf(sizeClass);
  if (shelf == nullptr) return ::operator delete(block);
  if (shelf->count == shelf->blocks.size()) depot(sizeClass).accept(*shelf, kTradeSize);
  shelf->blocks[shelf->count++] = block;
}

}  // namespace

void* poolAllocate(std::size_t size) {
  Shelf* shelf = shelves[classOf(size)];
  if (shelf == nullptr || shelf->count == 0) return allocateSlowly(classOf(size));
  const std::size_t top = --shelf->count;
  if (top >= kPrefetchDistance) __builtin_prefetch(shelf->blocks[top - kPrefetchDistance], 1);
  return shelf->blocks[top];
}

void poolFree(void* block, std::size_t size) noexcept {
  Shelf* shelf = shelves[classOf(size)];
  if (shelf == nullptr || shelf->count == shelf->blocks.size()) return freeSlowly(block, classOf(size));
  shelf->blocks[shelf->count++] = block;
}

}  // namespace seda::sandstorm::api::detail
