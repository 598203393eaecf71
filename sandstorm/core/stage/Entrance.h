#pragma once

#include <sandstorm/core/queue/Envelopes.h>

#include <optional>

namespace seda::sandstorm::core {

class EventQueue;

/// Gives each event that is sent to a stage its request: the one that it inherits, with whatever the stage's
/// settings add to it. It is used outside the queue's lock, by any number of senders.
class Entrance {
 public:
  struct Settings {
    std::optional<Nanos> deadline{};
    bool controlsPath = false;
    int maxInFlight = -1;
  };

  enum class Sender { Any, OwnTimer, Signal };

  explicit Entrance(Settings settings) : settings_(settings) {}

  [[nodiscard]] const Settings& settings() const { return settings_; }

  [[nodiscard]] bool limitsInFlight() const { return settings_.maxInFlight > 0; }

  /// Whether an event with no request may get one here.
  [[nodiscard]] bool beginsRequests() const {
    return settings_.deadline || settings_.controlsPath || limitsInFlight();
  }

  /// For a stage with no other setting: whether prepare() would leave a plain event from another stage with
  /// just this request.
  [[nodiscard]] bool addsNothingTo(const Request& request) const {
    return !settings_.deadline || request.facts.budget <= *settings_.deadline;
  }

  void prepare(EventQueue& queue, Outgoing& outgoing, Sender sender);

 private:
  const Settings settings_;
};

}  // namespace seda::sandstorm::core
