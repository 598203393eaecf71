#include "Selection.h"

#include <strings.h>

#include <charconv>

namespace haboob {
namespace {

/// Null unless all of `text` is digits. A number too large to hold is beyond any file.
std::optional<std::int64_t> parseOffset(std::string_view text) {
  if (text.empty() || text.find_first_not_of("0123456789") != std::string_view::npos) return std::nullopt;
  std::int64_t value = INT64_MAX;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

/// A range that is malformed, or is one of several, gets the whole file, as HTTP allows.
Selection selectRange(std::string_view range, std::int64_t size) {
  const Selection all{.length = size};
  const std::string_view unit = "bytes=";
  const std::size_t dash = range.find('-');
  if (dash == std::string_view::npos || dash < unit.size() ||
      // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the dash lies beyond the unit
      strncasecmp(range.data(), unit.data(), unit.size()) != 0)
    return all;
  const std::string_view from = range.substr(unit.size(), dash - unit.size());
  const std::string_view to = range.substr(dash + 1);
  const std::optional<std::int64_t> first = from.empty() ? 0 : parseOffset(from);
  const std::optional<std::int64_t> last = to.empty() && !from.empty() ? INT64_MAX : parseOffset(to);
  if (!first || !last || *last < *first) return all;
  if (size == 0 && from.empty() && *last > 0) return all;  // it can be satisfied, but has no Content-Range
  const std::int64_t start = from.empty() ? size - std::min(*last, size) : *first;
  if (start >= size) return {.status = 416};
  return {206, start, (from.empty() ? size - 1 : std::min(*last, size - 1)) - start + 1};
}

enum class Comparison { Strong, Weak };

bool listsTag(std::string_view list, const std::string& etag, Comparison comparison) {
  if (list == "*") return true;
  while (true) {
    list.remove_prefix(std::min(list.find_first_not_of(", \t"), list.size()));
    const bool weak = list.starts_with("W/");
    list.remove_prefix(weak ? 2 : 0);
    const std::size_t end = list.find('"', 1);
    if (!list.starts_with('"') || end == std::string_view::npos) return false;
    if (list.substr(0, end + 1) == etag && (!weak || comparison == Comparison::Weak)) return true;
    list.remove_prefix(end + 1);
  }
}

std::optional<std::time_t> dateHeader(const http::httpRequest& request, std::string_view name) {
  const std::optional<std::string> text = request.getHeader(name);
  return text ? http::parseDate(*text) : std::nullopt;
}

}  // namespace

Selection select(const http::httpRequest& request, std::int64_t size, const std::string& etag,
                 std::time_t lastModified) {
  if (const auto required = request.getHeader("If-Match")) {
    if (!listsTag(*required, etag, Comparison::Strong)) return {.status = 412};
  } else if (const auto limit = dateHeader(request, "If-Unmodified-Since"); limit && lastModified > *limit) {
    return {.status = 412};
  }
  if (const auto known = request.getHeader("If-None-Match")) {
    if (listsTag(*known, etag, Comparison::Weak)) return {.status = 304};
  } else if (const auto since = dateHeader(request, "If-Modified-Since"); since && lastModified <= *since) {
    return {.status = 304};
  }
  if (const auto range = request.getHeader("Range");
      range && request.getRequest() == http::httpRequest::REQUEST_GET) {
    const auto condition = request.getHeader("If-Range");
    if (!condition || *condition == etag || http::parseDate(*condition) == lastModified)
      return selectRange(*range, size);
  }
  return {.length = size};
}

}  // namespace haboob
