#pragma once

#include <sandstorm/core/queue/Envelopes.h>

#include <functional>
#include <utility>
#include <vector>

namespace seda::sandstorm::core {

/// Envelopes that have left a mailbox.
struct Batch {
  /// Vectors larger than this are freed when they empty, so that a burst does not pin its memory.
  static constexpr std::size_t kKeptCapacity = 8192;

  Envelopes envelopes() { return {events, contexts}; }

  void clear();

  /// For the application: the events, each of which carries its context.
  std::vector<api::EventPtr> pack();

  /// Adds copies of events that the application has had.
  void unpack(api::EventBatch packed);

  std::vector<api::EventPtr> events;
  std::vector<EventContext> contexts;
};

/// Envelopes in arrival order. Taking all of them, the usual case, swaps two vectors. Not synchronised.
class EnvelopeBuffer {
 public:
  [[nodiscard]] std::size_t size() const { return events_.size() - head_; }
  [[nodiscard]] bool empty() const { return events_.empty(); }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  /// Whether a push would allocate.
  [[nodiscard]] bool mustGrow() const {
    return events_.data() + events_.size() == events_.data() + events_.capacity();
  }

  /// The vector may last have been read on another core, and the sender's next lock would wait for each of
  /// its cache lines in turn, so they are asked for ahead.
  void pushInPlace(api::EventPtr&& event) noexcept {
    if (mustGrow()) std::unreachable();
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may be past the end, which a prefetch allows
    __builtin_prefetch(reinterpret_cast<void*>(
                           reinterpret_cast<std::uintptr_t>(events_.data() + events_.size()) + kLookAhead),
                       1);
    events_.push_back(std::move(event));
  }

  /// Whether pushInPlace() can take a request too.
  [[nodiscard]] bool hasRoomForRequest() const {
    return contexts_.size() == events_.size() && contexts_.size() < contexts_.capacity();
  }
  [[gnu::always_inline]] void pushInPlace(api::EventPtr&& event, RequestRef&& request) noexcept {
    if (contexts_.size() == contexts_.capacity()) std::unreachable();
    contexts_.push_back({std::move(request), nullptr});
    mayHaveContexts_ = true;
    pushInPlace(std::move(event));
  }

  // These two move from `envelopes`.
  void append(Envelopes envelopes);
  void prepend(Envelopes envelopes);

  /// The notes of the envelope at `index`, made if there are none.
  EventNotes& notes(std::size_t index);

  /// Whether it holds just one event, which has no context.
  [[nodiscard]] bool hasLoneEvent() const { return events_.size() == 1 && !mayHaveContexts_; }
  [[gnu::always_inline]] api::EventPtr takeLoneEvent() noexcept {
    api::EventPtr event = std::move(events_.back());
    events_.pop_back();
    return event;
  }

  /// Null unless it holds just one event, whose context is just a request.
  [[nodiscard]] const Request* loneRequest() const {
    return events_.size() == 1 && contexts_.size() == 1 && !contexts_.back().notes
               ? contexts_.back().request.get()
               : nullptr;
  }
  [[gnu::always_inline]] RequestRef takeLoneRequest() noexcept {
    RequestRef request = std::move(contexts_.back().request);
    if (contexts_.back().notes) std::unreachable();
    contexts_.pop_back();
    mayHaveContexts_ = false;
    return request;
  }

  /// Null if it is empty, or if the oldest may have a context.
  api::EventPtr takeFirstIfPlain();

  /// Moves the oldest `count`, at most size(), into `out`, which is empty.
  void take(Batch& out, std::size_t count) {
    if (count == events_.size() && !mayHaveContexts_) [[likely]] {
      events_.swap(out.events);
      return;
    }
    takeSome(out, count);
  }

  using Choice = std::function<bool(const api::QueueElementIF&, const EventContext&)>;

  /// Moves those from `first` on that have a context and are chosen into `out`, which is empty.
  void takeIf(Batch& out, std::size_t first, const Choice& isChosen);

 private:
  void takeSome(Batch& out, std::size_t count);
  void closeGap();

  static constexpr std::size_t kLookAhead = 512;  ///< Bytes.

  std::vector<api::EventPtr> events_;
  std::uint32_t head_ = 0;        ///< The places before it are empty.
  bool mayHaveContexts_ = false;  ///< So that a hop need not look at the vector.
  std::vector<EventContext> contexts_;
  std::size_t bytes_ = 0;
};

}  // namespace seda::sandstorm::core
