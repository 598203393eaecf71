#include <sandstorm/lib/admin/Warnings.h>

#include <format>

namespace seda::sandstorm::lib::admin {
namespace {

bool hasLatelyDied(const Overview& overview, int worker, core::TimePoint now) {
  return std::ranges::any_of(overview.history, [&](const History::Entry& entry) {
    return entry.kind == History::Kind::Death && entry.worker == worker &&
           now - entry.time < std::chrono::minutes(1);
  });
}

}  // namespace

std::vector<Warning> warningsOf(const Overview& overview, core::TimePoint now) {
  if (overview.phase != "running") return {};
  std::vector<Warning> warnings;
  for (const WorkerSlot& slot : overview.slots) {
    if (slot.state == WorkerSlot::State::Silent) {
      warnings.push_back({std::format("worker {} does not answer", slot.number), true});
    } else if (slot.deathsInARow > 1) {
      warnings.push_back({std::format("worker {} keeps dying", slot.number), true});
    } else if (hasLatelyDied(overview, slot.number, now)) {
      warnings.push_back({std::format("worker {} has died in the last minute", slot.number), false});
    }
  }
  const auto reload = std::ranges::find_last(overview.history, History::Kind::Reload, &History::Entry::kind);
  if (!reload.empty() && reload.front().failed) warnings.push_back({"the last reload has failed", false});
  return warnings;
}

}  // namespace seda::sandstorm::lib::admin
