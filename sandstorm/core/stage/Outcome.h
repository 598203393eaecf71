#pragma once

#include <sandstorm/core/Receipt.h>

#include <cstdint>

namespace seda::sandstorm::core {

/// What became of a turn's events.
struct Outcome {
  std::uint32_t handled = 0;
  std::uint32_t failed = 0;
  std::uint32_t discarded = 0;
  std::uint32_t expired = 0;
  std::uint32_t suspended = 0;  ///< A later turn will tell.

  [[nodiscard]] std::uint32_t total() const { return handled + failed + discarded + expired + suspended; }
  void operator+=(const Outcome& more) {
    handled += more.handled;
    failed += more.failed;
    discarded += more.discarded;
    expired += more.expired;
    suspended += more.suspended;
  }

  // Of one call: for its receipts, and for its spans.
  [[nodiscard]] Receipt::Fate fate() const {
    using enum Receipt::Fate;
    return expired > 0 ? Expired : failed > 0 ? Failed : discarded > 0 ? Discarded : Handled;
  }
  [[nodiscard]] const char* word() const {
    return handled > 0 ? "handled" : expired > 0 ? "expired" : "failed";
  }
};

}  // namespace seda::sandstorm::core
