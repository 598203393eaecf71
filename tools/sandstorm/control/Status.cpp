#include "control/Status.h"

#include <format>
#include <ranges>

namespace seda::sandstorm::runner {
namespace {

using lib::admin::WorkerSlot;
using Row = std::vector<std::string>;

/// Names and causes are the application's, and must not steer the terminal.
std::string printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return text;
}

std::string section(const char* title, const std::vector<Row>& rows) {
  if (rows.empty()) return "";
  std::vector<std::size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (auto [width, cell] : std::views::zip(widths, row)) width = std::max(width, cell.size());
  }
  widths.back() = 0;
  std::string text = std::format("\n{}:\n", title);
  for (const Row& row : rows) {
    for (const auto& [width, cell] : std::views::zip(widths, row))
      text += "  " + printable(cell) + std::string(width - std::min(width, cell.size()), ' ');
    text += "\n";
  }
  return text;
}

const char* wordsFor(WorkerSlot::State state) {
  constexpr std::array kWords{"starting", "running", "not answering", "waiting to be replaced", "finished"};
  return kWords.at(std::to_underlying(state));
}

std::vector<Row> workerRows(const lib::admin::Overview& overview) {
  std::vector<Row> rows;
  for (const WorkerSlot& slot : overview.slots) {
    const auto report = std::ranges::find(overview.workers, slot.number, &core::Report::worker);
    rows.push_back({std::to_string(slot.number),
                    report != overview.workers.end() ? std::format("pid {}", report->process) : "-",
                    wordsFor(slot.state)});
  }
  return rows;
}

/// The counts are of all workers together, and the limits of each.
std::vector<Row> stageRows(const lib::admin::Overview& overview) {
  std::map<std::string, core::StageReport> sums;
  for (const core::Report& report : overview.workers) {
    for (const core::StageReport& stage : report.stages) {
      const auto [entry, isFirst] = sums.try_emplace(stage.name, stage);
      if (isFirst) continue;
      core::StageReport& sum = entry->second;
      sum.queueLength += stage.queueLength;
      sum.counts.handled += stage.counts.handled;
      sum.counts.refused += stage.counts.refused;
      sum.counts.failed += stage.counts.failed;
      sum.counts.expired += stage.counts.expired;
    }
  }
  const auto limit = [](int value) { return value < 0 ? "-" : std::to_string(value); };
  std::vector<Row> rows{
      {"NAME", "THREADS", "THRESHOLD", "CAPACITY", "QUEUED", "HANDLED", "REFUSED", "FAILED", "EXPIRED"}};
  for (const auto& [name, sum] : sums) {
    rows.push_back({name, limit(sum.concurrency), limit(sum.queueThreshold), limit(sum.queueCapacity),
                    std::to_string(sum.queueLength), std::to_string(sum.counts.handled),
                    std::to_string(sum.counts.refused), std::to_string(sum.counts.failed),
                    std::to_string(sum.counts.expired)});
  }
  return rows;
}

}  // namespace

std::string describeStatus(const lib::admin::Overview& overview, const Amendments& amendments) {
  std::vector<Row> builds;
  for (const auto& [stage, build] : amendments.builds) builds.push_back({stage, build.copy});
  std::vector<Row> settings;
  for (const auto& [key, value] : amendments.settings) settings.push_back({std::format("{}={}", key, value)});
  std::vector<Row> history;
  history.reserve(overview.history.size());
  for (const lib::admin::History::Entry& entry : overview.history)
    history.push_back(
        {std::format("{:.0f} s ago", core::toSeconds(core::RealClock::now() - entry.time)), entry.text});
  return overview.health().text + section("Workers", workerRows(overview)) +
         section("Stages", stageRows(overview)) + section("Builds", builds) +
         section("Set in place of the config", settings) + section("Lately", history);
}

}  // namespace seda::sandstorm::runner
