#pragma once

#include <sandstorm/lib/admin/Overview.h>

#include "control/Amendments.h"

namespace seda::sandstorm::runner {

/// What `sandstorm ctl SOCKET status` prints.
std::string describeStatus(const lib::admin::Overview& overview, const Amendments& amendments);

}  // namespace seda::sandstorm::runner
