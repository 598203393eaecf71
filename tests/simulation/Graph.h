#pragma once

#include <random>
#include <vector>

namespace test {

/// The stages that each stage may send to.
using Graph = std::vector<std::vector<int>>;

/// A ring, with up to three more edges from each stage.
inline Graph randomGraph(int stages, unsigned seed) {
  std::mt19937 random(seed);
  Graph graph(stages);
  for (int stage = 0; stage < stages; ++stage) {
    graph[stage] = {(stage + 1) % stages};
    for (auto more = random() % 4; more > 0; --more)
      graph[stage].push_back(static_cast<int>(random() % stages));
  }
  return graph;
}

/// Rings of 4 with nothing in common. Each of the first `count` stages is in a different one.
inline Graph separateChains(int count) {
  Graph graph;
  for (int stage = 0; stage < 4 * count; ++stage) graph.push_back({(stage + count) % (4 * count)});
  return graph;
}

}  // namespace test
