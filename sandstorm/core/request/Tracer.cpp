#include <sandstorm/core/request/Tracer.h>
#include <sandstorm/core/spi/Chance.h>

#include <climits>
#include <cmath>

namespace seda::sandstorm::core {

Tracer::Tracer(Settings settings, std::function<void(Trace)> listener)
    : sampleRate_(settings.sampleRate),
      exports_(settings.exports),
      listener_(std::move(listener)),
      forced_(settings.forcedPerSecond, std::ceil(settings.forcedPerSecond), Clock::now()) {}

/// Geometric, so each request has the same chance whatever came before it.
std::uint32_t Tracer::drawGap() const {
  const double rate = sampleRate_;
  if (rate >= 1) return 0;
  if (rate <= 0) return UINT32_MAX;
  return static_cast<std::uint32_t>(std::min<double>(std::log(chance()) / std::log1p(-rate), UINT32_MAX));
}

bool Tracer::mayForce() {
  const std::lock_guard lock(mutex_);
  return forced_.take(Clock::now());
}

RequestRef Tracer::begin(RequestRef request, bool isDrawn, const std::string& path) {
  const TraceContext* given = request ? request->facts.trace : nullptr;
  TraceContext trace = given != nullptr ? *given : TraceContext::begin();
  const bool wasAsked = trace.sampled;
  isDrawn &= sampleRate_ > 0;
  trace.sampled = given == nullptr ? isDrawn : wasAsked && (isDrawn || mayForce());
  if (trace.sampled) {
    request = Request::make<Recording>(std::move(request), std::move(trace), path, weak_from_this());
  } else {
    // Whoever changes the flag must name a new parent.
    if (given == nullptr || wasAsked) trace.parent = newSpanId();
    request = Request::withTrace(std::move(request), std::move(trace));
  }
  request->facts.awaitsSampling = false;
  return request;
}

Recording::Recording(RequestRef parent, TraceContext trace, std::string path, std::weak_ptr<Tracer> tracer)
    : Request(std::move(parent)),
      trace_(std::move(trace)),
      path_(std::move(path)),
      tracer_(std::move(tracer)) {
  facts.trace = &trace_;
  facts.recording = this;
  facts.span = newSpanId();
}

Recording::~Recording() {
  try {
    // One that was refused at its first stage has no span.
    if (const auto tracer = spans_.empty() ? nullptr : tracer_.lock()) tracer->listener_(describe());
  } catch (const std::bad_alloc&) {  // only a sample is lost
  }
}

void Recording::add(Span span) {
  const std::lock_guard lock(mutex_);
  spans_.push_back(std::move(span));
}

Trace Recording::describe() {
  Trace trace{.id = trace_.idText(),
              .path = path_,
              .span = spanIdText(facts.span),
              .parent = spanIdText(trace_.parent),
              .state = trace_.state,
              .requestClass = facts.requestClass,
              .startedAt = Nanos(date_.time_since_epoch()).count(),
              .seconds = toSeconds(Clock::now() - began_),
              .spans = {},
              .spansLeftOut = static_cast<int>(std::clamp<std::int64_t>(begun_ - kMostSpans, 0, INT_MAX))};
  std::ranges::stable_sort(spans_, {}, &Span::sentAt);
  trace.spans.reserve(spans_.size());
  for (Span& span : spans_) {
    trace.spans.push_back({.stage = std::move(span.stage),
                           .id = spanIdText(span.id),
                           .parent = spanIdText(span.parent),
                           .start = toSeconds(span.sentAt - began_),
                           .waiting = toSeconds(span.begunAt - span.sentAt - span.paused),
                           .paused = toSeconds(span.paused),
                           .service = toSeconds(span.endedAt - span.begunAt),
                           .outcome = span.outcome});
  }
  return trace;
}

}  // namespace seda::sandstorm::core
