#pragma once

#include <sandstorm/api/EventHandlerIF.h>

#include <compare>

namespace seda::sandstorm::core {

/// Whether the handler has a handleEvents of its own.
///
/// Such a handler may pay a fixed cost for each batch, a disk sync say, so cutting its batches to a time
/// budget would ruin its throughput. Any other cannot tell how its events are batched. When in doubt this
/// says true, which is always correct and at worst makes longer turns.
bool takesBatches(const api::EventHandlerIF& handler);

/// What a stage's settings depend on.
struct HandlerTraits {
  bool isSingleThreaded = false;
  bool isCoroutine = false;

  // NOLINTNEXTLINE(modernize-use-nullptr): it takes the compiler's own comparison with 0 for a pointer's
  auto operator<=>(const HandlerTraits&) const = default;
};

HandlerTraits traitsOf(const api::EventHandlerIF& handler);

}  // namespace seda::sandstorm::core
