#include <sandstorm/api/EventPool.h>
#include <sandstorm/lib/http/httpResponses.h>
#include <sandstorm/lib/http/httpText.h>

#include <boost/beast/http/status.hpp>
#include <boost/beast/http/verb.hpp>

namespace seda::sandstorm::lib::http {
namespace {

/// So that a refusal stays cheap however long the URL.
constexpr std::size_t kLongestEcho = 256;

std::string statusPage(int code, std::string_view explanation) {
  const auto status = boost::beast::http::int_to_status(static_cast<unsigned>(code));
  const std::string title = std::to_string(code).append(" ").append(obsolete_reason(status));
  std::string page;
  page.reserve(64 + 2 * title.size() + explanation.size());
  page.append("<!doctype html>\n<title>").append(title).append("</title>\n<h1>").append(title);
  page.append("</h1>\n<p>").append(escapeHtml(explanation)).append("</p>\n");
  return page;
}

}  // namespace

httpOKResponse::httpOKResponse(std::string_view contentType, std::size_t payloadSize, api::SinkPtr compQ)
    : httpOKResponse(contentType, api::makeEvent<core::BufferElement>(payloadSize, std::move(compQ))) {}

httpStatusResponse::httpStatusResponse(int code, std::string_view explanation)
    : httpResponse(code, "text/html; charset=utf-8", statusPage(code, explanation)) {
  if (code == RESPONSE_SERVICE_UNAVAILABLE) addHeader("Retry-After", "1");
}

httpStatusResponse::httpStatusResponse(int code, RequestRef request, std::string_view reason)
    : httpStatusResponse(code, request->getURL().substr(0, kLongestEcho) + ": " + std::string(reason)) {}

httpWrongMethodResponse::httpWrongMethodResponse(RequestRef request, std::string_view allowed)
    : httpStatusResponse(
          boost::beast::http::string_to_verb(request->getMethod()) != boost::beast::http::verb::unknown ? 405
                                                                                                        : 501,
          request, "The methods here are " + std::string(allowed) + ".") {
  addHeader("Allow", allowed);
}

httpRedirectResponse::httpRedirectResponse(RequestRef request, std::string_view newURL)
    : httpStatusResponse(RESPONSE_REDIRECT, request, "This is now at " + std::string(newURL)) {
  addHeader("Location", newURL);
}

}  // namespace seda::sandstorm::lib::http
