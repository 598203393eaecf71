#pragma once

#include <sandstorm/core/queue/Envelopes.h>

#include <optional>

namespace seda::sandstorm::core {

/// What is known of the call of a handler that is running. ssTimer tells work from heartbeats by it, and an
/// event of a batch finds its own request.
class HandlerCall {
 public:
  explicit HandlerCall(std::span<const EventContext> given) : contexts(given) {}

  /// For a call that has a request. Returns the one that stands for all of them.
  RequestRef noteRequests(Envelopes envelopes);

  /// Nullopt unless noteRequests() has seen the event. Its request may be null.
  [[nodiscard]] std::optional<Request*> requestOf(const api::QueueElementIF& event) const;

  /// The handler has sent on the event that it was given, or the first of them.
  void notePassedOn(const api::QueueElementIF& sent) const;

  [[nodiscard]] bool isForSignal() const {
    return std::ranges::any_of(contexts,
                               [](const EventContext& each) { return each.notes && each.notes->isSignal; });
  }

  [[nodiscard]] bool hasPassedOn() const { return hasPassedOn_; }

  /// A flag that shows that, also after the call.
  [[nodiscard]] std::shared_ptr<const std::atomic<bool>> passedOn() const;

  const std::span<const EventContext> contexts;

  /// Its event, or the first of them, if it is tracked: if the stage has been seen to set timers.
  std::weak_ptr<api::QueueElementIF> event;
  bool isTracked = false;

 private:
  struct Member {
    const api::QueueElementIF* address;
    Request* request;
    std::weak_ptr<api::QueueElementIF> life;  ///< Once it has gone, a new event may get its address.
  };

  boost::container::small_vector<Member, 1> members_;  ///< By address.
  const api::QueueElementIF* first_ = nullptr;
  mutable bool hasPassedOn_ = false;
  mutable std::shared_ptr<std::atomic<bool>> passedOn_;
};

}  // namespace seda::sandstorm::core
