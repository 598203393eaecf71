#include <sandstorm/lib/admin/Overview.h>
#include <sandstorm/lib/admin/Warnings.h>

#include <set>

namespace seda::sandstorm::lib::admin {
namespace {

/// Names are the application's, and must not start a line of their own.
std::string lineOf(const core::Report& report, std::string text) {
  std::replace_if(text.begin(), text.end(), [](unsigned char c) { return c < ' '; }, ' ');
  return (report.worker > 0 ? "worker " + std::to_string(report.worker) + ": " : "") + text + "\n";
}

}  // namespace

std::vector<core::MetricReport> addUp(const std::vector<core::MetricReport>& metrics) {
  std::map<std::string, std::map<decltype(core::MetricReport::labels), core::MetricReport>> families;
  for (const core::MetricReport& metric : metrics) {
    auto& family = families[metric.name];
    const bool isWhole = metric.buckets.size() == (metric.bounds.empty() ? 0 : metric.bounds.size() + 1);
    if (!isWhole || (!family.empty() && !family.begin()->second.addsUpWith(metric))) continue;
    const auto [entry, isNew] = family.try_emplace(metric.labels, metric);
    if (isNew) continue;
    core::MetricReport& sum = entry->second;
    sum.value += metric.value;
    std::ranges::transform(sum.buckets, metric.buckets, sum.buckets.begin(), std::plus());
  }
  std::vector<core::MetricReport> sums;
  for (auto& [name, family] : families) {
    for (auto& [labels, sum] : family) sums.push_back(std::move(sum));
  }
  return sums;
}

std::vector<core::MetricReport> Overview::metrics() const {
  std::vector<core::MetricReport> all;
  for (const core::Report& report : workers)
    all.insert(all.end(), report.metrics.begin(), report.metrics.end());
  all.insert(all.end(), earlierCounts.begin(), earlierCounts.end());
  return addUp(all);
}

std::vector<api::StageGraphEdge> Overview::edges() const {
  std::map<std::pair<std::string, std::string>, std::uint64_t> counts;
  for (const core::Report& report : workers) {
    for (const core::StageReport& stage : report.stages) {
      for (const auto& [sender, events] : stage.senders) counts[{sender, stage.name}] += events;
    }
  }
  std::vector<api::StageGraphEdge> all;
  all.reserve(counts.size());
  for (const auto& [ends, events] : counts) all.push_back({ends.first, ends.second, events});
  return all;
}

std::vector<std::string> Overview::stagesWithoutEdges() const {
  std::set<std::string> names;
  for (const core::Report& report : workers) {
    for (const core::StageReport& stage : report.stages) names.insert(stage.name);
  }
  for (const api::StageGraphEdge& edge : edges()) {
    names.erase(edge.fromStage);
    names.erase(edge.toStage);
  }
  return {names.begin(), names.end()};
}

Overview::Health Overview::health() const {
  bool serving = false;
  std::string details;
  for (const Warning& warning : warningsOf(*this, core::RealClock::now())) details += warning.text + "\n";
  for (const core::Report& report : workers) {
    serving |= report.phase == "running";
    if (report.phase != phase) details += lineOf(report, report.phase);

    for (const core::StageReport& stage : report.stages) {
      if (stage.stuckSeconds > 0) details += lineOf(report, "stage " + stage.name + " is stuck");
    }
  }
  if (phase != "running") return {false, phase + "\n" + details};
  // The kernel goes on giving them their share of the connections.
  if (const auto silent = std::ranges::count(slots, WorkerSlot::State::Silent, &WorkerSlot::state))
    return {false, "workers that do not answer: " + std::to_string(silent) + "\n" + details};
  return {serving, (serving ? "ok\n" : "not serving\n") + details};
}

}  // namespace seda::sandstorm::lib::admin
