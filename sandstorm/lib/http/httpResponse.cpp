#include <sandstorm/api/EventPool.h>
#include <sandstorm/lib/aDisk/AFileRegion.h>
#include <sandstorm/lib/http/detail/Headers.h>
#include <sandstorm/lib/http/httpResponse.h>
#include <sandstorm/lib/http/httpText.h>

#include <algorithm>
#include <atomic>
#include <boost/beast/core/string.hpp>
#include <boost/beast/http/rfc7230.hpp>
#include <boost/beast/http/status.hpp>
#include <mutex>
#include <set>

namespace seda::sandstorm::lib::http {
namespace {

using boost::beast::iequals;
using detail::checkHeader;

void checkLength(std::optional<std::int64_t> contentLength, std::int64_t payload) {
  if (contentLength && *contentLength != httpResponse::UNKNOWN_LENGTH && *contentLength < payload)
    throw std::invalid_argument("the content length is less than the payload");
}

/// The last line may lack its CRLF.
template <class Visit>
void forEachHeader(std::string_view lines, Visit visit) {
  while (!lines.empty()) {
    const std::string_view line = lines.substr(0, lines.find(CRLF));
    lines.remove_prefix(std::min(lines.size(), line.size() + 2));
    const std::size_t colon = line.find(':');
    if (colon == std::string_view::npos) throw std::invalid_argument("a header line needs a colon");
    visit(line.substr(0, colon), line.substr(colon + 1), line);
  }
}

void appendChecked(std::string& to, std::string_view lines) {
  forEachHeader(lines, [&](std::string_view name, std::string_view value, std::string_view line) {
    checkHeader(name, value);
    to.append(line).append(CRLF);
  });
}

const std::string* keepForEver(std::string lines) {
  static std::mutex mutex;
  static auto* const kept = new std::set<std::string>;
  const std::lock_guard lock(mutex);
  return &*kept->insert(std::move(lines)).first;
}

std::atomic<const std::string*>& defaultHeader() {
  static std::atomic<const std::string*> lines{keepForEver("Server: Sandstorm\r\n")};
  return lines;
}

const std::string& dateLine() {
  thread_local std::time_t formatted = 0;
  thread_local std::string line;
  if (const std::time_t now = std::time(nullptr); now != formatted) {
    formatted = now;
    line = "Date: " + formatDate(now) + CRLF;
  }
  return line;
}

}  // namespace

httpResponse::httpResponse(int code, std::string_view contentType, BufferPtr payload,
                           std::optional<std::int64_t> contentLength)
    : code_(code), payload_(std::move(payload)), contentLength_(contentLength) {
  if (code < 100 || code > 999)
    throw std::invalid_argument("the status " + std::to_string(code) + " is not from 100 to 999");
  const auto status = boost::beast::http::int_to_status(static_cast<unsigned>(code));
  statusLine_ = "HTTP/1.1 " + std::to_string(code) + " ";
  statusLine_.append(status != boost::beast::http::status::unknown ? obsolete_reason(status) : "")
      .append(CRLF);
  checkLength(contentLength, static_cast<std::int64_t>(payload_ ? payload_->size : 0));
  if (!contentType.empty()) addHeader("Content-Type", contentType);
}

httpResponse::httpResponse(int code, std::string_view contentType, std::string_view text)
    : httpResponse(code, contentType, api::makeEvent<core::BufferElement>(text)) {}

void httpResponse::addHeader(std::string_view name, std::string_view value) {
  checkHeader(name, value);
  if (iequals(name, "Connection")) {
    closes_ = boost::beast::http::token_list(value).exists("close");
    return;
  }
  hasDate_ |= iequals(name, "Date");
  lines_.append(name).append(": ").append(value).append(CRLF);
}

void httpResponse::setHeader(std::string_view name, std::string_view value) {
  checkHeader(name, value);
  std::string others;
  forEachHeader(lines_, [&](std::string_view present, std::string_view /*value*/, std::string_view line) {
    if (!iequals(present, name)) others.append(line).append(CRLF);
  });
  lines_ = std::move(others);
  addHeader(name, value);
}

void httpResponse::setPayload(BufferPtr payload) {
  payload_ = std::move(payload);
  region_ = nullptr;
  contentLength_.reset();
}

void httpResponse::setRegion(std::shared_ptr<aDisk::AFileRegion> region,
                             std::optional<std::int64_t> contentLength) {
  const std::int64_t size = region ? region->getSize() : 0;
  checkLength(contentLength, size);
  payload_ = nullptr;
  region_ = std::move(region);
  contentLength_ = contentLength.value_or(size);
}

std::int64_t httpResponse::getContentLength() const {
  return contentLength_.value_or(payload_ ? static_cast<std::int64_t>(payload_->size) : 0);
}

std::string httpResponse::renderHead() const {
  const std::string& common = getDefaultHeader();

  std::string head;
  head.reserve(160 + common.size() + lines_.size());
  head.append(statusLine_).append(common);
  if (!hasDate_) head.append(dateLine());
  head.append(lines_);
  appendChecked(head, getEntityHeader());
  if (mayHaveBody() && getContentLength() != UNKNOWN_LENGTH)
    head.append("Content-Length: ").append(std::to_string(getContentLength())).append(CRLF);
  return head;
}

httpResponse::BufferPtr httpResponse::getHeader() const {
  return api::makeEvent<core::BufferElement>(renderHead() + CRLF);
}

std::vector<httpResponse::BufferPtr> httpResponse::getBuffers(bool sendHeader) const {
  if (region_) throw std::logic_error("a response that is part of a file has no buffers");
  std::vector<BufferPtr> buffers;
  if (sendHeader) buffers.push_back(getHeader());
  if (payload_) buffers.push_back(payload_);
  return buffers;
}

void httpResponse::setDefaultHeader(std::string_view lines) {
  std::string checked;
  appendChecked(checked, lines);
  defaultHeader() = keepForEver(std::move(checked));
}

const std::string& httpResponse::getDefaultHeader() { return *defaultHeader(); }

std::string httpResponse::toString() const {
  return "httpResponse [" + std::to_string(code_) + ", content length " + std::to_string(getContentLength()) +
         "]";
}

}  // namespace seda::sandstorm::lib::http
