#include <sandstorm/api/internal/AnswerableIF.h>
#include <sandstorm/core/queue/Carrier.h>
#include <sandstorm/core/stage/Inheritance.h>
#include <sandstorm/core/stage/Stage.h>

namespace seda::sandstorm::core {
namespace {

using Hints = api::detail::EventHints;

RequestRef withinScopesDeadline(RequestRef own) {
  if (running.limit == kNever) return own;
  const TimePoint now = Clock::now();
  return Request::tighten(std::move(own), now, running.limit - now);
}

std::optional<Request*> ownInCall(const api::QueueElementIF& event) {
  const HandlerCall* call = running.watchesSends ? StageScope::currentCall() : nullptr;
  return call != nullptr ? call->requestOf(event) : std::nullopt;
}

}  // namespace

RequestRef inheritedBy(const api::QueueElementIF& event) {
  if (running.isChosen || running.isExpired || &event == running.event) return running.request;
  if (const auto own = ownInCall(event)) return withinScopesDeadline(*own);
  if ((hintsOf(event).traits & Hints::kAnswerable) == 0) return running.request;
  const api::RequestContext context = dynamic_cast<const api::AnswerableIF&>(event).getContext();
  Request* const own = requestOf(context);
  if (own != nullptr && running.request != nullptr && own->isSameRequest(*running.request))
    return running.request;
  return withinScopesDeadline(own);
}

RequestRef inheritOnSending(const api::EventPtr& event) {
  const HandlerCall* call = running.watchesSends ? StageScope::currentCall() : nullptr;
  if (call != nullptr) call->notePassedOn(*event);
  if (running.isChosen || ownInCall(*event)) return inheritedBy(*event);
  Stage* const stage = StageScope::currentStage();
  // A handler that still has a copy may be a cache, which sends the event for whoever asks.
  if (RequestRef kept = event.use_count() == 1 ? Carrier::keptRequest(event) : nullptr) {
    if (stage != nullptr) stage->delivery().keeping().notePassedOnLater();
    return withinScopesDeadline(std::move(kept));
  }
  if (call != nullptr) stage->delivery().keeping().noteOwn(*event);
  return inheritedBy(*event);
}

}  // namespace seda::sandstorm::core
