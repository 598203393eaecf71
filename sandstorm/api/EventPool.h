// makeEvent, and the pool behind it.
//
// In a pipeline one thread makes events and another frees them, which is the worst case for malloc. Here
// each thread keeps freed blocks and trades them with other threads 256 at a time. The blocks are cut from
// chunks of 16 KB. The pool keeps a bounded number of unused chunks, and returns the rest to the heap.
#pragma once

#include <sandstorm/api/QueueElementIF.h>

#include <cstddef>
#include <memory>
#include <utility>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANDSTORM_SANITIZED 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANDSTORM_SANITIZED 1
#endif
#endif

namespace seda::sandstorm::api {
namespace detail {

/// A cache line. Each thread reuses the same few blocks, so two in one line could slow two cores for good.
inline constexpr std::size_t kPoolGranule = 64;
inline constexpr std::size_t kPoolLargestBlock = 512;

/// `size` is between 1 and kPoolLargestBlock. Any thread may free a block.
void* poolAllocate(std::size_t size);
void poolFree(void* block, std::size_t size) noexcept;

template <class T>
struct PoolAllocator {
  using value_type = T;

  PoolAllocator() = default;
  template <class Other>
  PoolAllocator(const PoolAllocator<Other>& /*other*/) noexcept {}  // NOLINT(google-explicit-constructor)

  T* allocate(std::size_t count) {
    return pooled(count) ? static_cast<T*>(poolAllocate(sizeof(T))) : std::allocator<T>().allocate(count);
  }
  void deallocate(T* block, std::size_t count) noexcept {
    pooled(count) ? poolFree(block, sizeof(T)) : std::allocator<T>().deallocate(block, count);
  }
  bool operator==(const PoolAllocator&) const = default;

 private:
  static constexpr bool pooled(std::size_t count) {
    return count == 1 && sizeof(T) <= kPoolLargestBlock && alignof(T) <= kPoolGranule;
  }
};

}  // namespace detail

/// Like std::make_shared, but pooled. Under a sanitizer it is std::make_shared, so that misuse is seen.
template <class T, class... Args>
std::shared_ptr<T> makeEvent(Args&&... args) {
  detail::recordEventType<T>();
#ifdef SANDSTORM_SANITIZED
  return std::make_shared<T>(std::forward<Args>(args)...);
#else
  return std::allocate_shared<T>(detail::PoolAllocator<T>(), std::forward<Args>(args)...);
#endif
}

}  // namespace seda::sandstorm::api
