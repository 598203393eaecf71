#pragma once

#include <sandstorm/lib/http/http.h>

namespace seda::sandstorm::testing {

/// An HTTP request that a test has made, and its response. Harness::sendRequest makes one. It goes through
/// the real server's code, so a request that is refused gets 503, one that is dropped 500, and one that
/// expires 504.
class HttpExchange {
 public:
  virtual ~HttpExchange() = default;

  /// Whether a whole response has come. It runs no handler.
  virtual bool isAnswered() = 0;

  /// Throws TestFailure unless one has.
  virtual const lib::http::httpClientResponse& response() = 0;

  /// After Harness::makeRequest: gives the request up, for the test to send. Throws TestFailure a second
  /// time.
  virtual std::shared_ptr<lib::http::httpRequest> takeRequest() = 0;
};

}  // namespace seda::sandstorm::testing
