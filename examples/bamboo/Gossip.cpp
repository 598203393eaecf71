#include <sandstorm/core/core.h>

#include <iostream>

#include "StandardStage.h"

namespace bamboo {

/// Spreads a rumour every `period` milliseconds, and stops the node once the router knows of `nodes` others.
class Gossip final : public StandardStage {
 public:
  void init(ConfigDataIF& config) override {
    StandardStage::init(config);
    manager_ = &config.getManager();
    period_ = config.getInt("period");
    nodes_ = config.getInt("nodes");
    // The short form of a cast of getWrapper()->getEventHandler().
    table_ = manager_->getStage("Router")->getHandler<RoutingTable>();
    manager_->getSignalMgr().registerSignal(StagesInitializedSignal(), stage_->getSink());
  }

  /// The signal is the first alarm, since by then all have subscribed. The same event then goes round and
  /// round.
  void handleEvent(EventPtr alarm) override {
    if (static_cast<int>(table_->knownNodes()) == nodes_) return manager_->shutdown(0);
    if (told_ < nodes_) ++(Dispatcher::instance().dispatch(makeEvent<Rumour>(told_)) ? told_ : refused_);
    timer_.registerEvent(period_, std::move(alarm), stage_->getSink());
  }

  void destroy() override {
    StandardStage::destroy();
    std::cout << "Gossip spread " << told_ << " rumours, and had to try again " << refused_ << " times\n";
  }

 private:
  ManagerIF* manager_ = nullptr;
  int period_ = 0;
  int nodes_ = 0;
  int told_ = 0;
  int refused_ = 0;
  std::shared_ptr<RoutingTable> table_;
  seda::sandstorm::core::ssTimer timer_;
};

}  // namespace bamboo

SANDSTORM_PLUGIN_CLASS(bamboo::Gossip, "bamboo.Gossip")
