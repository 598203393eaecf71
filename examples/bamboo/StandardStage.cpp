#include "StandardStage.h"

namespace bamboo {

void StandardStage::init(ConfigDataIF& config) {
  stage_ = config.getStage();
  for (const std::type_index type : wanted_) Dispatcher::instance().subscribe(type, stage_->getSink());
}

void StandardStage::dispatch_later(EventPtr event, std::chrono::milliseconds delay) {
  timer_.registerCall(delay, [this, event = std::move(event), delay] {
    if (Dispatcher::instance().dispatch(event)) return;
    ++refusals_;
    dispatch_later(event, delay);
  });
}

void StandardStage::destroy() { Dispatcher::instance().unsubscribe(stage_->getSink()); }

}  // namespace bamboo
