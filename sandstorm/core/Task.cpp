#include <sandstorm/core/stage/Fiber.h>

namespace seda::sandstorm::core::detail {
namespace {

bool isPooled([[maybe_unused]] std::size_t size) {
#ifdef SANDSTORM_SANITIZED
  return false;
#else
  return size <= api::detail::kPoolLargestBlock;
#endif
}

}  // namespace

void* PromiseBase::operator new(std::size_t size) {
  return isPooled(size) ? api::detail::poolAllocate(size) : ::operator new(size);
}

void PromiseBase::operator delete(void* frame, std::size_t size) noexcept {
  isPooled(size) ? api::detail::poolFree(frame, size) : ::operator delete(frame);
}

bool Join::suspend(PromiseBase& waiting) noexcept {
  unfinished_ = branches_.size() + 1;
  for (PromiseBase* branch : branches_) {
    branch->runFor(waiting);
    branch->unfinished = &unfinished_;
    static_cast<Fiber*>(waiting.trampoline)->run(branch->self, running);
  }
  return --unfinished_ != 0;
}

void throwSpentTask() { throw std::logic_error("this Task has been awaited already, or moved from"); }

}  // namespace seda::sandstorm::core::detail
