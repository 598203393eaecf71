#pragma once

#include <sandstorm/core/stage/StageHost.h>

namespace seda::sandstorm::core {

/// The runtime that a library call belongs to: `manager` if that is one, else the calling stage's, else the
/// oldest in the process. If there is none, it is one with default settings that lasts until the exit.
StageHost& findHost(api::ManagerIF* manager = nullptr);

}  // namespace seda::sandstorm::core
