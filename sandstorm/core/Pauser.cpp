#include <sandstorm/core/Pauser.h>
#include <sandstorm/core/stage/Stage.h>

namespace seda::sandstorm::core {

Pauser::Pauser(std::string name) : node_(std::make_shared<WaitNode>()) { node_->name = std::move(name); }

void Pauser::pauseCaller(bool evenForSignals) {
  Fiber::noteFullSink();
  const BackPressure* sender = BackPressure::ofCaller();
  WaitPtr pause = sender != nullptr ? waitGraph::pause(sender->node(), node_, evenForSignals) : nullptr;
  if (!pause) return;
  // Signals end pauses too.
  if (pauses_.size() == pauses_.capacity())
    std::erase_if(pauses_, [](const WaitPtr& each) { return each->ended.load(); });
  pauses_.push_back(std::move(pause));
}

void Pauser::resumeAll() {
  for (const WaitPtr& pause : std::exchange(pauses_, {})) pause->wake();
}

void Pauser::setWaitingFor(api::SinkIF& sink, bool waiting) {
  if (const EventQueue* queue = EventQueue::of(sink))
    waitGraph::setFullSink(*node_, queue->options().backPressure->node(), waiting);
}

bool Pauser::holdsUp(api::SinkIF& sink) const {
  const EventQueue* queue = EventQueue::of(sink);
  return queue != nullptr && waitGraph::reaches(*queue->options().backPressure->node(), *node_);
}

std::optional<std::uint64_t> Pauser::callersTurn() {
  Stage* stage = StageScope::currentStage();
  if (stage == nullptr) return std::nullopt;
  const api::EventCounts counts = stage->queue().snapshot().counts;
  return counts.handled + counts.failed;
}

}  // namespace seda::sandstorm::core
