#include <sandstorm/core/stage/BackPressure.h>
#include <sandstorm/core/stage/Stage.h>

namespace seda::sandstorm::core {

BackPressure::BackPressure(const std::shared_ptr<StageHost>& host, const Logger& log)
    : node_(std::make_shared<WaitNode>()), log_(log), valve_(host, log) {
  node_->name = log.name();
  node_->runtime = host.get();
  node_->life = WaitNode::Life::Created;
}

BackPressure* BackPressure::ofCaller() {
  Stage* stage = StageScope::currentStage();
  return stage != nullptr && StageScope::currentStep() != StageScope::Step::Destroy ? &stage->backPressure()
                                                                                    : nullptr;
}

void BackPressure::setQueue(const std::shared_ptr<EventQueue>& queue) {
  node_->queue = queue;
  if (queue->limitsInFlight()) node_->limitedQueue = queue.get();
}

void BackPressure::pauseCaller(bool farOver) {
  Fiber::noteFullSink();
  const BackPressure* sender = ofCaller();
  const WaitPtr pause = sender != nullptr ? waitGraph::pause(sender->node_, node_, farOver) : nullptr;
  if (!pause) return;
  pause->ownsThread = Turn::current == nullptr;
  node_->queue.lock()->join(pause, Waiter::Kind::PausedStage);
  watchForStall();
}

void BackPressure::awaitCallersPause(TimePoint deadline) {
  const BackPressure* sender = ofCaller();
  if (sender == nullptr || !sender->node_->queue.lock()->options().consumer->interrupted) return;
  if (node_->group && sender->node_->group == node_->group) return;  // the receiver could not run meanwhile
  waitGraph::awaitResume(*sender->node_, *node_, deadline, node_->queue.lock()->options().consumer);
}

bool BackPressure::startsAfterCaller() const {
  const BackPressure* sender = ofCaller();
  return sender != nullptr && sender->node_->life == WaitNode::Life::Starting &&
         sender->node_->runtime == node_->runtime && node_->life != WaitNode::Life::Started;
}

BackPressure::Blocking::Blocking(BackPressure& receiver, const WaiterPtr& thread, bool endless) {
  const BackPressure* sender = ofCaller();
  // A stage that is being destroyed has no more events to hold up, but its group has, and so has one that
  // is only changing its handler.
  if (Stage* stage = StageScope::currentStage();
      stage != nullptr && sender == nullptr &&
      (stage->backPressure().node_->group || stage->queue().snapshot().held))
    sender = &stage->backPressure();
  if (sender == nullptr) {
    if (const auto queue = receiver.node_->queue.lock(); queue && queue->hasCapacity())
      receiver.watchForStall();
    return;
  }
  wait_ = std::make_shared<Wait>(sender->node_, receiver.node_);
  wait_->thread = thread;
  wait_->endless = endless;
  deadlocked_ = waitGraph::block(wait_);
  if (!deadlocked_ || receiver.toldOfDeadlock_.exchange(true)) return;
  const std::string& name = receiver.log_.name();
  receiver.log_.warn(
      "stage ", sender->log_.name(), " would wait for ever in blocking_enqueue, because stage ", name,
      " cannot take an event until it returns; so the queue of ", name, " grows past its queueThreshold");
}

BackPressure::Blocking::~Blocking() {
  if (wait_) wait_->wake();
}

}  // namespace seda::sandstorm::core
