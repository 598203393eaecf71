#include <set>

#include "StandardStage.h"

namespace bamboo {

class Router final : public StandardStage, public RoutingTable {
 public:
  Router() { wants<Rumour>(); }

  void handleEvent(EventPtr event) override {
    if (const auto* rumour = event_cast<Rumour>(event)) nodes_.insert(rumour->node);
  }

  [[nodiscard]] std::size_t knownNodes() const override { return nodes_.size(); }

 private:
  std::multiset<int> nodes_;  ///< It needs no lock, since all its callers share its exclusionGroup.
};

}  // namespace bamboo

SANDSTORM_PLUGIN_CLASS(bamboo::Router, "bamboo.Router")
