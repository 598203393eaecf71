#pragma once

#include <sandstorm/lib/http/detail/Exchange.h>
#include <sandstorm/lib/http/detail/RequestParser.h>
#include <sandstorm/lib/http/httpConnection.h>
#include <sandstorm/lib/http/httpResponder.h>
#include <sandstorm/lib/io/HeldSink.h>
#include <sandstorm/lib/io/Stream.h>

namespace seda::sandstorm::lib::http::detail {

/// The working part of an httpConnection. Its state is under the stream's lock.
///
/// What a client can make it hold is bounded: it parses no further while replies wait for the client to read,
/// or while too many requests, or a large body, wait for the application, or while the budget for
/// bodies is spent.
class Session final : public io::StreamReader {
 public:
  static void start(const std::shared_ptr<aSocket::ATcpConnection>& tcp, api::SinkPtr sink,
                    const Limits& limits, const std::shared_ptr<BodyBudget>& budget, bool hasSpoken);

  Session(std::shared_ptr<aSocket::ATcpConnection> tcp, api::SinkPtr sink, const Limits& limits,
          std::shared_ptr<BodyBudget> budget);

  [[nodiscard]] const std::shared_ptr<aSocket::ATcpConnection>& tcp() const { return tcp_; }

  /// Any thread may ask.
  [[nodiscard]] bool hasPeerEnded() const { return peerEnded_; }

  /// Returns false if the client will never get it. Throws std::invalid_argument if it fits no request.
  bool respond(const httpResponder& responder);

  /// Unless the request has its reply.
  void answerInStead(std::int64_t number, int status);

  /// The request gets 504 at the deadline that it has now, unless its reply has begun.
  void followDeadline(const httpRequest& request);

  std::shared_ptr<const httpRequest> claimRequest();
  void close(api::SinkPtr compQ);

 private:
  using Exchanges = io::List<Exchange>;

  bool settle(io::Guard& guard) override;
  void onBytes(io::Guard& guard, std::span<const std::uint8_t> bytes) override;
  void onEnd(io::Guard& guard, bool cutOff) override;
  void onOutOfMemory() override;
  void onClosed(io::Guard& guard, bool byRequest) override;
  void onUndelivered(io::Guard& guard, const api::SinkIF& sink, const api::EventPtr& event,
                     bool sinkClosed) override;
  void count(io::Endpoint::Census& census) const override;

  static Reply prepare(const httpResponse& response, bool withHead);
  Exchanges::iterator find(std::int64_t number);
  void answer(io::Guard& guard, Exchanges::iterator exchange, Reply& reply);
  void answerInStead(io::Guard& guard, std::int64_t number, int status, bool close = false);
  void dropFrom(io::Guard& guard, Exchanges::iterator first);
  void sendInOrder(io::Guard& guard);

  void beginContext(httpRequest& request, Exchange& exchange) const;
  void watchDeadlines(io::Guard& guard);
  void timeOut(io::Guard& guard, Exchange& exchange);
  std::shared_ptr<const httpRequest> claimTimedOut(io::Guard& guard);
  bool dropLateReply(io::Guard& guard, const httpRequest& request, Reply& reply);

  [[nodiscard]] bool isStopping() const { return stream_.reactor()->phase() != io::StopPhase::Running; }
  [[nodiscard]] bool isInUpload() const {
    return accepting_ && parser_.progress() == RequestParser::Progress::InBody;
  }

  /// In a reload, a stop does not hurry an upload.
  [[nodiscard]] bool isHurried() const {
    return isStopping() && !(isInUpload() && stream_.reactor()->isReloading());
  }
  [[nodiscard]] bool mayParse() const;
  void parse(io::Guard& guard, std::string_view& input);
  void parseHeld(io::Guard& guard);
  void dispatch(io::Guard& guard, std::shared_ptr<httpRequest> request);
  void refuse(io::Guard& guard, int status, const std::string& reason);
  void endInput(io::Guard& guard);
  [[nodiscard]] std::size_t bodyStride() const;
  void watchClient(io::Guard& guard);
  [[nodiscard]] core::Millis patience() const;
  void tellOfEnd(io::Guard& guard);

  const std::shared_ptr<aSocket::ATcpConnection> tcp_;
  io::Stream& stream_;
  io::HeldSink sink_;
  const Limits limits_;
  const std::optional<core::Nanos> deadline_;  ///< Of the sink's stage.
  std::weak_ptr<httpConnection> face_;
  std::shared_ptr<void> lease_;

  RequestParser parser_;
  std::string held_;           ///< Input that has not been parsed.
  bool heldIsPartial_ = true;  ///< The parser has seen all of it, and needs more.
  Exchanges exchanges_;
  std::int64_t requests_ = 0;

  /// Requests that have had 504, and for which a reply that names no request may still be meant.
  std::vector<std::weak_ptr<const httpRequest>> timedOut_;
  bool accepting_ = true;  ///< Otherwise it closes after the last exchange.
  std::atomic<bool> peerEnded_{false};
  bool inputEnded_ = false;  ///< All that came before the peer's end has been parsed.

  std::optional<core::TimePoint> waitingSince_;
  std::size_t bodyBytesThen_ = 0;
  bool neededMemory_ = false;

  bool toldOfEnd_ = false;
  bool closeCalled_ = false;
  api::SinkPtr closeQueue_;
};

/// The end of a request may wake stages, so it waits until the lock has been let go.
inline void releaseLater(io::Guard& guard, api::RequestContext context) {
  if (context) guard.release(std::make_shared<api::RequestContext>(std::move(context)));
}

}  // namespace seda::sandstorm::lib::http::detail
