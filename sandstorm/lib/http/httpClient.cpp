#include <sandstorm/api/internal/ConfigValues.h>
#include <sandstorm/core/CompletionQueue.h>
#include <sandstorm/lib/http/detail/client/CallQueue.h>

#include <boost/url/parse.hpp>

namespace seda::sandstorm::lib::http {
namespace {

core::Task<httpClient::ResponsePtr> awaitCall(std::shared_ptr<detail::CallQueue> calls,
                                              httpClientRequestPtr request) {
  core::CompletionQueue completions;
  calls->add(request, completions.getSink(), true);
  core::Task<api::EventPtr> end = completions.next();
  api::EventPtr result;
  try {
    result = co_await end;
  } catch (const core::AwaitException&) {  // the stage is being stopped
    calls->cancel(request.get(), completions.getSink().get());
    throw;
  }
  if (auto* response = api::event_cast<httpClientResponse>(result))
    co_return httpClient::ResponsePtr(std::move(result), response);
  throw httpClientException(api::event_cast<httpClientFailure>(result)->getException());
}

/// libcurl would quote any other in each failure, with its password.
bool isProxyUrl(const std::string& text) {
  constexpr std::array<std::string_view, 4> kSchemes{"http", "https", "socks5", "socks5h"};
  const auto url = boost::urls::parse_absolute_uri(text);
  if (!url || url->encoded_host().empty()) return false;
  const int port = url->has_port() ? api::values::parseInt(url->port()).value_or(0) : 1;
  return port > 0 && port <= UINT16_MAX &&
         std::ranges::find(kSchemes, std::string_view(url->scheme())) != kSchemes.end();
}

}  // namespace

std::shared_ptr<httpClient> httpClient::create(api::ManagerIF& manager) { return create(manager, {}); }

std::shared_ptr<httpClient> httpClient::create(api::ManagerIF& manager, const Options& options) {
  if (options.maxConnectionsPerHost < 1)
    throw std::invalid_argument("maxConnectionsPerHost must be at least 1");
  if (!(options.timeout.count() > 0 && options.attemptTimeout.count() > 0))
    throw std::invalid_argument("an httpClient's timeouts must be more than 0");
  if (options.retries < 0 || !(options.firstRetryDelay.count() >= 0))
    throw std::invalid_argument("an httpClient's retries and their delay cannot be negative");
  if (!options.proxy.empty() && !isProxyUrl(options.proxy))
    throw std::invalid_argument("an httpClient's proxy must be a URL of http, https, socks5 or socks5h");
  return std::make_shared<httpClient>(detail::CallQueue::create(*core::findHost(&manager), options));
}

httpClient::~httpClient() { calls_->closeWhenDone(); }

void httpClient::send(httpClientRequestPtr request, api::SinkPtr compQ) {
  calls_->add(std::move(request), std::move(compQ), false);
}

core::Task<httpClient::ResponsePtr> httpClient::fetch(httpClientRequestPtr request) {
  return awaitCall(calls_, std::move(request));
}

core::Task<httpClient::ResponsePtr> httpClient::get(std::string url) {
  return fetch(std::make_shared<httpClientRequest>("GET", std::move(url)));
}

core::Task<httpClient::ResponsePtr> httpClient::post(std::string url, std::string_view contentType,
                                                     std::string body) {
  return fetch(std::make_shared<httpClientRequest>("POST", std::move(url), contentType, std::move(body)));
}

int httpClient::cancel(const httpClientRequestPtr& request) {
  return request ? calls_->cancel(request.get()) : 0;
}
int httpClient::cancelAll() { return calls_->cancel(nullptr); }

}  // namespace seda::sandstorm::lib::http
