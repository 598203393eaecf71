#include <sandstorm/core/spi/Chance.h>
#include <sandstorm/core/spi/Requests.h>
#include <sandstorm/lib/http/detail/client/CallQueue.h>

#include <cmath>

namespace seda::sandstorm::lib::http::detail {
namespace {

using core::TimePoint;

/// Above this weight of calls a client pauses the stages that add to them, until half is left.
constexpr std::size_t kCapacity = 64 << 20;
constexpr std::size_t kLeastWeight = kCapacity / 4096;

constexpr double kLongestBackOffMillis = 10'000;

std::size_t weightOf(const httpClientRequest& request) {
  return std::max(request.getBody().size(), kLeastWeight);
}

httpHeaders traceHeadersFor(const httpClientRequest& request, const api::RequestContext& context) {
  httpHeaders headers;
  std::string parent = context.getTraceParent();
  if (parent.empty() || request.getHeader("traceparent")) return headers;
  headers.emplace_back("traceparent", std::move(parent));
  if (std::string state = context.getTraceState(); !state.empty())
    headers.emplace_back("tracestate", std::move(state));
  return headers;
}

}  // namespace

std::shared_ptr<CallQueue> CallQueue::create(core::Host& host, const httpClient::Options& options) {
  auto queue = std::make_shared<CallQueue>(host.service<io::Reactor>(), options);
  const auto standIn = host.service<WireStandIn>();
  standIn->hasClients = true;
  if (standIn->makeWire) {
    queue->setTestClock(standIn->clock);
    queue->makeWire_ = [standIn, weak = std::weak_ptr(queue)] { return standIn->makeWire(weak); };
  } else {
    queue->makeWire_ = curlWireMaker(host.getConfig(), options);
  }
  queue->setOwner(queue);
  return queue;
}

CallQueue::CallQueue(std::shared_ptr<io::Reactor> reactor, httpClient::Options options)
    : Endpoint(std::move(reactor)), options_(std::move(options)) {}

void CallQueue::add(httpClientRequestPtr request, api::SinkPtr compQ, bool isAwaited) {
  if (!request || !compQ) throw std::invalid_argument("an httpClient needs a request and a sink");
  api::RequestContext context = api::RequestContext::current();
  httpHeaders traceHeaders = traceHeadersFor(*request, context);
  const core::Nanos timeout = core::toNanos(request->getTimeout().value_or(options_.timeout));
  const core::Nanos timeLeft = context.getTimeLeft().value_or(core::Nanos::max());

  io::Guard guard(*this);
  if (reactor_->phase() == io::StopPhase::Stopped) throw api::SinkClosedException("the runtime has stopped");
  if (!wire_) {
    wire_ = makeWire_();
    adopt(wire_->takeDescriptor());
  }
  Origin& origin = origins_[request->getOrigin()];
  Call& call = calls_[{request.get(), ++lastNumber_}];
  ++origin.calls;
  backlog_ += weightOf(*request);
  call.number = lastNumber_;
  call.origin = &origin;
  call.request = std::move(request);
  call.traceHeaders = std::move(traceHeaders);
  call.compQ = std::move(compQ);
  call.context = std::move(context);
  call.deadline = deadlineNow(guard) + std::min(timeout, timeLeft);
  call.isRequestsDeadline = timeLeft < timeout;
  call.isAwaited = isAwaited;
  call.due = call.deadline;
  byDue_.insert(byDue_.end(), call);
  enter(call, Call::State::Waiting, core::kNever);
  if (!isAwaited && backlog_ > kCapacity)
    pauseCaller([] { return "an httpClient"; }, backlog_ > 4 * kCapacity);
}

int CallQueue::cancel(const httpClientRequest* request, const api::SinkIF* compQ) {
  io::Guard guard(*this);
  return cancel(guard, request, compQ, "it was cancelled");
}

int CallQueue::cancel(io::Guard& guard, const httpClientRequest* request, const api::SinkIF* compQ,
                      const char* cause) {
  int cancelled = 0;
  for (auto next = calls_.lower_bound({request, 0});
       next != calls_.end() && (request == nullptr || next->first.first == request);) {
    Call& call = (next++)->second;
    if (compQ != nullptr && call.compQ.get() != compQ) continue;
    fail(guard, call, httpClientError::Cancelled, cause);
    ++cancelled;
  }
  return cancelled;
}

void CallQueue::closeWhenDone() {
  const io::Guard guard(*this);
  isClosed_ = true;
}

/// Every call is in byDue_ at every point where memory can run out, so it ends by its deadline whatever
/// happens.
void CallQueue::enter(Call& call, Call::State state, TimePoint due) {
  Origin& origin = *call.origin;
  if (state == Call::State::Parked) parked_.try_emplace(call.compQ.get());
  if (call.state == Call::State::Waiting) origin.waiting.erase(origin.waiting.iterator_to(call));
  if (call.state == Call::State::Parked) {
    auto& parked = parked_.at(call.compQ.get());
    parked.erase(parked.iterator_to(call));
  }
  if (call.state == Call::State::OnWire) {
    wire_->abort(call);
    call.mayHaveArrived |= call.wasSent;
    --origin.onWire;
  }

  call.state = state;
  if (due = std::min(due, call.deadline); due != call.due) {
    byDue_.erase(byDue_.iterator_to(call));
    call.due = due;
    byDue_.insert(byDue_.end(), call);
  }
  if (state == Call::State::OnWire) ++origin.onWire;
  if (state == Call::State::Parked) parked_.at(call.compQ.get()).push_back(call);
  // A retry has waited its turn already.
  if (state == Call::State::Waiting)
    call.attempts > 0 ? origin.waiting.push_front(call) : origin.waiting.push_back(call);
  if (!origin.waiting.empty() && !origin.is_linked()) mayStart_.push_back(origin);
}

/// Until it is decided what comes next.
void CallQueue::rest(Call& call) { enter(call, Call::State::Resting, call.deadline); }

void CallQueue::unpark() {
  std::erase_if(parked_, [this](auto& entry) {
    auto& [sink, parked] = entry;
    while (!parked.empty() && !isHeldBack(sink))
      enter(parked_.at(sink).front(), Call::State::Waiting, core::kNever);
    return parked.empty();
  });
}

void CallQueue::startCalls(io::Guard& guard, TimePoint now) {
  while (!mayStart_.empty()) {
    Origin& origin = mayStart_.front();
    if (origin.waiting.empty() || origin.onWire == options_.maxConnectionsPerHost) {
      mayStart_.pop_front();
    } else if (Call& call = origin.waiting.front(); core::isCancelled(call.context)) {
      fail(guard, call, httpClientError::Expired, "nobody waits for its request any more");
    } else if (isHeldBack(call.compQ.get())) {
      enter(call, Call::State::Parked, core::kNever);
    } else {
      static_cast<Attempt&>(call) = {call.request, call.traceHeaders};
      wire_->start(call);
      ++call.attempts;
      enter(call, Call::State::OnWire, now + core::toNanos(options_.attemptTimeout));
    }
  }
}

void CallQueue::onDue(io::Guard& guard, Call& call, TimePoint now) {
  const bool wasOnWire = call.state == Call::State::OnWire;
  rest(call);
  const std::string lack = call.attempts == 0 ? "its turn had not come"
                           : call.wasSent     ? "there was no response"
                                              : "there was no connection";
  if (now >= call.deadline) {
    return call.isRequestsDeadline
               ? fail(guard, call, httpClientError::Expired, lack + " by the request's deadline")
               : fail(guard, call, httpClientError::TimedOut, lack + " within its timeout");
  }
  if (!wasOnWire) return enter(call, Call::State::Waiting, core::kNever);
  call.error = httpClientError::TimedOut;
  call.cause = lack + " within attemptTimeout";
  onAttemptOver(guard, call, now);
}

std::optional<core::Nanos> CallQueue::retryDelay(const Call& call) const {
  using enum httpClientError;
  const bool mayPass =
      call.error ? call.error == ConnectFailed || call.error == ConnectionLost || call.error == TimedOut
                 : call.code == 429 || (call.code >= 502 && call.code <= 504);
  if (!mayPass || call.attempts > options_.retries || (call.wasSent && !call.request->isIdempotent()))
    return std::nullopt;
  const double usual = std::ldexp(options_.firstRetryDelay.count(), std::min(call.attempts - 1, 30));
  // At random, so that calls which have failed together do not come back together.
  const double millis = std::min(usual, kLongestBackOffMillis) * (1 - core::chance() / 2);
  return std::max(core::fromMillis(millis), call.retryAfter);
}

void CallQueue::onAttemptOver(io::Guard& guard, Call& call, TimePoint now) {
  if (const auto delay = retryDelay(call); delay && *delay < call.deadline - now)
    return enter(call, Call::State::Resting, now + *delay);
  if (call.error) return fail(guard, call, *call.error, call.cause);
  finish(guard, call,
         api::makeEvent<httpClientResponse>(call.request, call.code, std::move(call.headers),
                                            std::move(call.body)));
}

void CallQueue::fail(io::Guard& guard, Call& call, httpClientError error, const std::string& cause) {
  rest(call);
  const std::string tries = call.attempts > 1 ? " after " + std::to_string(call.attempts) + " attempts" : "";
  const std::string message = call.request->toString() + " failed" + tries + ": " + cause;
  finish(guard, call,
         api::makeEvent<httpClientFailure>(call.request,
                                           httpClientException(error, call.mayHaveArrived, message)));
}

/// The result and the guard keep whatever of the call's must not be destroyed under the lock.
void CallQueue::finish(io::Guard& guard, Call& call, api::EventPtr result) {
  if (call.isAwaited) {  // it needs no lane, and thousands of those would be slow to search
    // The sink is closed if a stop has ended the coroutine meanwhile.
    guard.later([sink = call.compQ, result = std::move(result), context = call.context] {
      sink->enqueue_lossy(result);
    });
  } else {
    post(guard, call.compQ,
         {.event = std::move(result), .isInput = true, .wasRequested = true, .context = call.context});
  }
  byDue_.erase(byDue_.iterator_to(call));
  guard.release(std::move(call.compQ));
  backlog_ -= weightOf(*call.request);
  if (backlog_ <= kCapacity / 2) resumeStages();
  if (--call.origin->calls == 0) origins_.erase(call.request->getOrigin());
  calls_.erase({call.request.get(), call.number});
}

void CallQueue::onCue(io::Guard& /*guard*/, io::Cue cue) { isReadable_ |= cue == io::Cue::Readable; }

void CallQueue::settle(io::Guard& guard) {
  if (reactor_->phase() == io::StopPhase::Stopped) cancel(guard, nullptr, nullptr, "the runtime has stopped");
  const TimePoint now = deadlineNow(guard);
  for (bool hasChanged = wire_ != nullptr; hasChanged;) {
    const std::vector<Attempt*> over = wire_->advance(std::exchange(isReadable_, false));
    for (Attempt* attempt : over) rest(static_cast<Call&>(*attempt));
    for (Attempt* attempt : over) onAttemptOver(guard, static_cast<Call&>(*attempt), now);
    while (!byDue_.empty() && byDue_.begin()->due <= now) onDue(guard, *byDue_.begin(), now);
    unpark();
    hasChanged = !mayStart_.empty();
    startCalls(guard, now);
  }
  if (!calls_.empty()) {
    keptByCalls_ = self();
    await(io::Cue::Readable);
    wakeBy(wire_->nextTimeout());
    wakeByDeadline(byDue_.begin()->due);
    return;
  }
  guard.release(std::move(keptByCalls_));
  if (!wire_ || (!isClosed_ && reactor_->phase() != io::StopPhase::Stopped)) return;
  wire_ = nullptr;
  detach();
}

void CallQueue::count(Census& census) const {
  census.requests = calls_.size();
  census.busy |= !calls_.empty();
}

}  // namespace seda::sandstorm::lib::http::detail
