#include <sandstorm/core/spi/Report.h>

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

std::string toGraphviz(const std::vector<api::StageGraphEdge>& edges,
                       const std::vector<std::string>& loners) {
  std::string text = "digraph sandstorm {\n  rankdir=TB;\n";
  for (const std::string& stage : loners) text += "  " + dotString(stage) + ";\n";
  for (const api::StageGraphEdge& edge : edges) {
    text += "  " + dotString(edge.fromStage) + " -> " + dotString(edge.toStage) + " [label=\"" +
            std::to_string(edge.enqueues) + "\"];\n";
  }
  return text + "}\n";
}

}  // namespace seda::sandstorm::core
