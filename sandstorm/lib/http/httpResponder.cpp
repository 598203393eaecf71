#include <sandstorm/lib/http/detail/Session.h>

namespace seda::sandstorm::lib::http {
namespace {

/// The work is done, so an answer is never held up or dropped on its way out.
constexpr std::uint8_t kAnswerTraits =
    api::detail::EventHints::kNeverExpires | api::detail::EventHints::kReply;

}  // namespace

httpResponder::httpResponder(ResponsePtr response, RequestRef request, bool close, bool sendHeader)
    : response_(std::move(response)),
      request_(request->shared_from_this()),
      connection_(request_->getConnection()),
      close_(close),
      sendHeader_(sendHeader) {
  if (!response_ || !connection_)
    throw std::invalid_argument("an httpResponder needs a response and a connection");
  if (const auto& payload = response_->getPayload()) setHeldBytes(payload->size);
  hintsOf(*this).traits = kAnswerTraits;
}

httpResponder::httpResponder(ResponsePtr response, std::shared_ptr<httpConnection> connection, bool close,
                             bool sendHeader)
    : response_(std::move(response)),
      connection_(std::move(connection)),
      close_(close),
      sendHeader_(sendHeader) {
  if (!response_ || !connection_)
    throw std::invalid_argument("an httpResponder needs a response and a connection");
  if (const auto& payload = response_->getPayload()) setHeldBytes(payload->size);
  hintsOf(*this).traits = kAnswerTraits;
  if (sendHeader && response_->getCode() >= 200) request_ = connection_->session().claimRequest();
}

}  // namespace seda::sandstorm::lib::http
