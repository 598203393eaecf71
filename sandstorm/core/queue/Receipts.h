#pragma once

#include <sandstorm/core/Receipt.h>

#include <atomic>

namespace seda::sandstorm::core {

/// The runtime's side of Receipt.
struct Receipts {
  /// Until the first receipt of the process, a turn pays one load for them.
  [[gnu::visibility("hidden")]] static constinit inline std::atomic<bool> inUse{false};

  static bool has(const api::EventPtr& event) noexcept;
  static void markAll(api::EventBatch events, Receipt::Fate fate) noexcept;

  /// While one exists, whatever this thread lets go of last has been discarded.
  class Discarding {
   public:
    Discarding() noexcept;
    Discarding(const Discarding&) = delete;
    Discarding& operator=(const Discarding&) = delete;
    ~Discarding();
  };
};

}  // namespace seda::sandstorm::core
