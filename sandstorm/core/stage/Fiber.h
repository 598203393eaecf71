#pragma once

#include <sandstorm/core/Task.h>
#include <sandstorm/core/stage/OpenSpans.h>

#include <boost/intrusive/slist_hook.hpp>

namespace seda::sandstorm::core {

class EventQueue;
class RequestEvent;
class Suspension;

/// One call of a coroutine handler, with all the tasks that it awaits. It runs in steps, each within a turn
/// of its stage, and never on two threads at once.
struct Fiber : detail::Trampoline, boost::intrusive::slist_base_hook<> {
  /// The rarer parts of its event's context, which last as long as the call.
  struct Notes {
    KeyHold key;
    api::EventPtr receipt;
    OpenSpans spans;
    std::weak_ptr<api::QueueElementIF> question;
  };

  struct DestroyFrame {
    void operator()(detail::PromiseBase* owned) const { owned->self.destroy(); }
  };

  /// The one whose step the calling thread is in, or null.
  [[gnu::tls_model("initial-exec")]] static constinit inline thread_local Fiber* current = nullptr;

  static void* operator new(std::size_t size) { return detail::PromiseBase::operator new(size); }
  static void operator delete(void* block) noexcept {
    detail::PromiseBase::operator delete(block, sizeof(Fiber));
  }

  /// The calling code has sent to something that is over its capacity.
  static void noteFullSink() {
    if (current != nullptr) current->hasSentToFullSink = true;
  }

  explicit Fiber(EventQueue& stagesQueue) : queue(stagesQueue) {}

  /// Until it is suspended or done.
  void run(std::coroutine_handle<> coroutine, const api::detail::RunningRequest& context) noexcept {
    const RunningScope scope(context);
    for (; coroutine; coroutine = std::exchange(next, nullptr)) coroutine.resume();
  }

  EventQueue& queue;

  // These belong to the thread that runs it.
  RequestRef request;
  std::unique_ptr<Notes> notes;
  std::unique_ptr<detail::PromiseBase, DestroyFrame> promise;  ///< Of the handler's own task.
  std::uint16_t weight = 1;                                    ///< Against the stage's bound.
  std::uint8_t waitsAfterStop = 0;
  bool hasSentToFullSink = false;  ///< In this step.
  bool waitsOutPause = false;

  // These are guarded by the queue's lock.
  bool isBusy = true;  ///< It runs, or stands in a line to.
  bool isCounted = false;
  std::uint8_t stepsPastPause = 0;  ///< In which it has sent to a full sink, though its stage was paused.
  Suspension* ended = nullptr;      ///< Waits from which it is yet to be resumed, the latest first.
};

}  // namespace seda::sandstorm::core
