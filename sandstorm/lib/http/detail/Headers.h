// What requests and responses share, on either side of a connection.
#pragma once

#include <boost/beast/core/string.hpp>
#include <cstdint>  // Beast 1.81's rfc7230.hpp needs it, and does not include it
#include <functional>
#include <optional>
#include <string>

namespace seda::sandstorm::lib::http::detail {

/// Whether it can be a method, or the name of a header.
bool isToken(std::string_view text);

/// Throws std::invalid_argument for what would break the framing.
void checkHeader(std::string_view name, std::string_view value);

/// The values of the headers of that name, in any letter case. `view` gives the text of a name or a value.
template <class Headers, class View = std::identity>
std::optional<std::string> joinHeaders(const Headers& headers, std::string_view name, View view = {}) {
  std::optional<std::string> joined;
  for (const auto& [key, value] : headers) {
    if (view(key).size() != name.size() || !boost::beast::iequals(view(key), name)) continue;
    if (joined) {
      joined->append(boost::beast::iequals(name, "Cookie") ? "; " : ", ").append(view(value));
    } else {
      joined = view(value);
    }
  }
  return joined;
}

}  // namespace seda::sandstorm::lib::http::detail
