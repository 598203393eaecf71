#pragma once

#include <sandstorm/lib/admin/Overview.h>

#include <optional>

namespace seda::sandstorm::lib::admin {

/// For the way from a worker to its supervisor. What comes out is fit to show: its text is UTF-8, and its
/// numbers are finite.
std::string encodeReport(core::Report report);
std::optional<core::Report> decodeReport(const std::string& text);

/// What the live page reads.
std::string renderState(const Overview& overview);

}  // namespace seda::sandstorm::lib::admin
