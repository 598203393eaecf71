#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace seda::sandstorm::lib::http::detail {

/// The parts of a request line's target, as they were sent. They refer to its text.
struct Target {
  /// Nullopt unless it is a path, an http or https URL, or the `*` of an OPTIONS.
  static std::optional<Target> parse(std::string_view method, std::string_view text);

  std::string_view host;  ///< With its port. Empty unless the target is a whole URL.
  std::string_view path;
  std::string_view query;
};

/// Whether `text` is a host, with a port or without.
bool isHost(std::string_view text);

}  // namespace seda::sandstorm::lib::http::detail
