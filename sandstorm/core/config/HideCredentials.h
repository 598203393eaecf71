#pragma once

#include <string>
#include <string_view>

namespace seda::sandstorm::core {

/// A setting's value with a mask for what looks like a credential: all of it if `name` is such as
/// `dbPassword`, else a URL's password or token, and parts such as `token=...`.
std::string hideCredentials(std::string_view name, std::string_view value);

}  // namespace seda::sandstorm::core
