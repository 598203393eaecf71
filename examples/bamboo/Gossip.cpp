#include <iostream>

#include "StandardStage.h"

namespace bamboo {

/// Spreads a rumour every `period` milliseconds, and stops the node once the router knows of `nodes` others.
class Gossip final : public StandardStage {
 public:
  void init(ConfigDataIF& config) override {
    StandardStage::init(config);
    manager_ = &config.getManager();
    period_ = std::chrono::milliseconds(config.getInt("period"));
    nodes_ = config.getInt("nodes");
    // This would throw if the router were in another exclusionGroup, or in none.
    table_ = manager_->getStage("Router")->getHandler<RoutingTable>();
    manager_->getSignalMgr().registerSignal(StagesInitializedSignal(), stage_->getSink());
  }

  /// Its one event is the signal, by when all have subscribed.
  void handleEvent(EventPtr /*signal*/) override {
    timer_.registerPeriodicCall(period_, [this] {
      if (static_cast<int>(table_->knownNodes()) == nodes_) return manager_->shutdown(0);
      if (told_ < nodes_) dispatch_later(makeEvent<Rumour>(told_++), period_);
    });
  }

  void destroy() override {
    StandardStage::destroy();
    std::cout << "Gossip spread " << told_ << " rumours, and had to try again " << refusals_ << " times\n";
  }

 private:
  ManagerIF* manager_ = nullptr;
  std::chrono::milliseconds period_{};
  int nodes_ = 0;
  int told_ = 0;
  std::shared_ptr<RoutingTable> table_;
};

}  // namespace bamboo

SANDSTORM_PLUGIN_CLASS(bamboo::Gossip, "bamboo.Gossip")
