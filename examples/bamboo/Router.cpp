#include <set>

#include "StandardStage.h"

namespace bamboo {

class Router final : public StandardStage, public RoutingTable {
 public:
  Router() { wants<Rumour>(); }

  void handleEvent(EventPtr event) override {
    const std::lock_guard lock(mutex_);
    if (const auto* rumour = event_cast<Rumour>(event)) nodes_.insert(rumour->node);
  }

  [[nodiscard]] std::size_t knownNodes() const override {
    const std::lock_guard lock(mutex_);
    return nodes_.size();
  }

 private:
  mutable std::mutex mutex_;  ///< A direct call does not wait for this stage's turn.
  std::multiset<int> nodes_;
};

}  // namespace bamboo

SANDSTORM_PLUGIN_CLASS(bamboo::Router, "bamboo.Router")
