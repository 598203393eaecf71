#pragma once

#include <sandstorm/api/ManagerIF.h>
#include <sandstorm/lib/http/httpClientMessages.h>

namespace seda::sandstorm::lib::http {

namespace detail {
class CallQueue;
}

/// Calls other HTTP servers, and keeps its connections for later calls. Any thread may use it.
///
/// A call ends by the running request's deadline at the latest, and carries its `traceparent`. It is tried
/// again only where that is safe: if nothing was sent, or the request is idempotent. Redirects are not
/// followed.
class httpClient {
 public:
  using ResponsePtr = std::shared_ptr<httpClientResponse>;

  struct Options {
    int maxConnectionsPerHost = 64;                     ///< Further calls wait their turn.
    core::WaitSpan timeout = std::chrono::seconds(30);  ///< For a whole call, with its waits and retries.
    core::WaitSpan attemptTimeout = core::WaitSpan::max();

    /// After a failed connection or a timed-out attempt, and after 429, 502, 503 or 504. Each waits for about
    /// twice as long as the last, or for the server's Retry-After.
    int retries = 2;
    core::WaitSpan firstRetryDelay = std::chrono::milliseconds(50);

    std::size_t maxResponseBytes = 16 << 20;  ///< Of a body.
    std::optional<std::string> rootfile{};    ///< By default `aTLS.rootfile`, or else the system's roots.
    std::string proxy{};                      ///< A URL. The environment's is not used.
  };

  /// Throws std::invalid_argument for an option out of range, and api::ConfigException for a file that is
  /// missing.
  static std::shared_ptr<httpClient> create(api::ManagerIF& manager);
  static std::shared_ptr<httpClient> create(api::ManagerIF& manager, const Options& options);

  /// For create() alone.
  explicit httpClient(std::shared_ptr<detail::CallQueue> calls) : calls_(std::move(calls)) {}
  httpClient(const httpClient&) = delete;
  httpClient& operator=(const httpClient&) = delete;

  /// Its calls go on. The connections are closed after the last.
  ~httpClient();

  /// `compQ` gets one httpClientResponse or httpClientFailure, which waits for room. A stage that keeps
  /// calling while thousands of calls are unfinished is paused. Throws std::invalid_argument for a null
  /// argument, and api::SinkClosedException once the runtime has stopped.
  void send(httpClientRequestPtr request, api::SinkPtr compQ);

  /// The same for a coroutine handler. They throw httpClientException.
  core::Task<ResponsePtr> fetch(httpClientRequestPtr request);
  core::Task<ResponsePtr> get(std::string url);
  core::Task<ResponsePtr> post(std::string url, std::string_view contentType, std::string body);

  /// Fails the unfinished calls of that request, or all, with Cancelled. Returns how many there were.
  int cancel(const httpClientRequestPtr& request);
  int cancelAll();

 private:
  const std::shared_ptr<detail::CallQueue> calls_;
};

}  // namespace seda::sandstorm::lib::http
