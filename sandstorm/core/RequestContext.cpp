// api::RequestContext and its scopes, which are a view of the core's Request.
#include <sandstorm/core/stage/Inheritance.h>

namespace seda::sandstorm::api {
namespace {

using core::Clock;
using core::Request;
using core::RequestRef;

const Request::Facts& factsOf(const Request* request) {
  static constexpr Request::Facts kNone;
  return request != nullptr ? request->facts : kNone;
}

RequestRef newRoot() {
  RequestRef root = Request::make(nullptr);
  root->facts.awaitsSampling = true;
  return root;
}

}  // namespace

RequestContext::RequestContext(const Origin& origin) {
  auto trace = core::TraceContext::parse(origin.traceParent, origin.traceState);
  RequestRef root = trace ? Request::withTrace(nullptr, *std::move(trace)) : Request::make(nullptr);
  root->facts.awaitsSampling = true;
  root->facts.requestClass = origin.requestClass;
  if (origin.timeLeft) {
    root->facts.budget = core::toNanos(*origin.timeLeft);
    root->facts.deadline = Clock::now() + root->facts.budget;
  }
  request_ = root.detach();
}

RequestContext::RequestContext(Request* request) noexcept : request_(RequestRef(request).detach()) {}
RequestContext::RequestContext(const RequestContext& other) noexcept : RequestContext(other.request_) {}
RequestContext::RequestContext(RequestContext&& other) noexcept
    : request_(std::exchange(other.request_, nullptr)) {}

RequestContext& RequestContext::operator=(RequestContext other) noexcept {
  std::swap(request_, other.request_);
  return *this;
}

RequestContext::~RequestContext() {
  if (request_ != nullptr) intrusive_ptr_release(request_);
}

RequestContext RequestContext::current() { return RequestContext(core::running.request); }

RequestContext RequestContext::of(const QueueElementIF& event) {
  return RequestContext(core::inheritedBy(event).get());
}

std::optional<core::TimePoint> RequestContext::getDeadline() const {
  const core::TimePoint deadline = factsOf(request_).deadline;
  return deadline != core::kNever ? std::optional(deadline) : std::nullopt;
}

std::optional<core::Nanos> RequestContext::getTimeLeft() const {
  const auto deadline = getDeadline();
  if (!deadline) return std::nullopt;
  const core::TimePoint now = Clock::now();
  return request_->isExpired(now) ? core::Nanos() : *deadline - now;
}

bool RequestContext::isExpired() const { return getTimeLeft() == core::Nanos(); }

void RequestContext::cancel() const {
  if (request_ != nullptr) request_->cancel();
}

int RequestContext::getRequestClass() const { return factsOf(request_).requestClass; }

std::string RequestContext::getTraceId() const {
  const core::TraceContext* trace = factsOf(request_).trace;
  return trace != nullptr ? trace->idText() : "";
}

bool RequestContext::isSampled() const {
  const core::TraceContext* trace = factsOf(request_).trace;
  return trace != nullptr && trace->sampled;
}

std::string RequestContext::getTraceParent() const {
  const Request::Facts& facts = factsOf(request_);
  return facts.trace != nullptr ? facts.trace->traceParent(facts.span) : "";
}

std::string RequestContext::getTraceState() const {
  const core::TraceContext* trace = factsOf(request_).trace;
  return trace != nullptr ? trace->state : "";
}

RequestScope::RequestScope(RequestContext context) noexcept
    : context_(std::move(context)),
      outer_(std::exchange(
          core::running,
          {.request = requestOf(context_), .watchesSends = core::running.watchesSends, .isChosen = true})) {}

RequestScope::~RequestScope() { core::running = outer_; }

DeadlineScope::DeadlineScope(RequestContext::Span timeLeft) : outer_(core::running) {
  const core::TimePoint now = Clock::now();
  const core::Nanos budget = core::toNanos(timeLeft);
  context_ = RequestContext(
      Request::tighten(outer_.request != nullptr ? outer_.request : newRoot(), now, budget).get());
  core::running.request = requestOf(context_);
  core::running.event = nullptr;
  core::running.limit = std::min(outer_.limit, now + budget);
}

DeadlineScope::~DeadlineScope() { core::running = outer_; }

}  // namespace seda::sandstorm::api
