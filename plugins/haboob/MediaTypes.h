#pragma once

#include <string_view>

namespace haboob {

/// By the name's extension, in any letter case. As in the Java server, an unknown one is text/plain.
std::string_view mediaTypeOf(std::string_view fileName);

}  // namespace haboob
