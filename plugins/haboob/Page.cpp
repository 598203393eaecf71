#include "Page.h"

#include <array>
#include <charconv>

#include "MediaTypes.h"

namespace haboob {
namespace {

std::string hex(std::uint64_t number) {
  std::array<char, 16> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), number, 16).ptr};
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
  // Whoever replaces a file can keep its size and time, but neither its inode with its change time, nor the
  // hash of other bytes.
  etag = '"' + hex(of.modified.count()) + '-' + hex(of.size) + '-' +
         (bytes ? hex(std::hash<std::string_view>()(bytes->asText()))
                : hex(of.inode) + '-' + hex(of.changed.count())) +
         '"';
  if (bytes) whole = makeResponse({.length = of.size}, bytes);
}

std::shared_ptr<http::httpResponse> Page::makeResponse(const Selection& selection,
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

}  // namespace haboob
