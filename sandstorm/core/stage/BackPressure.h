// Refusing and pausing are kept apart. A threshold, a predicate or a controller refuses, for a sender that is
// ready to hear no. A capacity refuses nothing: the event goes in, and the stage that sent it gets no further
// event until the receiver has caught up. Its own queue then fills and pauses its senders, up to the sources.
// No thread waits.
#pragma once

#include <sandstorm/core/stage/StallValve.h>
#include <sandstorm/core/stage/WaitGraph.h>

namespace seda::sandstorm::core {

/// One stage's part in back-pressure: as a receiver it pauses its senders, and as a sender it is paused.
class BackPressure {
 public:
  /// While one exists, the calling thread waits in the receiver's line.
  class Blocking {
   public:
    /// An `endless` wait can be ended only by a dequeue.
    Blocking(BackPressure& receiver, const WaiterPtr& thread, bool endless);
    Blocking(const Blocking&) = delete;
    Blocking& operator=(const Blocking&) = delete;
    ~Blocking();

    /// Whether no dequeue can ever come, so that the event must go in past the threshold.
    [[nodiscard]] bool isDeadlocked() const { return deadlocked_; }

   private:
    WaitPtr wait_;
    bool deadlocked_ = false;
  };

  BackPressure(const std::shared_ptr<StageHost>& host, const Logger& log);

  /// Null unless a stage is calling, and will have further events.
  static BackPressure* ofCaller();

  /// `queue` keeps this object alive. Call it before the stage is shared.
  void setQueue(const std::shared_ptr<EventQueue>& queue);
  [[nodiscard]] const NodePtr& node() const { return node_; }

  // As a receiver.
  void pauseCaller(bool farOver);
  void awaitCallersPause(TimePoint deadline);
  void watchForStall() { valve_.arm(node_->queue); }

  /// Whether the caller is an `init` that has to return before this stage can start.
  [[nodiscard]] bool startsAfterCaller() const;

  // As a sender.
  /// A few names at most, since a broadcast may have thousands.
  [[nodiscard]] std::vector<std::string> pausedFor() const { return waitGraph::pausedFor(*node_, 8); }
  void resumeForSignal() { waitGraph::endPauses(*node_, false); }
  void resume() { waitGraph::endPauses(*node_, true); }
  void resumeForGood() {
    node_->closed = true;
    resume();
  }

 private:
  const NodePtr node_;
  const Logger& log_;
  StallValve valve_;
  std::atomic<bool> toldOfDeadlock_{false};
};

}  // namespace seda::sandstorm::core
