#include <sandstorm/api/SourceIF.h>
#include <sandstorm/core/queue/Carrier.h>
#include <sandstorm/core/spi/Log.h>
#include <sandstorm/core/stage/ForeignStage.h>
#include <sandstorm/core/stage/ThreadManager.h>

namespace seda::sandstorm::core {

ForeignStage::ForeignStage(std::shared_ptr<api::StageWrapperIF> wrapper, StageHost& host, const Logger& log)
    : wrapper_(std::move(wrapper)),
      handle_(wrapper_->getStage()),
      host_(host),
      log_(log.named(handle_->getName())) {}

void ForeignStage::start() {
  const StageScope scope(host_, nullptr);
  try {
    wrapper_->init();
  } catch (...) {
    initFailed_ = abandoned_ = true;
    throw;
  }
}

std::optional<std::uint64_t> ForeignStage::restingCount() const {
  if (finishing_) return finished_ ? std::optional<std::uint64_t>(0) : std::nullopt;
  if (!abandoned_ && !halting_ && wrapper_->getSource()->size() > 0) return std::nullopt;
  return isInHandler() ? std::nullopt : std::optional<std::uint64_t>(0);
}

bool ForeignStage::isInHandler() const {
  const auto manager = std::dynamic_pointer_cast<ThreadManager>(wrapper_->getThreadManager());
  return manager && manager->isRunning(*wrapper_);
}

bool ForeignStage::tryFinish() {
  if (finishing_ || !closed_ || !(halting_ || restingCount())) return finished_;
  halting_ = true;
  const auto manager = std::dynamic_pointer_cast<ThreadManager>(wrapper_->getThreadManager());
  if ((manager && !manager->halt(*wrapper_)) || finishing_.exchange(true)) return finished_;
  const StageScope scope(host_, nullptr);
  const auto source = wrapper_->getSource();
  try {
    if (!initFailed_) wrapper_->destroy();
  } catch (...) {
    log_.error("destroy threw ", describeCurrentException());
    host_.noteFailure();
  }
  if (manager) manager->forget(*wrapper_);
  std::vector<api::EventPtr> discarded = source->dequeue_all();
  for (const api::EventPtr& event : discarded) Receipt::mark(event, Receipt::Fate::Discarded);
  if (const std::size_t left = discarded.size(); left > 0) {
    log_.error("stage ", name(), " discarded ", left, " events that it had accepted and not handled");
    host_.noteFailure();
  }
  return finished_ = true;
}

void ForeignStage::reportStuck() {
  log_.error("stage ", name(), " is still running, so it is not destroyed yet");
}

}  // namespace seda::sandstorm::core
