#include <sandstorm/core/base/Threads.h>
#include <sandstorm/core/stage/StageHold.h>

#include <format>

namespace seda::sandstorm::core {

void StageHold::Patience::await(const Stage& stage, const std::function<const char*()>& hindrance) const {
  const char* last = nullptr;
  pollUntil(deadline_, [&] { return (last = hindrance()) == nullptr || isStopping_(); });
  if (isStopping_()) throw std::runtime_error("the stages are stopping");
  if (last != nullptr) giveUp(stage, last);
}

void StageHold::Patience::giveUp(const Stage& stage, const char* hindrance) const {
  throw std::runtime_error(
      std::format("stage {} does not come to rest within {} ms (global.control.swapTimeout): {}",
                  stage.getName(), timeout_.count(), hindrance));
}

StageHold::StageHold(std::shared_ptr<Stage> stage) : stage_(std::move(stage)) {
  const std::lock_guard lock(stage_->lifeMutex_);
  if (stage_->state_ != Stage::State::Started)
    throw std::runtime_error("stage " + stage_->getName() + " is not running");
  stage_->state_ = Stage::State::Held;
}

StageHold::~StageHold() {
  stage_->queue().endHold();
  const std::lock_guard lock(stage_->lifeMutex_);
  stage_->state_ = Stage::State::Started;
}

void StageHold::awaitRest(const Patience& patience) {
  patience.await(*stage_, [this]() -> const char* {
    switch (stage_->queue().tryToHold()) {
      case EventQueue::Hindrance::Sorter:
        return "its batch sorter holds events back";
      case EventQueue::Hindrance::SuspendedCalls:
        return "calls of its handler are suspended";
      case EventQueue::Hindrance::Turn:
        return "a call of its handler has not returned";
      case EventQueue::Hindrance::None:
        break;
    }
    return nullptr;
  });
}

}  // namespace seda::sandstorm::core
