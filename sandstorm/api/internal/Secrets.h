// What the configs of this process have read with <!secret>. Any thread may call these.
#pragma once

#include <string>
#include <string_view>

namespace seda::sandstorm::api::secrets {

inline constexpr std::string_view kMask = "***";

/// For the life of the process.
void add(const std::string& secret);

/// `text` with a mask for each secret in it. One of under 8 bytes counts only where it is a word of its own.
std::string hide(std::string text);

}  // namespace seda::sandstorm::api::secrets
