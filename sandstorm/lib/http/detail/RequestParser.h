#pragma once

#include <sandstorm/lib/http/detail/Limits.h>
#include <sandstorm/lib/http/httpRequest.h>

namespace seda::sandstorm::lib::http::detail {

/// Reads a connection's requests with Boost.Beast, and refuses what Beast lets through but two servers might
/// frame differently.
class RequestParser {
 public:
  /// With neither member set, more input is needed.
  struct Result {
    std::shared_ptr<httpRequest> request{};
    int refusal = 0;  ///< A status. Nothing more can be parsed after one.
    std::string reason{};
  };

  enum class Progress { Idle, InHeader, InBody };

  /// `limits` must outlive it.
  explicit RequestParser(const Limits& limits);
  ~RequestParser();

  /// Takes what it can of one request from the front of `input`. What it leaves must begin the next input.
  Result parse(std::string_view& input);

  [[nodiscard]] Progress progress() const;
  [[nodiscard]] std::size_t bodyBytes() const;

  /// True once for a request whose client waits for "100 Continue" before it sends the body.
  bool takeExpectation();

 private:
  class Message;

  const Limits& limits_;
  std::shared_ptr<Message> message_;  ///< From the event pool.
};

}  // namespace seda::sandstorm::lib::http::detail
