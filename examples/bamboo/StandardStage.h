#pragma once

#include <sandstorm/core/core.h>

#include "Dispatcher.h"

namespace bamboo {

/// The base of the application's stages, whichever plugin they are in.
class StandardStage : public EventHandlerIF, public SingleThreadedEventHandlerIF {
 public:
  void init(ConfigDataIF& config) override;
  void destroy() override;

 protected:
  /// For a constructor to call.
  template <class Event>
  void wants() {
    wanted_.emplace_back(typeid(Event));
  }

  /// Sends the event to its subscribers after the delay, and again after each delay for as long as one
  /// refuses it.
  void dispatch_later(EventPtr event, std::chrono::milliseconds delay);

  StagePtr stage_;
  seda::sandstorm::core::ssTimer timer_;  ///< In place of ASyncCore's timers.
  int refusals_ = 0;

 private:
  std::vector<std::type_index> wanted_;
};

/// A node has been heard of.
struct Rumour final : QueueElementIF {
  explicit Rumour(int heardOf) : node(heardOf) {}
  const int node;  ///< Constant, because several stages hold the event at once.
};

/// What the router offers to stages that call it directly.
class RoutingTable {
 public:
  virtual ~RoutingTable() = default;
  [[nodiscard]] virtual std::size_t knownNodes() const = 0;
};

}  // namespace bamboo
