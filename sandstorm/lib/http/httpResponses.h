// The usual responses. The pages that they make show a URL or a reason as text, never as markup.
#pragma once

#include <sandstorm/lib/http/httpRequest.h>
#include <sandstorm/lib/http/httpResponse.h>

namespace seda::sandstorm::lib::http {

class httpOKResponse : public httpResponse {
 public:
  httpOKResponse(std::string_view contentType, BufferPtr payload,
                 std::optional<std::int64_t> contentLength = std::nullopt)
      : httpResponse(RESPONSE_OK, contentType, std::move(payload), contentLength) {}
  httpOKResponse(std::string_view contentType, std::string_view text)
      : httpResponse(RESPONSE_OK, contentType, text) {}

  /// With a payload of zeros, to be filled through getPayload().
  httpOKResponse(std::string_view contentType, std::size_t payloadSize, api::SinkPtr compQ = nullptr);
};

/// A short page that explains a status.
class httpStatusResponse : public httpResponse {
 public:
  explicit httpStatusResponse(int code, std::string_view explanation = "");
  httpStatusResponse(int code, RequestRef request, std::string_view reason);
};

/// For a method that the page does not take: 405 with `allowed`, such as "GET, HEAD", or 501 if HTTP has no
/// such method.
class httpWrongMethodResponse : public httpStatusResponse {
 public:
  httpWrongMethodResponse(RequestRef request, std::string_view allowed);
};

class httpRedirectResponse : public httpStatusResponse {
 public:
  httpRedirectResponse(RequestRef request, std::string_view newURL);
};

class httpBadRequestResponse : public httpStatusResponse {
 public:
  httpBadRequestResponse(RequestRef request, std::string_view reason)
      : httpStatusResponse(RESPONSE_BAD_REQUEST, request, reason) {}
};

class httpNotFoundResponse : public httpStatusResponse {
 public:
  httpNotFoundResponse(RequestRef request, std::string_view reason)
      : httpStatusResponse(RESPONSE_NOT_FOUND, request, reason) {}
};

class httpInternalServerErrorResponse : public httpStatusResponse {
 public:
  httpInternalServerErrorResponse(RequestRef request, std::string_view reason)
      : httpStatusResponse(RESPONSE_INTERNAL_SERVER_ERROR, request, reason) {}
};

class httpServiceUnavailableResponse : public httpStatusResponse {
 public:
  httpServiceUnavailableResponse(RequestRef request, std::string_view reason)
      : httpStatusResponse(RESPONSE_SERVICE_UNAVAILABLE, request, reason) {}
};

}  // namespace seda::sandstorm::lib::http
