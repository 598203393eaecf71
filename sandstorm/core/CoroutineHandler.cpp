#include <sandstorm/api/internal/ConfigValues.h>
#include <sandstorm/core/CompletionQueue.h>
#include <sandstorm/core/NullElement.h>
#include <sandstorm/core/RoomWaiter.h>
#include <sandstorm/core/stage/Stage.h>

namespace seda::sandstorm::core {
namespace {

using Cause = AwaitException::Cause;

std::string describeSink(api::SinkIF& sink) {
  const EventQueue* queue = EventQueue::of(sink);
  return queue != nullptr ? queue->options().description : "the sink";
}

/// When a wait for another stage ends at the latest, and why.
struct Patience {
  explicit Patience(WaitSpan timeout) : until(timeAfter(timeout)) {
    if (running.request == nullptr) return;
    const bool isCancelled = running.request->isCancelled() && running.request->facts.deadline != kNever;
    const TimePoint deadline = isCancelled ? TimePoint() : running.request->facts.deadline;
    if (deadline >= until) return;
    until = deadline;
    cause = Cause::Expired;
  }

  /// It is apart from the coroutines, whose frames would otherwise keep room for its strings.
  [[noreturn]] void giveUp(api::SinkIF& sink, const char* what, WaitSpan timeout) const {
    throw AwaitException(cause, describeSink(sink) + what +
                                    (cause == Cause::Expired
                                         ? " by the request's deadline"
                                         : " within " + api::values::formatDouble(timeout.count()) + " ms"));
  }

  TimePoint until;
  Cause cause = Cause::TimedOut;
};

/// Owns a question for all who have been sent it. The asker may have a pointer too, so the event's own end
/// would come too late to tell that they have dropped it.
struct SentQuestion {
  SentQuestion(api::EventPtr sent, const Suspension& wait)
      : question(std::move(sent)), slot(*wait.slot()), round(wait.round()) {}
  SentQuestion(const SentQuestion&) = delete;
  SentQuestion& operator=(const SentQuestion&) = delete;
  ~SentQuestion() {
    if (Suspension* asker = slot.claim(round)) tellOfLoss(*asker);
  }

  static void tellOfLoss(Suspension& asker) {
    const Stage* stage = StageScope::currentStage();
    const std::string who =
        stage != nullptr && StageScope::isInTurn() ? "stage " + stage->getName() : "its holder";
    if (running.isExpired) return asker.fail(Cause::Expired, "the question expired in " + who);
    if (std::uncaught_exceptions() > 0) return asker.fail(Cause::Failed, who + " threw for the question");
    asker.fail(Cause::Dropped, who + " dropped the question with no reply");
  }

  const api::EventPtr question;
  detail::WaitSlot& slot;
  const detail::WaitSlot::Round round;
};

detail::WaitSlot& slotOfQuestion(const api::EventPtr& question) {
  auto* const event = dynamic_cast<RequestEvent*>(question.get());
  if (event == nullptr)
    throw api::BadQueueElementException("ask needs an event that derives from RequestEvent", question);
  return slotOf(*event);
}

/// Whatever goes wrong ends the wait.
void sendQuestion(api::SinkIF& sink, const api::EventPtr& question, Suspension& wait) noexcept {
  api::EventPtr sent;
  std::string reason;
  try {
    sent = api::EventPtr(api::makeEvent<SentQuestion>(question, wait), question.get());
    if (EventQueue* queue = EventQueue::of(sink); queue != nullptr && queue->options().stage != nullptr)
      queue->options().stage->delivery().expectQuestions();
    if (sink.enqueue_lossy(std::move(sent))) return;
    reason = sink.isClosed() ? "it is closed" : "it is full";
  } catch (...) {
    reason = "it threw " + describeCurrentException();
  }
  if (wait.claim()) wait.fail(Cause::Refused, describeSink(sink) + " refused the question: " + reason);
}

/// False if the sink is full.
bool offerToSink(api::SinkIF& sink, api::EventPtr& event) {
  try {
    if (sink.enqueue_lossy(std::move(event))) return true;
    if (EventQueue::of(sink) != nullptr && !sink.isClosed()) return false;
    sink.enqueue(std::move(event));  // NOLINT(bugprone-use-after-move): only this tells why it was refused
    return true;
  } catch (const api::SinkFullException&) {
    return false;
  } catch (const api::SinkClosedException& error) {
    throw AwaitException(Cause::Refused, error.what());
  }
}

Task<> sendWhenAdmitted(api::SinkPtr sink, api::EventPtr event, WaitSpan timeout) {
  const Patience patience(timeout);
  CompletionQueue woken;
  RoomWaiter waiter(sink, [bell = woken.getSink()] { bell->enqueue_lossy(api::makeEvent<NullElement>()); });
  do {
    const Nanos left = patience.until - Clock::now();
    if (left <= Nanos()) patience.giveUp(*sink, " had no room", timeout);
    Task<api::EventPtr> wakeUp = woken.next(std::min(waiter.awaitAdmission().value_or(left), left));
    co_await wakeUp;
  } while (!offerToSink(*sink, event));
}

}  // namespace

void CoroutineHandler::handleEvent(api::EventPtr /*event*/) {
  throw std::logic_error(
      "a CoroutineHandler can be run only by its own stage; send the event to that stage's sink");
}

void CoroutineHandler::handleEvents(api::EventBatch /*events*/) { handleEvent(nullptr); }

Task<api::EventPtr> ask(api::SinkPtr sink, api::EventPtr question, WaitSpan timeout) {
  if (!sink) throw std::invalid_argument("ask needs a sink");
  detail::WaitSlot& slot = slotOfQuestion(question);
  const Patience patience(timeout);
  Suspension wait(patience.until, &slot);
  if (wait.hasBegun()) sendQuestion(*sink, question, wait);
  co_await wait;
  if (wait.isTimeUp()) patience.giveUp(*sink, " did not reply", timeout);
  co_return wait.takeResult();
}

Task<> send(api::SinkPtr sink, api::EventPtr event, WaitSpan timeout) {
  if (!sink) throw std::invalid_argument("send needs a sink");
  if (!offerToSink(*sink, event)) {
    Task<> retries = sendWhenAdmitted(std::move(sink), std::move(event), timeout);
    co_await retries;
  }
  if (!Fiber::current->hasSentToFullSink) co_return;
  Fiber::current->waitsOutPause = true;
  Suspension wait(TimePoint(), nullptr);
  co_await wait;
  wait.takeResult();
}

Task<> sleepFor(WaitSpan span) {
  Suspension wait(span.count() > 0 ? timeAfter(span) : TimePoint(), nullptr);
  co_await wait;
  wait.takeResult();
}

}  // namespace seda::sandstorm::core
