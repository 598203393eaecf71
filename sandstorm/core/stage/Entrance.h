#pragma once

#include <sandstorm/core/base/SpinLock.h>
#include <sandstorm/core/queue/Envelopes.h>

#include <optional>

namespace seda::sandstorm::core {

class EventQueue;
class Stage;
class Tracer;

/// Gives each event that is sent to a stage its request: the one that it inherits, with whatever the stage's
/// settings add to it. It is used outside the queue's lock, by any number of senders.
class Entrance {
 public:
  struct Settings {
    std::optional<Nanos> deadline{};
    bool controlsPath = false;
    int maxInFlight = -1;
    std::shared_ptr<Tracer> tracer{};
  };

  enum class Sender { Any, OwnTimer, Signal };

  explicit Entrance(Settings settings);

  [[nodiscard]] std::optional<Nanos> deadline() const {
    const Nanos budget = budget_.get();
    return budget != Nanos::max() ? std::optional(budget) : std::nullopt;
  }
  void setDeadline(std::optional<Nanos> deadline) { budget_.set(deadline.value_or(Nanos::max())); }

  /// Call it when the tracer's rate has changed.
  void redraw();

  [[nodiscard]] bool limitsInFlight() const { return limitsInFlight_; }

  /// Whether an event with no request may get one here.
  [[nodiscard]] bool beginsRequests() const { return deadline() || controlsPath_ || limitsInFlight(); }

  /// For a stage with no other setting: whether prepare() would leave a plain event from another stage with
  /// just this request.
  [[nodiscard]] bool addsNothingTo(const Request& request) const {
    const Request::Facts& facts = request.facts;
    return facts.budget <= budget_.get() &&
           (!tracer_ || (facts.recording == nullptr && !facts.awaitsSampling));
  }

  /// If there is a tracer: whether none of the next `count` events from outside is to be sampled, and that
  /// they have entered. Concurrent senders may overwrite each other's counts.
  [[nodiscard]] bool samplesNoneOf(std::size_t count) const { return unsampled_.get() >= count; }
  void countUnsampled(std::size_t count) {
    const std::uint32_t left = unsampled_.get();
    unsampled_.set(left - std::min<std::size_t>(left, count));
  }

  void prepare(EventQueue& queue, Outgoing& outgoing, Sender sender) {
    if (running.request != nullptr || outgoing.hasContexts() || tracer_ || beginsRequests())
      giveRequests(queue, outgoing, sender);
  }

 private:
  void giveRequests(EventQueue& queue, Outgoing& outgoing, Sender sender);
  bool draw();
  RequestRef sample(RequestRef request, bool mayBegin, const Stage& stage);

  const std::shared_ptr<Tracer> tracer_;
  const bool controlsPath_;
  const bool limitsInFlight_;
  Published<Nanos> budget_;  ///< The deadline, or the longest span.
  Published<std::uint32_t> unsampled_;
};

}  // namespace seda::sandstorm::core
