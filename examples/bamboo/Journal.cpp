#include <iostream>

#include "StandardStage.h"

namespace bamboo {

/// Counts rumours. It is given a rate limit, so that it refuses some, and the router must then not get them
/// either.
class Journal final : public StandardStage {
 public:
  Journal() { wants<Rumour>(); }

  void init(ConfigDataIF& config) override {
    StandardStage::init(config);
    table_ = config.getManager().getStage("Router")->getHandler<RoutingTable>();
  }

  void handleEvent(EventPtr /*event*/) override { ++entries_; }

  void destroy() override {
    StandardStage::destroy();
    std::cout << "The journal has " << entries_ << " entries, and the router " << table_->knownNodes()
              << '\n';
  }

 private:
  std::shared_ptr<RoutingTable> table_;
  int entries_ = 0;
};

}  // namespace bamboo

SANDSTORM_PLUGIN_CLASS(bamboo::Journal, "bamboo.Journal")
