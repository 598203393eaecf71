#pragma once

#include <sandstorm/core/spi/Report.h>

namespace seda::sandstorm::lib::admin {

/// The stages of one process that cannot keep up, are not paused, and send to no stage that is either, which
/// might be what holds them back. Of a cycle of such stages it gives the one with the longest queue.
std::vector<std::string> bottlenecksOf(const core::Report& report);

}  // namespace seda::sandstorm::lib::admin
