#include <sandstorm/core/spi/Requests.h>
#include <sandstorm/lib/http/detail/Headers.h>
#include <sandstorm/lib/http/detail/Session.h>

#include <boost/url/pct_string_view.hpp>
#include <set>

namespace seda::sandstorm::lib::http {
namespace {

/// Browsers send a '%' that is typed into a query as it is, so text with a bad escape stays as it is.
std::string decodeQueryPart(std::string_view text) {
  const auto escaped = boost::urls::make_pct_string_view(text);
  boost::urls::encoding_opts options;
  options.space_as_plus = true;
  return escaped ? escaped->decode(options) : std::string(text);
}

bool mayHaveContext(const httpRequest& request) {
  return (hintsOf(request).carries & api::detail::EventHints::kRequest) != 0;
}

}  // namespace

httpRequest::~httpRequest() {
  if (!connection_ || answered_) return;
  connection_->session().answerInStead(number_, core::isExpiring() || context_.isExpired()
                                                    ? httpResponse::RESPONSE_GATEWAY_TIMEOUT
                                                    : httpResponse::RESPONSE_INTERNAL_SERVER_ERROR);
}

api::RequestContext httpRequest::getContext() const {
  if (!mayHaveContext(*this)) return {};
  const std::lock_guard lock(contextMutex_);
  return context_;
}

void httpRequest::setContext(api::RequestContext context) {
  if (keepContext(std::move(context)) && connection_) connection_->session().followDeadline(*this);
}

bool httpRequest::keepContext(api::RequestContext context) {
  const std::lock_guard lock(contextMutex_);
  hintsOf(*this).carries |= api::detail::EventHints::kRequest;
  if (unwanted_) context.cancel();
  if (answered_ || unwanted_) return false;
  std::swap(context, context_);
  return context_.getDeadline() != context.getDeadline();
}

api::RequestContext httpRequest::markAnswered() const {
  answered_ = true;
  if (!mayHaveContext(*this)) return {};
  const std::lock_guard lock(contextMutex_);
  return std::exchange(context_, {});
}

/// Whoever has put it aside, and sends it on later, then sends something that has expired.
api::RequestContext httpRequest::markUnwanted() const {
  const std::lock_guard lock(contextMutex_);
  unwanted_ = true;
  if (!context_.getDeadline()) return std::exchange(context_, {});
  return std::exchange(context_, api::RequestContext({.timeLeft = api::RequestContext::Span()}));
}

std::optional<std::string> httpRequest::getHeader(std::string_view name) const {
  return detail::joinHeaders(headers_, name, [this](Part part) { return view(part); });
}

std::vector<std::pair<std::string_view, std::string_view>> httpRequest::getHeaders() const {
  std::vector<std::pair<std::string_view, std::string_view>> headers;
  headers.reserve(headers_.size());
  for (const auto& [key, value] : headers_) headers.emplace_back(view(key), view(value));
  return headers;
}

std::vector<std::pair<std::string, std::string>> httpRequest::decodeQuery() const {
  std::vector<std::pair<std::string, std::string>> pairs;
  for (std::string_view rest = getQueryString(); !rest.empty();) {
    const std::string_view item = rest.substr(0, rest.find_first_of("&;"));
    rest.remove_prefix(std::min(rest.size(), item.size() + 1));
    if (item.empty()) continue;
    const std::size_t equals = item.find('=');
    pairs.emplace_back(
        decodeQueryPart(item.substr(0, equals)),
        equals == std::string_view::npos ? QUERY_KEY_SET : decodeQueryPart(item.substr(equals + 1)));
  }
  return pairs;
}

std::optional<std::string> httpRequest::getQuery(std::string_view key) const {
  std::vector<std::string> values = getQuerySet(key);
  return values.empty() ? std::nullopt : std::optional(std::move(values.front()));
}

std::vector<std::string> httpRequest::getQuerySet(std::string_view key) const {
  std::vector<std::string> values;
  for (auto& [name, value] : decodeQuery()) {
    if (name == key) values.push_back(std::move(value));
  }
  return values;
}

std::vector<std::string> httpRequest::getQueryKeys() const {
  std::vector<std::string> keys;
  std::set<std::string> seen;
  for (auto& pair : decodeQuery()) {
    if (seen.insert(pair.first).second) keys.push_back(std::move(pair.first));
  }
  return keys;
}

std::string httpRequest::toString() const {
  return "httpRequest[" + std::string(getMethod()) + " " + url_ +
         (version_ == HTTPVER_11 ? " HTTP/1.1]" : " HTTP/1.0]");
}

RequestRef::RequestRef(const httpRequest* request) : request_(request) {
  if (request == nullptr) throw std::invalid_argument("the request is null");
}

}  // namespace seda::sandstorm::lib::http
