#include <sandstorm/api/EventPool.h>

#include <algorithm>
#include <array>
#include <bit>
#include <boost/intrusive/list.hpp>
#include <cstdlib>
#include <mutex>
#include <new>
#include <span>

namespace seda::sandstorm::api::detail {
namespace {

constexpr std::size_t kSizeClasses = kPoolLargestBlock / kPoolGranule;
constexpr std::size_t kTradeSize = 256;
constexpr std::size_t kPrefetchDistance = 8;

constexpr std::size_t kChunkSize = 16384;
constexpr std::size_t kUnusedChunksKept = 64;

constexpr std::size_t classOf(std::size_t size) { return (size - 1) / kPoolGranule; }

/// One thread's free blocks of one size. They are listed in an array, not chained through the blocks, so
/// that taking one does not wait for a cache line that another core wrote last.
struct Shelf {
  std::size_t count = 0;
  std::size_t refill = 4;  ///< It doubles, so that a thread which makes few events takes few blocks.
  std::array<void*, 2 * kTradeSize> blocks{};
};

/// The head of an aligned piece of the heap, which blocks of one size fill.
struct alignas(64) Chunk : boost::intrusive::list_base_hook<> {
  /// Without malloc's own header, so that chunks can lie side by side.
  static constexpr std::size_t kBytes = kChunkSize - 16;

  static Chunk& of(void* block) {
    return *reinterpret_cast<Chunk*>(static_cast<char*>(block) -
                                     reinterpret_cast<std::uintptr_t>(block) % kChunkSize);
  }

  void markFree(std::size_t granule) {
    freeAt[granule / 64] |= std::uint64_t{1} << granule % 64;
    ++freeBlocks;
  }

  std::size_t freeBlocks = 0;
  std::array<std::uint64_t, kChunkSize / kPoolGranule / 64>
      freeAt{};  ///< A bit where each free block begins.
};

/// The blocks of one size that no thread has. A chunk is freed when all of its blocks have come back.
class Depot {
 public:
  /// Puts blocks at the end of `into`, at least one, and returns them. Throws std::bad_alloc.
  std::span<void*> take(std::span<void*> into, std::size_t sizeClass) {
    const std::lock_guard lock(mutex_);
    if (withRoom_.empty()) addChunk(sizeClass);
    std::size_t left = into.size();
    while (left > 0 && !withRoom_.empty()) {
      Chunk& chunk = withRoom_.front();
      if (chunk.freeBlocks == blocksInChunk_) --unusedChunks_;
      const std::size_t before = left;
      for (std::size_t word = 0; word < chunk.freeAt.size(); ++word) {
        std::uint64_t bits = chunk.freeAt[word];
        for (; bits != 0 && left > 0; bits &= bits - 1)
          into[--left] =
              reinterpret_cast<char*>(&chunk) + (64 * word + std::countr_zero(bits)) * kPoolGranule;
        chunk.freeAt[word] = bits;
      }
      chunk.freeBlocks -= before - left;
      if (chunk.freeBlocks == 0) withRoom_.pop_front();
    }
    return into.subspan(left);
  }

  void giveBack(std::span<void* const> blocks) noexcept {
    const std::lock_guard lock(mutex_);
    for (void* block : blocks) {
      Chunk& chunk = Chunk::of(block);
      chunk.markFree(reinterpret_cast<std::uintptr_t>(block) % kChunkSize / kPoolGranule);
      if (chunk.freeBlocks == 1) withRoom_.push_front(chunk);
      if (chunk.freeBlocks < blocksInChunk_ || ++unusedChunks_ <= kUnusedChunksKept) continue;
      --unusedChunks_;
      withRoom_.erase(withRoom_.iterator_to(chunk));
      std::free(&chunk);
    }
  }

 private:
  void addChunk(std::size_t sizeClass) {
    void* memory = nullptr;  // an aligned `new` would round the size up
    if (posix_memalign(&memory, kChunkSize, Chunk::kBytes) != 0) throw std::bad_alloc();
    Chunk& chunk = *new (memory) Chunk;
    const std::size_t granules = sizeClass + 1;
    for (std::size_t at = sizeof(Chunk) / kPoolGranule; at + granules <= Chunk::kBytes / kPoolGranule;
         at += granules)
      chunk.markFree(at);
    blocksInChunk_ = chunk.freeBlocks;
    ++unusedChunks_;
    withRoom_.push_front(chunk);
  }

  std::mutex mutex_;
  boost::intrusive::list<Chunk> withRoom_;
  std::size_t blocksInChunk_ = 0;
  std::size_t unusedChunks_ = 0;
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
      if (const auto& shelf = owned[sizeClass])
        depot(sizeClass).giveBack({shelf->blocks.data(), shelf->count});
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
  Shelf* shelf = openShelf(sizeClass);
  if (void* only = nullptr; shelf == nullptr) return depot(sizeClass).take({&only, 1}, sizeClass).front();
  shelf->refill = std::min(2 * shelf->refill, kTradeSize);
  const std::span<void*> taken = depot(sizeClass).take({shelf->blocks.data(), shelf->refill}, sizeClass);
  if (taken.size() < shelf->refill) std::ranges::copy(taken, shelf->blocks.begin());
  shelf->count = taken.size() - 1;
  return shelf->blocks[shelf->count];
}

[[gnu::noinline]] void freeSlowly(void* block, std::size_t sizeClass) noexcept {
  Shelf* shelf = openShelf(sizeClass);
  if (shelf == nullptr) return depot(sizeClass).giveBack({&block, 1});
  if (shelf->count == shelf->blocks.size()) {
    shelf->count -= kTradeSize;
    depot(sizeClass).giveBack(std::span(shelf->blocks).last(kTradeSize));
  }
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
