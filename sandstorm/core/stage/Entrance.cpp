#include <sandstorm/core/request/Tracer.h>
#include <sandstorm/core/stage/Entrance.h>
#include <sandstorm/core/stage/HandlerCall.h>
#include <sandstorm/core/stage/Inheritance.h>
#include <sandstorm/core/stage/Stage.h>

namespace seda::sandstorm::core {
namespace {

using Hints = api::detail::EventHints;

/// A stage that has sent itself more events in a row is feeding itself, not doing a request's next step.
constexpr int kMostSelfSends = 10;

class QueuePlace final : public Place {
 public:
  QueuePlace(RequestRef parent, EventQueue& queue)
      : Place(std::move(parent), &queue), queue_(queue), owner_(queue.owner()) {}
  ~QueuePlace() override {
    if (const auto alive = isTaken() ? owner_.lock() : nullptr) queue_.givePlaceBack();
  }

 private:
  EventQueue& queue_;
  const std::weak_ptr<void> owner_;
};

int selfSendsSoFar() {
  int most = 0;
  if (const HandlerCall* call = StageScope::currentCall()) {
    for (const EventContext& context : call->contexts)
      most = std::max<int>(most, context.notes ? context.notes->selfSends : 0);
  }
  return most;
}

/// An event that came from elsewhere may be a long job done in pieces, so its deadline stays.
RequestRef afterSelfSend(RequestRef request, const api::QueueElementIF& event, EventNotes& notes) {
  const int sends = selfSendsSoFar() + 1;
  notes.selfSends = static_cast<std::uint8_t>(std::min(sends, kMostSelfSends + 1));
  if (sends <= kMostSelfSends) return request;
  if (!hintsOf(event).sentToAnother.load(std::memory_order_relaxed)) return nullptr;
  return sends == kMostSelfSends + 1 ? request->loosened() : request;
}

/// An event's own class counts from where it enters a stage that adds something. A node that `isNew` is
/// not shared yet.
RequestRef withClassOf(const api::QueueElementIF& event, RequestRef request, bool isNew) {
  const auto* classed = api::event_cast<api::ClassQueueElementIF>(event);
  const int own = classed != nullptr ? classed->getRequestClass() : -1;
  if (own < 0 || (request && request->facts.requestClass == own)) return request;
  if (!isNew) request = Request::make(std::move(request));
  request->facts.requestClass = own;
  return request;
}

}  // namespace

Entrance::Entrance(Settings settings)
    : tracer_(std::move(settings.tracer)),
      controlsPath_(settings.controlsPath),
      limitsInFlight_(settings.maxInFlight > 0) {
  setDeadline(settings.deadline);
  redraw();
}

void Entrance::redraw() {
  if (tracer_) unsampled_.set(tracer_->drawGap());
}

bool Entrance::draw() {
  const std::uint32_t left = unsampled_.get();
  unsampled_.set(left > 0 ? left - 1 : tracer_->drawGap());
  return left == 0;
}

/// A request begins with an event from outside the stages, or at a stage that adds something to it. Any other
/// event with no request may be the second hop of one that was not chosen.
RequestRef Entrance::sample(RequestRef request, bool mayBegin, const Stage& stage) {
  const bool fromOutside = StageScope::currentStage() == nullptr && !running.isChosen;
  if (request ? !request->facts.awaitsSampling : !fromOutside && !beginsRequests()) return request;
  const bool isDrawn = draw();
  if (!request && !(mayBegin && (isDrawn || beginsRequests()))) return nullptr;
  return tracer_->begin(std::move(request), isDrawn, stage.getName());
}

void Entrance::giveRequests(EventQueue& queue, Outgoing& outgoing, Sender sender) {
  const Stage* const stage = queue.options().stage;
  if (stage == nullptr) return;
  const bool fromItself = StageScope::currentStage() == stage && StageScope::isInTurn();
  const std::optional<Nanos> budget = deadline();
  outgoing.areAwaited = limitsInFlight();
  for (std::size_t i = 0; i < outgoing.size(); ++i) {
    const api::EventPtr& event = outgoing.events()[i];
    const Hints& hints = hintsOf(*event);
    RequestRef request = inheritOnSending(event);
    if (request && fromItself && !running.isChosen)
      request = afterSelfSend(std::move(request), *event, outgoing.notes(i));
    if (request && sender == Sender::Signal) outgoing.notes(i).neverExpires = true;

    const bool enters = sender == Sender::Any && !fromItself && hints.mayBeginRequest();
    const Request* const inherited = request.get();
    if (tracer_ && !fromItself && tracer_->isOn())
      request = sample(std::move(request), sender != Sender::Signal && hints.mayBeginRequest(), *stage);
    const bool isNew = request != inherited;
    const bool adds =
        controlsPath_ || limitsInFlight() || (budget && (!request || request->facts.budget > *budget));
    if (enters && (isNew || adds)) request = withClassOf(*event, std::move(request), isNew);
    if (enters && budget) request = Request::tighten(std::move(request), Clock::now(), *budget);
    const bool takesPlace = limitsInFlight() && (enters || (hints.traits & Hints::kKeepsOrder) != 0);
    if (takesPlace && !(request && request->hasPlaceIn(&queue))) {
      outgoing.areAwaited = false;
      auto place = Request::make<QueuePlace>(std::move(request), queue);
      outgoing.notes(i).place = place.get();
      request = std::move(place);
    }
    if (!request) continue;
    if (tracer_ && request->facts.recording != nullptr) {
      outgoing.notes(i).sentAt = Clock::now();
      outgoing.notes(i).pausedBefore = queue.timePaused();
    }
    outgoing.setRequest(i, std::move(request));
  }
}

}  // namespace seda::sandstorm::core
