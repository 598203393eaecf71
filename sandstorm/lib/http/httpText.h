// Text, as HTTP and HTML want it.
#pragma once

#include <ctime>
#include <optional>
#include <string>
#include <string_view>

namespace seda::sandstorm::lib::http {

inline constexpr const char* CRLF = "\r\n";
inline constexpr const char* HTTP_VERSION = "HTTP/1.1";

/// Safe in an element's text and in a quoted attribute.
std::string escapeHtml(std::string_view text);

/// With % escapes for whatever may not stand in a URL's path.
std::string encodePath(std::string_view path);

/// The same for one segment of a path, or a key or a value of a query: all but letters, digits and "-._~".
std::string encodeComponent(std::string_view text);

/// Such as "Sun, 06 Nov 1994 08:49:37 GMT", in any locale.
std::string formatDate(std::time_t time);

/// It also knows HTTP's two older forms.
std::optional<std::time_t> parseDate(std::string_view text);

}  // namespace seda::sandstorm::lib::http
