#include <sandstorm/core/CoroutineHandler.h>
#include <sandstorm/core/stage/HandlerTraits.h>

#include <cstdint>
#include <cstring>

namespace seda::sandstorm::core {
namespace {

class PlainHandler final : public api::EventHandlerIF {
 public:
  void handleEvent(api::EventPtr /*event*/) override {}
};

/// The function that a virtual call of handleEvents would reach. The language has no way to ask, but the
/// Itanium C++ ABI has: a pointer to a virtual member starts with the function's offset in the vtable, plus
/// 1 on some targets, and an object starts with its vtable pointer.
const void* handleEventsOf(const api::EventHandlerIF& handler) {
  constexpr auto kMember = &api::EventHandlerIF::handleEvents;
  std::uintptr_t offset = 0;
  std::memcpy(&offset, &kMember, sizeof offset);
  const void* const* vtable = nullptr;
  std::memcpy(static_cast<void*>(&vtable), static_cast<const void*>(&handler), sizeof vtable);
  return vtable[offset / sizeof(void*)];
}

}  // namespace

bool takesBatches(const api::EventHandlerIF& handler) {
  static const PlainHandler plain;
  return handleEventsOf(handler) != handleEventsOf(plain) && !traitsOf(handler).isCoroutine;
}

HandlerTraits traitsOf(const api::EventHandlerIF& handler) {
  return {.isSingleThreaded = dynamic_cast<const api::SingleThreadedEventHandlerIF*>(&handler) != nullptr,
          .isCoroutine = dynamic_cast<const CoroutineHandler*>(&handler) != nullptr};
}

}  // namespace seda::sandstorm::core
