#pragma once

#include <sandstorm/core/spi/Report.h>

namespace seda::sandstorm::core {

/// Adds this process's use of CPU, memory, descriptors and threads, under Prometheus's usual names.
void addProcessFigures(std::vector<Figure>& figures);

}  // namespace seda::sandstorm::core
