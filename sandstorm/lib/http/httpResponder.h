#pragma once

#include <sandstorm/lib/http/httpRequest.h>
#include <sandstorm/lib/http/httpResponse.h>

namespace seda::sandstorm::lib::http {

/// A response with its destination. Enqueue it on getConnection(), from any stage or thread.
///
/// With `close`, the connection closes after the reply; it also does if the client has asked for that.
/// With `sendHeader` false only the payload is sent, as the next piece of a reply whose content length is not
/// yet reached. Send each piece when the last has drained, and a body of any size takes constant memory.
class httpResponder final : public api::QueueElementIF {
 public:
  /// Both throw std::invalid_argument for a null argument.
  httpResponder(ResponsePtr response, RequestRef request, bool close = false, bool sendHeader = true);

  /// For the connection's oldest request that has no such responder yet. With pipelining that is the right
  /// one only if the application answers in order.
  httpResponder(ResponsePtr response, std::shared_ptr<httpConnection> connection, bool close = false,
                bool sendHeader = true);

  [[nodiscard]] const ResponsePtr& getResponse() const { return response_; }
  [[nodiscard]] const std::shared_ptr<httpConnection>& getConnection() const { return connection_; }

  /// It may be null for a responder that was made from a connection.
  [[nodiscard]] const std::shared_ptr<const httpRequest>& getRequest() const { return request_; }

  [[nodiscard]] bool shouldClose() const { return close_ || (request_ && !request_->keepAlive()); }
  void setShouldClose() { close_ = true; }
  [[nodiscard]] bool sendHeader() const { return sendHeader_; }

 private:
  ResponsePtr response_;
  std::shared_ptr<const httpRequest> request_;
  std::shared_ptr<httpConnection> connection_;
  bool close_;
  bool sendHeader_;
};

}  // namespace seda::sandstorm::lib::http
