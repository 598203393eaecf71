#pragma once

#include <sandstorm/lib/admin/Overview.h>

namespace seda::sandstorm::lib::admin {

struct Warning {
  std::string text;  ///< It has no count or time, so it stays the same for as long as its cause lasts.
  bool isUrgent;     ///< Whether clients are the worse for it now.
};

/// What is wrong with a running service's workers, and with its last reload. A death is told of for a minute.
std::vector<Warning> warningsOf(const Overview& overview, core::TimePoint now);

}  // namespace seda::sandstorm::lib::admin
