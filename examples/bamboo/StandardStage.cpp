#include "StandardStage.h"

namespace bamboo {

void StandardStage::init(ConfigDataIF& config) {
  stage_ = config.getStage();
  for (const std::type_index type : wanted_) Dispatcher::instance().subscribe(type, stage_->getSink());
}

void StandardStage::destroy() { Dispatcher::instance().unsubscribe(stage_->getSink()); }

}  // namespace bamboo
