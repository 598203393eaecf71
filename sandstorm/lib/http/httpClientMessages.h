// What an httpClient is given, and what it gives back.
#pragma once

#include <sandstorm/core/CoroutineHandler.h>

#include <any>
#include <optional>
#include <string>
#include <vector>

namespace seda::sandstorm::lib::http {

/// Names and values, in order.
using httpHeaders = std::vector<std::pair<std::string, std::string>>;

/// A request to another server. Once it is no longer changed, it may be sent any number of times, from any
/// threads.
class httpClientRequest {
 public:
  /// Throws std::invalid_argument unless the method is one word and the URL a well-formed one of http or
  /// https. Put users' text into a URL with encodeComponent().
  httpClientRequest(std::string method, std::string url, std::string_view contentType = "",
                    std::string body = "");

  /// Throws std::invalid_argument for whatever would break the framing, such as a CR or LF.
  void addHeader(std::string_view name, std::string_view value);

  /// In place of the client's.
  void setTimeout(core::WaitSpan timeout) { timeout_ = timeout; }

  /// Whether it does no harm if the server gets it twice. By default that is so for GET, HEAD, PUT, DELETE,
  /// OPTIONS and TRACE, and for a request with an Idempotency-Key.
  void setIdempotent(bool idempotent) { idempotent_ = idempotent; }
  [[nodiscard]] bool isIdempotent() const;

  [[nodiscard]] const std::string& getMethod() const { return method_; }
  [[nodiscard]] const std::string& getURL() const { return url_; }

  /// Such as "https://example.com:443".
  [[nodiscard]] const std::string& getOrigin() const { return origin_; }

  [[nodiscard]] std::optional<std::string> getHeader(std::string_view name) const;
  [[nodiscard]] const httpHeaders& getHeaders() const { return headers_; }
  [[nodiscard]] const std::string& getBody() const { return body_; }
  [[nodiscard]] std::optional<core::WaitSpan> getTimeout() const { return timeout_; }

  /// The method and the URL, with no password and no query, since those may hold secrets.
  [[nodiscard]] std::string toString() const;

  std::any userTag;

 private:
  std::string method_;
  std::string url_;
  std::string origin_;
  httpHeaders headers_;
  std::string body_;
  std::optional<core::WaitSpan> timeout_;
  std::optional<bool> idempotent_;
};

using httpClientRequestPtr = std::shared_ptr<const httpClientRequest>;

/// A whole response, of any status.
class httpClientResponse final : public api::QueueElementIF {
 public:
  httpClientResponse(httpClientRequestPtr request, int code, httpHeaders headers, std::string body);

  [[nodiscard]] const httpClientRequestPtr& getRequest() const { return request_; }
  [[nodiscard]] int getCode() const { return code_; }

  /// Names match in any letter case. Several headers of one name are joined with commas.
  [[nodiscard]] std::optional<std::string> getHeader(std::string_view name) const;
  [[nodiscard]] const httpHeaders& getHeaders() const { return headers_; }

  /// A chunked body has been put together.
  [[nodiscard]] const std::string& getBody() const { return body_; }

  [[nodiscard]] std::string toString() const override;

 private:
  httpClientRequestPtr request_;
  int code_;
  httpHeaders headers_;
  std::string body_;
};

enum class httpClientError {
  NoSuchHost,
  ConnectFailed,
  TlsFailed,
  ConnectionLost,
  BadResponse,
  TooLarge,
  TimedOut,  ///< By the client's timeouts, or the request's own.
  Expired,   ///< By the deadline of the request that the call is made for.
  Cancelled,
};

/// A call has ended with no response. As an AwaitException its cause is TimedOut, Expired or Failed.
class httpClientException : public core::AwaitException {
 public:
  httpClientException(httpClientError error, bool mayHaveArrived, const std::string& message);

  [[nodiscard]] httpClientError getError() const { return error_; }

  /// If not, the server has certainly not acted on the request.
  [[nodiscard]] bool mayHaveArrived() const { return mayHaveArrived_; }

 private:
  httpClientError error_;
  bool mayHaveArrived_;
};

/// The same, as an event.
class httpClientFailure final : public api::QueueElementIF {
 public:
  httpClientFailure(httpClientRequestPtr request, httpClientException exception)
      : request_(std::move(request)),
        exception_(std::move(exception)) {}  // NOLINT(bugprone-throw-keyword-missing)

  [[nodiscard]] const httpClientRequestPtr& getRequest() const { return request_; }
  [[nodiscard]] const httpClientException& getException() const { return exception_; }
  [[nodiscard]] std::string toString() const override { return exception_.what(); }

 private:
  httpClientRequestPtr request_;
  httpClientException exception_;
};

}  // namespace seda::sandstorm::lib::http
