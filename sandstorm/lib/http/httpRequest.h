#pragma once

#include <sandstorm/api/internal/AnswerableIF.h>
#include <sandstorm/core/TimeStampedEvent.h>

#include <any>
#include <atomic>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

namespace seda::sandstorm::lib::http {

class httpConnection;
namespace detail {
class RequestParser;
class Session;
}  // namespace detail

/// A whole request, with its body. Threads may share one for reading. Answer it with an httpResponder: if the
/// last handle to it goes without that, the client gets 500. If its deadline passes first, the client gets
/// 504, and a later reply is dropped.
class httpRequest final : public core::TimeStampedEvent,
                          public api::ClassQueueElementIF,
                          public api::AnswerableIF,
                          public std::enable_shared_from_this<httpRequest> {
 public:
  static constexpr int REQUEST_GET = 0;
  static constexpr int REQUEST_POST = 1;
  static constexpr int REQUEST_HEAD = 2;
  static constexpr int REQUEST_OTHER = 3;

  static constexpr int HTTPVER_09 = 0;  ///< Never seen: such a request gets 400.
  static constexpr int HTTPVER_10 = 1;
  static constexpr int HTTPVER_11 = 2;

  /// The value of a query key that has none.
  static constexpr const char* QUERY_KEY_SET = "true";

  httpRequest() = default;
  httpRequest(const httpRequest&) = delete;
  httpRequest& operator=(const httpRequest&) = delete;
  ~httpRequest() override;

  /// One of the REQUEST codes, for which letter case counts. Answer a HEAD as a GET: the connection leaves
  /// the body out.
  [[nodiscard]] int getRequest() const { return request_; }
  [[nodiscard]] std::string_view getMethod() const { return view(method_); }

  /// The path as it was sent, without the query.
  [[nodiscard]] const std::string& getURL() const { return url_; }

  /// The same with its % escapes decoded, so it may hold any byte, and "..".
  [[nodiscard]] const std::string& getPath() const { return decodedUrl_.empty() ? url_ : decodedUrl_; }

  [[nodiscard]] int getHttpVer() const { return version_; }
  [[nodiscard]] bool headerNeeded() const { return version_ > HTTPVER_09; }

  /// Whether the client wants the connection kept after the reply.
  [[nodiscard]] bool keepAlive() const { return keepAlive_; }

  /// Names match in any letter case. Several headers of one name are joined with commas.
  [[nodiscard]] std::optional<std::string> getHeader(std::string_view name) const;

  /// Names and values, in order. They last as long as the request.
  [[nodiscard]] std::vector<std::pair<std::string_view, std::string_view>> getHeaders() const;

  /// A query is split at '&' and ';', and decoded. A key that is repeated gives its first value.
  [[nodiscard]] std::optional<std::string> getQuery(std::string_view key) const;
  [[nodiscard]] std::vector<std::string> getQuerySet(std::string_view key) const;
  [[nodiscard]] std::vector<std::string> getQueryKeys() const;

  /// What follows the '?', as it was sent.
  [[nodiscard]] std::string_view getQueryString() const { return view(query_); }

  /// A chunked body has been put together, and its trailers dropped.
  [[nodiscard]] const std::string& getBody() const { return body_; }

  /// From the `User-Class` header, else -1. Any client may send that, so set it yourself where that matters.
  [[nodiscard]] int getRequestClass() const override { return requestClass_; }
  void setRequestClass(int requestClass) override { requestClass_ = requestClass; }

  [[nodiscard]] const std::shared_ptr<httpConnection>& getConnection() const { return connection_; }

  /// Its deadline and trace, also outside the handler that it was given to.
  [[nodiscard]] api::RequestContext getContext() const override;

  /// From 1 for each connection.
  [[nodiscard]] std::int64_t getSequenceNumber() const { return number_; }

  /// The request line, with no query and no header, since those may hold secrets.
  [[nodiscard]] std::string toString() const override;

  std::any userTag;

 private:
  friend class detail::RequestParser;
  friend class detail::Session;

  /// A part of text_.
  struct Part {
    std::uint32_t start = 0;
    std::uint32_t size = 0;
  };

  [[nodiscard]] std::string_view view(Part part) const { return {text_.data() + part.start, part.size}; }
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> decodeQuery() const;

  void setContext(api::RequestContext context) override;

  /// Returns whether that has changed its deadline.
  bool keepContext(api::RequestContext context);

  /// Each returns the context that it had, which it no longer keeps unfinished.
  [[nodiscard]] api::RequestContext markAnswered() const;
  [[nodiscard]] api::RequestContext markUnwanted() const;

  std::string text_;
  Part method_;
  Part query_;
  std::vector<std::pair<Part, Part>> headers_;
  std::string url_;
  std::string decodedUrl_;             ///< Empty if it would be the same.
  std::shared_ptr<void> budgetShare_;  ///< It outlives the body.
  std::string body_;
  int request_ = REQUEST_GET;
  int version_ = HTTPVER_11;
  bool keepAlive_ = true;
  bool hasTraceParent_ = false;
  std::atomic<int> requestClass_{-1};

  std::shared_ptr<httpConnection> connection_;
  std::shared_ptr<void> lease_;
  std::int64_t number_ = 0;
  mutable std::atomic<bool> answered_{false};
  mutable bool timedOut_ = false;  ///< It has had its 504. Under the session's lock.

  mutable std::mutex contextMutex_;
  mutable api::RequestContext context_;
  mutable bool unwanted_ = false;  ///< Its client waits no more.
};

/// Lets a function take a request by reference, by the pointer that event_cast gives, or by handle.
class RequestRef {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  RequestRef(const httpRequest& request) : request_(&request) {}
  RequestRef(const httpRequest* request);
  RequestRef(const std::shared_ptr<httpRequest>& request) : RequestRef(request.get()) {}
  // NOLINTEND(google-explicit-constructor)

  const httpRequest* operator->() const { return request_; }

 private:
  const httpRequest* request_;
};

}  // namespace seda::sandstorm::lib::http
