#pragma once

#include <sandstorm/lib/http/detail/BodyBudget.h>
#include <sandstorm/lib/http/httpRequest.h>

namespace seda::sandstorm::lib::http::detail {

/// Reads a connection's requests with Boost.Beast, and refuses what Beast lets through but RFC 9112 does
/// not.
class RequestParser {
 public:
  /// With nothing set, more input is needed.
  struct Result {
    std::shared_ptr<httpRequest> request{};
    int refusal = 0;  ///< A status. Nothing more can be parsed after one.
    std::string reason{};
    bool needsMemory = false;  ///< Try again when waitsForMemory() is false.
  };

  enum class Progress { Idle, InHeader, InBody };

  /// `limits` must outlive it. `memoryCame` is as for a BodyBudget::Share.
  RequestParser(const Limits& limits, std::shared_ptr<BodyBudget> budget, std::function<void()> memoryCame);
  ~RequestParser();

  /// Takes what it can of one request from the front of `input`. What it leaves must begin the next input.
  Result parse(std::string_view& input);

  /// Frees the request that is being read.
  void abandon() { message_.reset(); }

  [[nodiscard]] Progress progress() const;
  [[nodiscard]] bool isHeadRequest() const;
  [[nodiscard]] bool waitsForMemory() const;
  [[nodiscard]] bool othersWaitForMemory() const { return budget_->isContended(); }
  [[nodiscard]] std::size_t bodyBytes() const;

  /// True once for a request whose client waits for "100 Continue" before it sends the body.
  bool takeExpectation();

 private:
  class Message;

  Result parseMessage(std::string_view& input);
  bool makeRoomInBody(std::size_t more);

  const Limits& limits_;
  const std::shared_ptr<BodyBudget> budget_;
  const std::function<void()> memoryCame_;
  std::shared_ptr<Message> message_;  ///< From the event pool.
};

}  // namespace seda::sandstorm::lib::http::detail
