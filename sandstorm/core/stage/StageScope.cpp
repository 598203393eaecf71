
#include <sandstorm/core/stage/Stage.h>

namespace seda::sandstorm::core {

StageHost* StageScope::currentHost() noexcept {
  if (current_ == nullptr) return nullptr;
  return current_->host_ != nullptr ? current_->host_ : &current_->stage_->host();
}

const Stage* callingStage() noexcept { return StageScope::currentStage(); }

bool callerIsSettingUp() noexcept {
  const HandlerCall* call = StageScope::currentCall();
  return StageScope::currentStep() == StageScope::Step::Init || (call != nullptr && call->isForSignal());
}

Tenure Tenure::current() noexcept {
  const Stage* stage = StageScope::currentStage();
  return stage != nullptr ? stage->tenure() : Tenure();
}

OutsideStage::OutsideStage() noexcept
    : stage_(StageScope::currentStage()), request_(std::exchange(running, {})) {
  if (stage_ == nullptr) return;
  StageScope::current_->host_ = &stage_->host();
  StageScope::current_->stage_ = nullptr;
}

OutsideStage::~OutsideStage() {
  running = request_;
  if (stage_ != nullptr) StageScope::current_->stage_ = stage_;
}

}  // namespace seda::sandstorm::core
