// A session's life, and its replies. SessionInput.cpp has the reading side.
#include <sandstorm/core/spi/Requests.h>
#include <sandstorm/lib/aDisk/AFileRegion.h>
#include <sandstorm/lib/http/detail/Session.h>
#include <sandstorm/lib/http/httpResponses.h>
#include <sandstorm/lib/io/Lease.h>

namespace seda::sandstorm::lib::http::detail {

Session::Session(std::shared_ptr<aSocket::ATcpConnection> tcp, api::SinkPtr sink, const Limits& limits,
                 std::shared_ptr<BodyBudget> budget)
    : tcp_(std::move(tcp)),
      stream_(tcp_->stream()),
      sink_(std::move(sink)),
      limits_(limits),
      deadline_(core::deadlineOf(*sink_.held())),
      parser_(limits_, std::move(budget), [this] { stream_.reviewSoon(); }) {}

void Session::start(const std::shared_ptr<aSocket::ATcpConnection>& tcp, api::SinkPtr sink,
                    const Limits& limits, const std::shared_ptr<BodyBudget>& budget, bool hasSpoken) {
  const auto face =
      std::make_shared<httpConnection>(std::make_unique<Session>(tcp, std::move(sink), limits, budget));
  Session& session = face->session();
  session.face_ = face;
  session.lease_ = io::leaseTag(face, face->userTag);
  io::Guard guard(session.stream_);
  session.stream_.setWriteTimeout(limits.idleTimeout);
  session.stream_.setWarnsOfLoss(false);  // clients leave all the time
  session.stream_.post(guard, session.sink_.held(), {face});
  session.stream_.setReader(guard, {face, &session});  // a cycle, which lasts until the connection closes
  try {
    if (hasSpoken) session.stream_.readAtOnce(guard);
  } catch (const std::bad_alloc&) {
    session.stream_.surviveOutOfMemory(guard);
  }
}

Reply Session::prepare(const httpResponse& response, bool withHead) {
  Reply reply;
  if (const auto& payload = response.getPayload())
    reply.payload = {.bytes = payload->window(), .buffer = payload, .compQ = payload->compQ};
  if (const auto& region = response.getRegion())
    reply.payload = {.file = &region->range(), .buffer = region, .compQ = region->getCompletionQueue()};
  if (!withHead) return reply;
  reply.head = response.renderHead();
  reply.contentLength = response.getContentLength();
  reply.interim = response.getCode() < 200;
  reply.mayHaveBody = response.mayHaveBody();
  reply.close = response.closes_;
  return reply;
}

Session::Exchanges::iterator Session::find(std::int64_t number) {
  return std::find_if(exchanges_.begin(), exchanges_.end(),
                      [&](const Exchange& each) { return each.number() == number; });
}

bool Session::respond(const httpResponder& responder) {
  Reply reply = prepare(*responder.getResponse(), responder.sendHeader());
  reply.close |= responder.shouldClose();
  const httpRequest* request = responder.getRequest().get();

  io::Guard guard(stream_);
  if (request != nullptr && request->timedOut_) return dropLateReply(guard, *request, reply);
  const auto exchange = request != nullptr
                            ? find(request->number_)
                            : std::find_if(exchanges_.begin(), exchanges_.end(), [&](const Exchange& each) {
                                return responder.sendHeader() ? !each.isBegun() : !each.isComplete();
                              });
  const bool continues = exchange != exchanges_.end() && exchange->isBegun();
  if (request == nullptr && !continues && !responder.sendHeader() && claimTimedOut(guard)) return false;
  const bool isOpen = exchange != exchanges_.end() && !exchange->isComplete();
  if (!isOpen && !responder.sendHeader() && request != nullptr &&
      request->getRequest() == httpRequest::REQUEST_HEAD) {
    return false;  // whoever streams the body may stop
  }
  if (!isOpen && !accepting_) return false;
  if (!isOpen) throw std::invalid_argument("the request has been answered already");
  answer(guard, exchange, reply);
  if (request != nullptr && !reply.interim) releaseLater(guard, request->markAnswered());
  // The guard would do this, but deeper in the stack, and each return after a system call is mispredicted.
  sendInOrder(guard);
  return true;
}

void Session::answer(io::Guard& guard, Exchanges::iterator exchange, Reply& reply) {
  if (isStopping()) {
    parseHeld(guard);
    reply.close |= std::next(exchange) == exchanges_.end() && !reply.head.empty();
  }
  exchange->add(reply);
  waitingSince_.reset();
  if (exchange->closes() && exchange->isBegun()) dropFrom(guard, std::next(exchange));
}

void Session::answerInStead(std::int64_t number, int status) {
  io::Guard guard(stream_);
  try {
    answerInStead(guard, number, status);
  } catch (const std::bad_alloc&) {  // the caller is a destructor
    stream_.surviveOutOfMemory(guard);
  }
}

void Session::answerInStead(io::Guard& guard, std::int64_t number, int status, bool close) {
  const auto exchange = find(number);
  if (exchange == exchanges_.end() || exchange->isBegun()) return;
  const char* text = status == httpResponse::RESPONSE_SERVICE_UNAVAILABLE ? "The server is too busy."
                     : status == httpResponse::RESPONSE_GATEWAY_TIMEOUT
                         ? "The request could not be answered in time."
                         : "The request was not answered.";
  if (stream_.reactor()->hasDrainEnded()) stream_.reactor()->requestCutOff();
  if (status == httpResponse::RESPONSE_INTERNAL_SERVER_ERROR)
    stream_.reactor()->warn("an HTTP request was dropped with no reply, so its client gets 500");
  Reply reply = prepare(httpStatusResponse(status, text), true);
  reply.close = close;
  answer(guard, exchange, reply);
}

std::shared_ptr<const httpRequest> Session::claimRequest() {
  io::Guard guard(stream_);
  if (auto request = claimTimedOut(guard)) return request;
  for (Exchange& exchange : exchanges_) {
    if (auto request = exchange.claim()) return request;
  }
  return nullptr;
}

/// Nothing after those that remain will be served.
void Session::dropFrom(io::Guard& guard, Exchanges::iterator first) {
  accepting_ = false;
  for (; first != exchanges_.end(); first = exchanges_.erase(first))
    stream_.fail(guard, std::move(first->output));
}

void Session::sendInOrder(io::Guard& guard) {
  io::List<io::Write> ready;
  const std::size_t before = exchanges_.size();
  while (!exchanges_.empty()) {
    ready.splice(ready.end(), exchanges_.front().output);
    if (!exchanges_.front().isComplete()) break;
    exchanges_.pop_front();
  }
  // The replies to pipelined requests leave together, and the last of all with the close.
  const bool more =
      exchanges_.empty() ? !accepting_ : !exchanges_.front().isBegun() && exchanges_.size() < before;
  if (!ready.empty()) stream_.append(guard, std::move(ready), more);
}

void Session::close(api::SinkPtr compQ) {
  io::Guard guard(stream_);
  if (std::exchange(closeCalled_, true)) throw api::SinkClosedException("the connection is closed");
  if (toldOfEnd_ && sink_.is(compQ.get())) compQ = nullptr;
  toldOfEnd_ = true;
  if (stream_.reader() == nullptr)
    return stream_.post(guard, compQ, {api::makeEvent<api::SinkClosedEvent>(face_.lock())});
  closeQueue_ = std::move(compQ);
  auto end = exchanges_.end();
  while (end != exchanges_.begin() && !std::prev(end)->isBegun()) --end;
  const auto unfinished = std::find_if(
      exchanges_.begin(), end, [](const Exchange& each) { return each.isBegun() && !each.isComplete(); });
  if (unfinished != end) {
    unfinished->cutShort();
    end = std::next(unfinished);
  }
  dropFrom(guard, end);
}

void Session::tellOfEnd(io::Guard& guard) {
  // The sink has had no room for the connection, so it need never know. That bounds what waits for it.
  if (stream_.reader() == nullptr && !toldOfEnd_ && stream_.recall(guard, face_.lock().get()))
    toldOfEnd_ = true;
  if (!std::exchange(toldOfEnd_, true))
    stream_.post(guard, sink_.held(), {io::leased<api::SinkClosedEvent>(lease_, face_.lock())});
}

void Session::onClosed(io::Guard& guard, bool byRequest) {
  for (const Exchange& exchange : exchanges_) {
    const auto request = byRequest || exchange.isBegun() ? nullptr : exchange.request();
    if (!request) continue;
    guard.release(request);
    api::RequestContext context = request->markUnwanted();
    context.cancel();
    releaseLater(guard, std::move(context));
  }
  dropFrom(guard, exchanges_.begin());
  std::string().swap(held_);
  parser_.abandon();
  tellOfEnd(guard);
  if (closeQueue_) stream_.post(guard, closeQueue_, {io::leased<api::SinkClosedEvent>(lease_, face_.lock())});
  guard.release(std::move(closeQueue_));
  guard.release(std::move(lease_));
  sink_.letGo(guard);
}

void Session::onUndelivered(io::Guard& guard, const api::SinkIF& sink, const api::EventPtr& event,
                            bool sinkClosed) {
  if (!sink_.is(&sink)) return;
  if (const auto* request = api::event_cast<httpRequest>(event)) {
    answerInStead(guard, request->number_, httpResponse::RESPONSE_SERVICE_UNAVAILABLE);
    releaseLater(guard, request->markAnswered());
  }
  if (sinkClosed) accepting_ = false;
}

void Session::count(io::Endpoint::Census& census) const {
  census.requests = static_cast<std::size_t>(std::count_if(
      exchanges_.begin(), exchanges_.end(), [](const Exchange& each) { return !each.isComplete(); }));
  if (isInUpload()) {
    ++census.requests;
    census.transferred += parser_.bodyBytes();
  }
  census.busy = true;  // in a stop it closes as soon as it can
}

}  // namespace seda::sandstorm::lib::http::detail
