// An envelope is an event and its context, which is usually empty. Events and contexts are kept in two arrays
// side by side, so that a handler gets its events as one span, and events with no context never touch the
// second array.
#pragma once

#include <sandstorm/api/internal/AnswerableIF.h>
#include <sandstorm/core/Receipt.h>
#include <sandstorm/core/queue/EventContext.h>

#include <boost/container/small_vector.hpp>
#include <functional>

namespace seda::sandstorm::core {

[[gnu::always_inline]] inline bool hasNotice(api::EventBatch events) {
  return std::ranges::any_of(events, [](const api::EventPtr& event) { return hintsOf(*event).isNotice; });
}

/// A run of envelopes. `contexts` may be shorter than `events`, and then the rest have none.
struct Envelopes {
  [[nodiscard]] std::size_t size() const { return events.size(); }
  [[nodiscard]] Envelopes slice(std::size_t first, std::size_t count) const {
    const std::size_t from = std::min(first, contexts.size());
    return {events.subspan(first, count), contexts.subspan(from, std::min(count, contexts.size() - from))};
  }

  /// Null if it has none.
  [[nodiscard]] EventNotes* notes(std::size_t index) const {
    return index < contexts.size() ? contexts[index].notes.get() : nullptr;
  }

  [[nodiscard]] std::size_t bytes() const;
  [[nodiscard]] bool hasRequests() const {
    return std::ranges::any_of(contexts,
                               [](const EventContext& context) { return context.request != nullptr; });
  }
  void markReceipts(Receipt::Fate fate) const noexcept;

  api::EventBatch events;
  std::span<EventContext> contexts;
};

/// One that waits by itself.
struct Envelope {
  /// Moves from the first of `envelopes`, which has a context.
  void take(Envelopes envelopes) noexcept {
    event = std::move(envelopes.events.front());
    context = std::move(envelopes.contexts.front());
  }
  Envelopes asRun() { return {{&event, 1}, {&context, 1}}; }

  api::EventPtr event;
  EventContext context;
};

/// Moves envelopes on to the next part of a mailbox.
using Onward = std::function<void(Envelopes)>;

/// Below this size the capacity in events bounds memory well enough, so the bytes are not counted.
inline constexpr std::size_t kLeastCountedBytes = 4096;

/// Of the bits of EventHints::carries, those that matter to a queue which does not order by key.
inline constexpr auto kAllButKey = static_cast<std::uint8_t>(~api::detail::EventHints::kKey);

inline bool needsContext(api::QueueElementIF& event, std::uint8_t heeded = kAllButKey) {
  return (event.getHeldBytes() / kLeastCountedBytes |
          (hintsOf(event).carries.load(std::memory_order_relaxed) & heeded)) != 0;
}

inline bool isQuestion(const api::QueueElementIF& event) {
  return (hintsOf(event).traits & api::detail::EventHints::kQuestion) != 0;
}

/// A sender's events, in the envelopes that they will have. The events stay the sender's until a mailbox
/// moves them.
class Outgoing {
 public:
  /// Throws api::BadQueueElementException for a null event.
  explicit Outgoing(api::EventBatch events);

  Outgoing(Outgoing&&) = default;
  Outgoing& operator=(Outgoing&&) = delete;
  ~Outgoing() {
    if (!told_.empty()) takeBack();
  }

  [[nodiscard]] api::EventBatch events() const { return events_; }
  [[nodiscard]] std::size_t size() const { return events_.size(); }
  Envelopes envelopes() { return {events_, {contexts_.data(), contexts_.size()}}; }

  [[nodiscard]] bool hasContexts() const { return !contexts_.empty(); }
  EventContext& context(std::size_t index);
  [[nodiscard]] Request* request(std::size_t index) const {
    return index < contexts_.size() ? contexts_[index].request.get() : nullptr;
  }

  /// Also tells an api::AnswerableIF, and takes that back in the end if no mailbox has taken the event.
  void setRequest(std::size_t index, RequestRef request);
  EventNotes& notes(std::size_t index) { return context(index).makeNotes(); }

  /// The stage has `maxInFlight` and they need no place, so those that have one may be waiting for them.
  bool areAwaited = false;

  /// Those that have a key have it in their notes.
  bool haveKeys = false;

  /// Moves the events into `storage`, which must outlive this object.
  void keepIn(std::vector<api::EventPtr>& storage);

 private:
  struct Told {
    std::size_t index;
    std::shared_ptr<api::AnswerableIF> event;
    api::RequestContext before;
  };

  void takeBack() noexcept;

  api::EventBatch events_;
  std::vector<Told> told_;
  boost::container::small_vector<EventContext, 1> contexts_;
};

}  // namespace seda::sandstorm::core
