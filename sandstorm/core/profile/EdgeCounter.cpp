#include <sandstorm/core/profile/EdgeCounter.h>

#include <fstream>

namespace seda::sandstorm::core {
namespace {

/// A Graphviz string in which no character of `text` has a meaning.
std::string dotString(const std::string& text) {
  std::string result = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') result += '\\';
    result += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
  }
  return result + '"';
}

}  // namespace

EdgeCounter::EdgeCounter(const api::SandstormConfigIF& config)
    : enabled_(config.getBoolean("global.profile.graph")),
      fileName_(config.getString("global.profile.graphfilename", "")) {}

void EdgeCounter::record(const std::string& from, const std::string& to, std::size_t events) {
  const std::lock_guard lock(mutex_);
  counts_[from][to] += events;
}

std::vector<api::StageGraphEdge> EdgeCounter::getEdges() const {
  std::vector<api::StageGraphEdge> edges;
  const std::lock_guard lock(mutex_);
  for (const auto& [from, targets] : counts_) {
    for (const auto& [to, count] : targets) edges.push_back({from, to, count});
  }
  return edges;
}

void EdgeCounter::dumpGraph() {
  if (!enabled_) return;
  std::string text = "digraph sandstorm {\n  rankdir=TB;\n";
  for (const api::StageGraphEdge& edge : getEdges()) {
    text += "  " + dotString(edge.fromStage) + " -> " + dotString(edge.toStage) + " [label=\"" +
            std::to_string(edge.enqueues) + "\"];\n";
  }
  if (!(std::ofstream(fileName_, std::ios::app) << text + "}\n" << std::flush)) {
    throw std::system_error(errno, std::generic_category(), "cannot write the graph file " + fileName_);
  }
}

}  // namespace seda::sandstorm::core
