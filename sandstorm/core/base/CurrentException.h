#pragma once

#include <string>

namespace seda::sandstorm::core {

/// The type and message of the exception being handled, whatever it is. Call it in a catch block.
std::string describeCurrentException();

}  // namespace seda::sandstorm::core
