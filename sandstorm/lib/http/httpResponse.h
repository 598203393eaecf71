#pragma once

#include <sandstorm/core/BufferElement.h>

#include <optional>

namespace seda::sandstorm::lib::aDisk {
class AFileRegion;
}

namespace seda::sandstorm::lib::http {

namespace detail {
class Session;
}

/// A status, headers and a payload. Once it is no longer changed, it may be sent any number of times, from
/// any threads. The payload is not copied, and its completion queue hears of each sending as a socket's
/// would.
///
/// Whatever would break the reply's framing, such as a CR or LF in a header, throws std::invalid_argument.
class httpResponse : public virtual api::QueueElementIF {
 public:
  using BufferPtr = std::shared_ptr<core::BufferElement>;

  static constexpr int RESPONSE_OK = 200;
  static constexpr int RESPONSE_REDIRECT = 301;
  static constexpr int RESPONSE_BAD_REQUEST = 400;
  static constexpr int RESPONSE_NOT_FOUND = 404;
  static constexpr int RESPONSE_INTERNAL_SERVER_ERROR = 500;
  static constexpr int RESPONSE_SERVICE_UNAVAILABLE = 503;
  static constexpr int RESPONSE_GATEWAY_TIMEOUT = 504;
  static constexpr const char* DEFAULT_MIME_TYPE = "text/html";

  /// As a content length: the body goes on until an empty piece.
  static constexpr std::int64_t UNKNOWN_LENGTH = -1;

  /// `code` is from 100 to 999; one below 200 is an interim reply. `contentType` may be "", and `payload`
  /// null. If `contentLength` is more than the payload, the rest follows in pieces: see httpResponder.
  explicit httpResponse(int code, std::string_view contentType = "", BufferPtr payload = nullptr,
                        std::optional<std::int64_t> contentLength = std::nullopt);

  /// With a copy of `text` as the payload.
  httpResponse(int code, std::string_view contentType, std::string_view text);

  /// Replaces the headers of that name. Content-Length and Transfer-Encoding are the connection's to set.
  void setHeader(std::string_view name, std::string_view value);
  void addHeader(std::string_view name, std::string_view value);

  /// The content length becomes the payload's.
  void setPayload(BufferPtr payload);

  /// Replaces the payload with a part of a file, for a body that is too large to hold. `contentLength` is as
  /// for the constructor.
  void setRegion(std::shared_ptr<aDisk::AFileRegion> region,
                 std::optional<std::int64_t> contentLength = std::nullopt);

  [[nodiscard]] int getCode() const { return code_; }
  [[nodiscard]] const BufferPtr& getPayload() const { return payload_; }
  [[nodiscard]] const std::shared_ptr<aDisk::AFileRegion>& getRegion() const { return region_; }
  [[nodiscard]] std::int64_t getContentLength() const;

  /// As it would be sent now, to an HTTP/1.1 client that keeps the connection.
  [[nodiscard]] BufferPtr getHeader() const;

  /// The header, if asked for, and then the payload. Throws std::logic_error for a response with a region.
  [[nodiscard]] std::vector<BufferPtr> getBuffers(bool sendHeader) const;

  /// Lines for every response of the process, such as "Server: Shop\r\n". Set it at the start: each different
  /// one is kept for ever.
  static void setDefaultHeader(std::string_view lines);
  static const std::string& getDefaultHeader();

  [[nodiscard]] std::string toString() const override;

 protected:
  /// More header lines, each ending in CRLF. It is asked at each sending.
  [[nodiscard]] virtual std::string getEntityHeader() const { return {}; }

 private:
  friend class detail::Session;

  /// The status line and the headers, but for those that depend on the connection.
  [[nodiscard]] std::string renderHead() const;
  [[nodiscard]] bool mayHaveBody() const { return code_ >= 200 && code_ != 204 && code_ != 304; }

  int code_;
  std::string statusLine_;
  std::string lines_;
  bool hasDate_ = false;
  bool closes_ = false;
  BufferPtr payload_;
  std::shared_ptr<aDisk::AFileRegion> region_;
  std::optional<std::int64_t> contentLength_;
};

using ResponsePtr = std::shared_ptr<const httpResponse>;

}  // namespace seda::sandstorm::lib::http
