// Swaps a stage's handler by the steps that `sandstorm ctl` takes. Each function throws the cause of a
// refusal.
#pragma once

#include <sandstorm/core/spi/Host.h>

#include "Support.h"

namespace test {

/// Destroying the result before its commit() undoes the swap.
inline std::unique_ptr<Change> attemptSwap(ManagerIF& manager, const std::string& stage) {
  Changes& changes = findHost(&manager)->changes();
  std::unique_ptr<Change> change = changes.prepareSwap(stage, changes.findBuild(stage));
  change->attempt();
  return change;
}

inline void swapStage(ManagerIF& manager, const std::string& stage) { attemptSwap(manager, stage)->commit(); }

}  // namespace test
