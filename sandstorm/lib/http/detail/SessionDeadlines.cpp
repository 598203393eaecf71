// The contexts of a session's requests, and what it does when their deadlines pass.
#include <sandstorm/lib/http/detail/Session.h>
#include <sandstorm/lib/http/httpResponse.h>

namespace seda::sandstorm::lib::http::detail {

/// The stage's deadline is applied here already, since the request may have to wait for room in its queue.
void Session::beginContext(httpRequest& request, Exchange& exchange) const {
  if (!deadline_ && !request.hasTraceParent_) return;
  const auto header = [&](const char* name) {
    return request.hasTraceParent_ ? request.getHeader(name).value_or("") : "";
  };
  api::RequestContext context({.timeLeft = deadline_,
                               .requestClass = request.getRequestClass(),
                               .traceParent = header("traceparent"),
                               .traceState = header("tracestate")});
  exchange.deadline = context.getDeadline().value_or(core::kNever);
  request.keepContext(std::move(context));
}

void Session::followDeadline(const httpRequest& request) {
  io::Guard guard(stream_);
  api::RequestContext context = request.getContext();
  if (const auto exchange = find(request.number_); exchange != exchanges_.end())
    exchange->deadline = context.getDeadline().value_or(core::kNever);
  releaseLater(guard, std::move(context));
}

void Session::watchDeadlines(io::Guard& guard) {
  for (Exchange& exchange : exchanges_) {
    if (exchange.deadline == core::kNever || exchange.isBegun()) continue;
    stream_.deadlineNow(guard) < exchange.deadline ? stream_.wakeByDeadline(exchange.deadline)
                                                   : timeOut(guard, exchange);
  }
}

void Session::timeOut(io::Guard& guard, Exchange& exchange) {
  if (const std::shared_ptr<const httpRequest> request = exchange.request()) {
    guard.release(request);
    request->timedOut_ = true;
    releaseLater(guard, request->markUnwanted());
    std::erase_if(timedOut_, [](const auto& each) { return each.expired(); });
    if (!stream_.recall(guard, request.get()) && !exchange.isClaimed()) timedOut_.push_back(request);
  }
  answerInStead(guard, exchange.number(), httpResponse::RESPONSE_GATEWAY_TIMEOUT);
}

/// For a reply that names no request. If a later request waits too, nobody can tell which it is for, so the
/// client is sent away rather than given the wrong one.
std::shared_ptr<const httpRequest> Session::claimTimedOut(io::Guard& guard) {
  std::shared_ptr<const httpRequest> request;
  for (; !request && !timedOut_.empty(); timedOut_.erase(timedOut_.begin()))
    request = timedOut_.front().lock();
  guard.release(request);
  const auto waiting = std::ranges::find(exchanges_, false, &Exchange::isBegun);
  if (request && waiting != exchanges_.end())
    answerInStead(guard, waiting->number(), httpResponse::RESPONSE_SERVICE_UNAVAILABLE, true);
  return request;
}

/// The application has done nothing wrong, so it is told only if it would go on with more pieces.
bool Session::dropLateReply(io::Guard& guard, const httpRequest& request, Reply& reply) {
  if (reply.head.empty()) return false;
  const std::weak_ptr<const httpRequest> same = request.weak_from_this();
  std::erase_if(timedOut_,
                [&](const auto& each) { return !each.owner_before(same) && !same.owner_before(each); });
  // A piece that names no request would be taken for part of the next one's reply.
  if (!reply.interim && std::cmp_not_equal(reply.contentLength, reply.payload.payloadSize()))
    dropFrom(guard, std::ranges::find(exchanges_, false, &Exchange::isBegun));
  stream_.fail(guard, {std::move(reply.payload)});
  return true;
}

}  // namespace seda::sandstorm::lib::http::detail
