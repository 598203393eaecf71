#pragma once

#include <sandstorm/lib/http/httpClient.h>

#include <functional>

namespace seda::sandstorm::testing {

/// One attempt of an httpClient's, as its server sees it. Until it is answered, that server hangs.
class HttpCall {
 public:
  virtual ~HttpCall() = default;

  /// With the headers that the client has added for the trace.
  [[nodiscard]] virtual const lib::http::httpClientRequest& request() const = 0;

  /// False once it has been answered, or the client has given up. The other two then do nothing.
  [[nodiscard]] virtual bool isAwaited() const = 0;

  virtual void respond(int code, std::string body = "", lib::http::httpHeaders headers = {}) = 0;

  /// The request counts as sent, unless the error is NoSuchHost, ConnectFailed or TlsFailed.
  virtual void fail(lib::http::httpClientError error) = 0;
};

/// Stands in for every server that the stages' httpClients call. Their timeouts, limits on connections and
/// retries work as ever, by the harness's clock. Harness::httpPeer makes it.
class HttpPeer {
 public:
  virtual ~HttpPeer() = default;

  /// The attempts that have come and that nobody has taken.
  [[nodiscard]] virtual std::size_t size() const = 0;

  /// Takes the oldest. Throws TestFailure if there is none.
  virtual std::shared_ptr<HttpCall> take() = 0;

  /// From now on the harness gives each attempt to `server` instead, in a step of its own. Null ends that.
  virtual void answerWith(std::function<void(HttpCall&)> server) = 0;
};

}  // namespace seda::sandstorm::testing
