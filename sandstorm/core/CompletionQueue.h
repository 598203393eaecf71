#pragma once

#include <sandstorm/core/CoroutineHandler.h>
#include <sandstorm/core/SimpleSink.h>

#include <list>
#include <mutex>

namespace seda::sandstorm::core {

/// A sink whose events a coroutine awaits. Give it to whatever reports to a sink, such as a socket, or fill
/// it from a callback. It refuses nothing, so it is for the few events that one call of a handler has asked
/// for. Any thread may enqueue, and one coroutine at a time may wait.
class CompletionQueue final : public SimpleSink, public std::enable_shared_from_this<CompletionQueue> {
 public:
  static std::shared_ptr<CompletionQueue> create();

  using SinkIF::enqueue;
  void enqueue(api::EventPtr&& event) override;
  [[nodiscard]] int size() const override;

  /// The oldest event, or null at the timeout. It throws only for a stop, and not at the request's deadline.
  Task<api::EventPtr> next(WaitSpan timeout = WaitSpan::max()) { return take(shared_from_this(), timeout); }

 private:
  static Task<api::EventPtr> take(std::shared_ptr<CompletionQueue> queue, WaitSpan timeout);

  mutable std::mutex mutex_;
  std::list<api::EventPtr> events_;
  detail::WaitSlot slot_;
};

}  // namespace seda::sandstorm::core
