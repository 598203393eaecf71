#include <sandstorm/lib/admin/Bottlenecks.h>

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/strong_components.hpp>
#include <set>

namespace seda::sandstorm::lib::admin {
namespace {

constexpr double kSaturated = 0.5;
constexpr double kPaused = 0.25;

bool isPaused(const core::StageReport& stage) { return stage.paused || stage.pausedShare > kPaused; }

/// Which of `stages` send to which, by their places.
boost::adjacency_list<> graphOf(const std::vector<const core::StageReport*>& stages) {
  std::map<std::string_view, std::size_t> places;
  for (std::size_t i = 0; i < stages.size(); ++i) places.emplace(stages[i]->name, i);
  boost::adjacency_list<> graph(stages.size());
  for (std::size_t i = 0; i < stages.size(); ++i) {
    for (const auto& [sender, events] : stages[i]->senders) {
      if (const auto from = places.find(sender); from != places.end()) add_edge(from->second, i, graph);
    }
  }
  return graph;
}

}  // namespace

std::vector<std::string> bottlenecksOf(const core::Report& report) {
  std::vector<const core::StageReport*> behind;
  for (const core::StageReport& stage : report.stages) {
    if (isPaused(stage) || stage.saturation > kSaturated) behind.push_back(&stage);
  }
  if (behind.empty()) return {};
  std::ranges::stable_sort(behind, std::greater(), &core::StageReport::queueLength);

  // The stages of a cycle make one component, and any other stage is one by itself.
  const boost::adjacency_list<> graph = graphOf(behind);
  std::vector<std::size_t> components(behind.size());
  boost::strong_components(graph, components.data());
  std::set<std::size_t> explained;
  for (const auto& edge : boost::make_iterator_range(edges(graph))) {
    const std::size_t from = components[source(edge, graph)];
    if (from != components[target(edge, graph)]) explained.insert(from);
  }

  std::set<std::string> found;
  for (std::size_t i = 0; i < behind.size(); ++i) {
    if (!isPaused(*behind[i]) && explained.insert(components[i]).second) found.insert(behind[i]->name);
  }
  // Every path ends in a stage that waits for a socket or a file, but one before it may be too slow as well.
  const auto fullest = std::ranges::find_if(behind, [](const auto* stage) { return !isPaused(*stage); });
  if (found.empty() && fullest != behind.end()) found.insert((*fullest)->name);
  return {found.begin(), found.end()};
}

}  // namespace seda::sandstorm::lib::admin
