#pragma once

#include <sandstorm/lib/admin/Overview.h>

namespace seda::sandstorm::lib::admin {

/// In Prometheus's text format.
std::string renderMetrics(const Overview& overview);

}  // namespace seda::sandstorm::lib::admin
