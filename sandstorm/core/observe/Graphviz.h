#pragma once

#include <sandstorm/api/ProfilerIF.h>

namespace seda::sandstorm::core {

/// The graph as Java Sandstorm writes it. `loners` are stages to be drawn though they have no edge.
std::string toGraphviz(const std::vector<api::StageGraphEdge>& edges,
                       const std::vector<std::string>& loners = {});

}  // namespace seda::sandstorm::core
