#include "Page.h"

#include <charconv>
#include <sstream>

#include "MediaTypes.h"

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
  if (!range.starts_with(unit) || dash == std::string_view::npos) return all;
  const std::string_view from = range.substr(unit.size(), dash - unit.size());
  const std::string_view to = range.substr(dash + 1);
  const std::optional<std::int64_t> first = from.empty() ? 0 : parseOffset(from);
  const std::optional<std::int64_t> last = to.empty() && !from.empty() ? INT64_MAX : parseOffset(to);
  if (!first || !last || *last < *first) return all;
  const std::int64_t start = from.empty() ? size - std::min(*last, size) : *first;
  if (start >= size) return {.status = 416};
  return {206, start, (from.empty() ? size - 1 : std::min(*last, size - 1)) - start + 1};
}

bool listsTag(const std::string& list, const std::string& etag) {
  return list == "*" || list.find(etag) != std::string::npos;
}

std::optional<std::time_t> dateHeader(const http::httpRequest& request, std::string_view name) {
  const std::optional<std::string> text = request.getHeader(name);
  return text ? http::parseDate(*text) : std::nullopt;
}

}  // namespace

Page::Page(const Version& of, std::string_view name, http::httpResponse::BufferPtr contents,
           std::shared_ptr<aDisk::AFile> file)
    : version(of),
      mediaType(mediaTypeOf(name)),
      lastModified(std::min<std::time_t>(std::time(nullptr),
                                         std::chrono::floor<std::chrono::seconds>(of.modified).count())),
      bytes(std::move(contents)),
      stream(std::move(file)) {
  std::ostringstream tag;
  tag.imbue(std::locale::classic());
  tag << '"' << std::hex << of.modified.count() << '-' << of.size << '"';
  etag = tag.str();
  if (bytes) whole = makeResponse({.length = of.size}, bytes);
}

http::ResponsePtr Page::makeResponse(const Selection& selection,
                                     http::httpResponse::BufferPtr payload) const {
  auto response = api::makeEvent<http::httpResponse>(
      selection.status, selection.status == 304 ? "" : mediaType, std::move(payload), selection.length);
  if (selection.status == 206) {
    response->addHeader("Content-Range", "bytes " + std::to_string(selection.start) + "-" +
                                             std::to_string(selection.start + selection.length - 1) + "/" +
                                             std::to_string(version.size));
  }
  response->addHeader("Last-Modified", http::formatDate(lastModified));
  response->addHeader("ETag", etag);
  response->addHeader("Accept-Ranges", "bytes");
  return response;
}

Selection select(const http::httpRequest& request, const Page& page) {
  if (const auto required = request.getHeader("If-Match")) {
    if (!listsTag(*required, page.etag)) return {.status = 412};
  } else if (const auto limit = dateHeader(request, "If-Unmodified-Since");
             limit && page.lastModified > *limit) {
    return {.status = 412};
  }
  if (const auto known = request.getHeader("If-None-Match")) {
    if (listsTag(*known, page.etag)) return {.status = 304};
  } else if (const auto since = dateHeader(request, "If-Modified-Since");
             since && page.lastModified <= *since) {
    return {.status = 304};
  }
  if (const auto range = request.getHeader("Range");
      range && request.getRequest() == http::httpRequest::REQUEST_GET) {
    const auto condition = request.getHeader("If-Range");
    if (!condition || *condition == page.etag || http::parseDate(*condition) == page.lastModified)
      return selectRange(*range, page.version.size);
  }
  return {.length = page.version.size};
}

}  // namespace haboob
