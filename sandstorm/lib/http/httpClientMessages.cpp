#include <sandstorm/api/internal/ConfigValues.h>
#include <sandstorm/lib/http/detail/Headers.h>
#include <sandstorm/lib/http/httpClientMessages.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/url/parse.hpp>

namespace seda::sandstorm::lib::http {
namespace {

/// The messages leave the URL out, since it may hold a secret.
std::string originOf(const std::string& text) {
  const auto url = boost::urls::parse_uri(text);
  if (!url)
    throw std::invalid_argument(
        "a URL must begin with http:// or https://, and have escapes for blanks and the like");
  const bool isSecure = url->scheme_id() == boost::urls::scheme::https;
  if ((!isSecure && url->scheme_id() != boost::urls::scheme::http) || url->encoded_host().empty())
    throw std::invalid_argument("a URL must begin with http:// or https://, and a host");
  // Boost.URL 1.81's port_number() wraps round.
  const int port =
      url->port().empty() ? (isSecure ? 443 : 80) : api::values::parseInt(url->port()).value_or(0);
  if (port < 1 || port > UINT16_MAX) throw std::invalid_argument("a URL's port must be from 1 to 65535");
  std::string origin = isSecure ? "https://" : "http://";
  origin.append(url->encoded_host().data(), url->encoded_host().size())
      .append(":")
      .append(std::to_string(port));
  boost::to_lower(origin, std::locale::classic());
  return origin;
}

core::AwaitException::Cause causeOf(httpClientError error) {
  using enum core::AwaitException::Cause;
  return error == httpClientError::TimedOut ? TimedOut : error == httpClientError::Expired ? Expired : Failed;
}

}  // namespace

httpClientRequest::httpClientRequest(std::string method, std::string url, std::string_view contentType,
                                     std::string body)
    : method_(std::move(method)), url_(std::move(url)), origin_(originOf(url_)), body_(std::move(body)) {
  if (!detail::isToken(method_)) throw std::invalid_argument("a method must be one word, such as GET");
  if (method_ == "HEAD" && !body_.empty()) throw std::invalid_argument("a HEAD request cannot have a body");
  if (!contentType.empty()) addHeader("Content-Type", contentType);
}

void httpClientRequest::addHeader(std::string_view name, std::string_view value) {
  detail::checkHeader(name, value);
  headers_.emplace_back(name, value);
}

bool httpClientRequest::isIdempotent() const {
  constexpr std::array<std::string_view, 6> kMethods{"GET", "HEAD", "PUT", "DELETE", "OPTIONS", "TRACE"};
  if (idempotent_) return *idempotent_;
  return std::ranges::find(kMethods, method_) != kMethods.end() || getHeader("Idempotency-Key");
}

std::optional<std::string> httpClientRequest::getHeader(std::string_view name) const {
  return detail::joinHeaders(headers_, name);
}

std::string httpClientRequest::toString() const {
  return method_ + " " + origin_ + std::string(boost::urls::parse_uri(url_)->encoded_path());
}

httpClientResponse::httpClientResponse(httpClientRequestPtr request, int code, httpHeaders headers,
                                       std::string body)
    : request_(std::move(request)), code_(code), headers_(std::move(headers)), body_(std::move(body)) {
  setHeldBytes(body_.size() + (request_ ? request_->getBody().size() : 0));
}

std::optional<std::string> httpClientResponse::getHeader(std::string_view name) const {
  return detail::joinHeaders(headers_, name);
}

std::string httpClientResponse::toString() const {
  return "httpClientResponse [" + std::to_string(code_) + (request_ ? " to " + request_->toString() : "") +
         "]";
}

httpClientException::httpClientException(httpClientError error, bool mayHaveArrived,
                                         const std::string& message)
    : AwaitException(causeOf(error), message), error_(error), mayHaveArrived_(mayHaveArrived) {}

}  // namespace seda::sandstorm::lib::http
