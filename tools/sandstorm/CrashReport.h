#pragma once

#include <string>

namespace seda::sandstorm::runner {

/// From now on a fatal signal prints what was running and a backtrace, and then takes its usual course.
/// `who` is "" or a word for this process, such as "worker 2".
void reportCrashes(const std::string& who);

}  // namespace seda::sandstorm::runner
