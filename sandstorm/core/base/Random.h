#pragma once

#include <cstdint>

namespace seda::sandstorm::core {

/// Evenly spread, and never 0. Unlike chance(), it does not repeat itself under a test harness.
std::uint64_t randomId();

}  // namespace seda::sandstorm::core
