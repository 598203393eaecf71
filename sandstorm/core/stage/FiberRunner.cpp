#include <sandstorm/core/stage/FiberRunner.h>
#include <sandstorm/core/stage/Stage.h>

#include <thread>

namespace seda::sandstorm::core {
namespace {

constexpr std::size_t kBytesOfOneFiber = 32 << 10;

class CurrentFiber {
 public:
  explicit CurrentFiber(Fiber& fiber) : outer_(std::exchange(Fiber::current, &fiber)) {}
  CurrentFiber(const CurrentFiber&) = delete;
  CurrentFiber& operator=(const CurrentFiber&) = delete;
  ~CurrentFiber() { Fiber::current = outer_; }

 private:
  Fiber* const outer_;
};

void keepNotes(Fiber& fiber, EventNotes* notes, OpenSpans& spans,
               std::weak_ptr<api::QueueElementIF> question) {
  if (question.expired() && spans.empty() &&
      (notes == nullptr || (notes->key.heldIn == 0 && !notes->receipt)))
    return;
  fiber.notes = std::make_unique<Fiber::Notes>();
  fiber.notes->question = std::move(question);
  fiber.notes->spans = std::exchange(spans, {});
  if (notes == nullptr) return;
  fiber.notes->key.takeOver(notes->key);
  fiber.notes->receipt = std::move(notes->receipt);
}

}  // namespace

Outcome FiberRunner::start(api::EventPtr event, EventContext* context, OpenSpans& spans) noexcept {
  std::weak_ptr<api::QueueElementIF> question;
  if (isQuestion(*event)) question = event;
  std::unique_ptr<Fiber> fiber;
  try {
    fiber = std::make_unique<Fiber>(stage_.queue());
    fiber->weight += std::min<std::size_t>(event->getHeldBytes() / kBytesOfOneFiber, UINT16_MAX - 1);
    if (context != nullptr) fiber->request = context->request;
    const RunningScope scope({.request = fiber->request.get()});
    const CurrentFiber current(*fiber);
    fiber->promise.reset(releaseFrame(handler_->handle(std::move(event))));
    fiber->promise->trampoline = fiber.get();
    fiber->run(fiber->promise->self, running);
  } catch (...) {
    return judge(std::current_exception(), question.lock());
  }
  if (fiber->promise->self.done()) return finish(std::move(fiber), question);
  keepNotes(*fiber, context != nullptr ? context->notes.get() : nullptr, spans, std::move(question));
  stage_.queue().endStep(*fiber.release());  // its waits own it from here on
  return {.suspended = 1};
}

Outcome FiberRunner::resume(std::size_t most, Turn& turn) noexcept {
  EventQueue& queue = stage_.queue();
  Outcome outcome;
  while (Suspension* waits = queue.takeEndedWaits()) {
    const StageScope scope(stage_);  // each step finds out for itself whether its sinks are full
    outcome += step(waits, false);
    if (--most == 0 || queue.isHalted() || turn.overran.load(std::memory_order_relaxed)) break;
  }
  return outcome;
}

void FiberRunner::stop() noexcept {
  EventQueue& queue = stage_.queue();
  const std::size_t left = queue.snapshot().suspended;
  if (left == 0) return;
  stage_.log().warn("the time allowed for stopping has passed, so ", left,
                    left == 1 ? " suspended call is" : " suspended calls are", " resumed with an error");
  while (!queue.stopWaits()) std::this_thread::yield();  // another thread is in the middle of ending one
  Outcome outcome;
  while (Suspension* waits = queue.takeEndedWaits()) outcome += step(waits, true);
  queue.countAfterTurns(outcome);
}

Outcome FiberRunner::step(Suspension* waits, bool isLast) noexcept {
  Fiber& fiber = waits->fiber_;
  {
    const CurrentFiber current(fiber);
    while (waits != nullptr) {
      const Suspension& wait = *std::exchange(waits, waits->next_);
      fiber.run(wait.coroutine_, wait.context_);
    }
  }
  if (!isLast && !fiber.promise->self.done()) {
    stage_.queue().endStep(fiber);
    return {.suspended = 1};
  }
  const std::uint32_t weight = fiber.weight;
  const Outcome outcome = finish(std::unique_ptr<Fiber>(&fiber),
                                 fiber.notes ? fiber.notes->question : std::weak_ptr<api::QueueElementIF>());
  stage_.queue().removeFiber(weight);
  return outcome;
}

Outcome FiberRunner::judge(const std::exception_ptr& error, const api::EventPtr& question) noexcept {
  try {
    std::rethrow_exception(error);
  } catch (const AwaitException& failure) {
    if (failure.getCause() == AwaitException::Cause::Expired) return {.expired = 1};
    if (failure.getCause() == AwaitException::Cause::Stopped) return {.discarded = 1};
    stage_.delivery().reportFailure(question.get());
  } catch (...) {
    stage_.delivery().reportFailure(question.get());
  }
  return {.failed = 1};
}

/// The frames go first, so that the next event of the key finds them gone.
Outcome FiberRunner::finish(std::unique_ptr<Fiber> fiber,
                            const std::weak_ptr<api::QueueElementIF>& question) noexcept {
  const Outcome outcome = !fiber->promise->self.done() ? Outcome{.discarded = 1}
                          : fiber->promise->error      ? judge(fiber->promise->error, question.lock())
                                                       : Outcome{.handled = 1};
  // What has ended it may be a sooner deadline that it has set itself.
  if (outcome.expired > 0 && fiber->request && fiber->request->isExpired(Clock::now()))
    fiber->request->noteMiss();
  {
    const RunningScope scope({.request = fiber->request.get(), .isExpired = outcome.expired > 0});
    fiber->promise = nullptr;
  }
  if (fiber->notes) {
    fiber->notes->spans.end(outcome.word());
    Receipt::mark(fiber->notes->receipt, outcome.fate());
  }
  return outcome;
}

}  // namespace seda::sandstorm::core
