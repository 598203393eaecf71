#include <sandstorm/core/spi/Host.h>
#include <sandstorm/core/stage/StageScope.h>

namespace seda::sandstorm::core {

OutsideStage::OutsideStage() noexcept : stage_(StageScope::currentStage()) {
  if (stage_ != nullptr) StageScope::current_->stage_ = nullptr;
}

OutsideStage::~OutsideStage() {
  if (stage_ != nullptr) StageScope::current_->stage_ = stage_;
}

}  // namespace seda::sandstorm::core
