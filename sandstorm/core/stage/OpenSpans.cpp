#include <sandstorm/core/stage/OpenSpans.h>
#include <sandstorm/core/stage/Stage.h>

namespace seda::sandstorm::core {

void OpenSpans::begin(Stage& stage, EventContext& context) {
  const EventNotes& notes = *context.notes;
  Recording* const recording = context.request ? context.request->facts.recording : nullptr;
  if (notes.sentAt == kNever || recording == nullptr || !recording->mayAddSpan()) return;
  const TimePoint now = Clock::now();
  const SpanId parent = context.request->facts.span;
  context.request = Request::make(std::move(context.request));
  context.request->facts.span = newSpanId();
  const Nanos paused =
      std::clamp(stage.queue().timePaused() - notes.pausedBefore, Nanos(), now - notes.sentAt);
  spans_.emplace_back(context.request, Recording::Span{stage.getName(), context.request->facts.span, parent,
                                                       notes.sentAt, paused, now, now});
}

void OpenSpans::record(const char* outcome) noexcept try {
  const TimePoint now = Clock::now();
  for (auto& [request, span] : spans_) {
    span.endedAt = now;
    span.outcome = outcome;
    request->facts.recording->add(std::move(span));
  }
  spans_.clear();
} catch (const std::bad_alloc&) {  // only spans are lost
}

}  // namespace seda::sandstorm::core
