#pragma once

#include <sandstorm/core/CoroutineHandler.h>
#include <sandstorm/core/SimpleSink.h>

#include <list>
#include <mutex>

namespace seda::sandstorm::core {
namespace detail {

/// It is apart from its CompletionQueue since an unread event often leads back to the sink that it is in, and
/// so would keep both alive.
class CompletionSink final : public SimpleSink {
 public:
  using SinkIF::enqueue;
  void enqueue(api::EventPtr&& event) override;
  [[nodiscard]] int size() const override;
  [[nodiscard]] bool isClosed() const override;

  static Task<api::EventPtr> take(std::shared_ptr<CompletionSink> sink, WaitSpan timeout);
  void close() noexcept;

 private:
  mutable std::mutex mutex_;
  std::list<api::EventPtr> events_;
  bool isClosed_ = false;
  WaitSlot slot_;
};

}  // namespace detail

/// Events for a coroutine to await. Give its sink to whatever reports to one, such as a socket, or fill it
/// from a callback. It is never full, so it is for the few events that one call of a handler has asked for.
/// Any thread may enqueue, and one coroutine at a time may wait.
class CompletionQueue {
 public:
  CompletionQueue();
  CompletionQueue(const CompletionQueue&) = delete;
  CompletionQueue& operator=(const CompletionQueue&) = delete;

  /// Closes the sink, and releases the unread events.
  ~CompletionQueue() { sink_->close(); }

  [[nodiscard]] api::SinkPtr getSink() const { return sink_; }

  /// The oldest event, or null at the timeout. It throws only for a stop, and not at the request's deadline.
  Task<api::EventPtr> next(WaitSpan timeout = WaitSpan::max()) {
    return detail::CompletionSink::take(sink_, timeout);
  }

 private:
  const std::shared_ptr<detail::CompletionSink> sink_;
};

}  // namespace seda::sandstorm::core
