#pragma once

#include <sandstorm/core/spi/Host.h>

namespace seda::sandstorm::core {

/// What findHost() gives the calling thread outside any stage, in place of the oldest runtime.
void setThreadsDefaultHost(std::weak_ptr<Host> host);

}  // namespace seda::sandstorm::core
