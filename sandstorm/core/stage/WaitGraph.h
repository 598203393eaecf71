// Who waits for whom, over all runtimes of the process, since their stages can send to each other.
//
// Invariant: no pause is part of a circle. A pause that would close one is not made, and a thread that closes
// one ends the pauses in it. A source in a circle delivers past the capacity. A stage that has not begun to
// start counts as waiting for whichever is in its `init`, and a member of an exclusion group for the one that
// is blocked in a turn.
//
// A stage with `maxInFlight` also waits for whichever stage has the events that hold its places. That is no
// edge. Instead each stage knows which such stages it is paused for, and handles those events all the same.
//
// One mutex guards the graph, and is taken only when a queue is over a limit. It comes before a queue's lock.
#pragma once

#include <sandstorm/core/queue/WaitingLine.h>
#include <sandstorm/core/stage/ParkedThread.h>

#include <boost/intrusive/list.hpp>
#include <string>

namespace seda::sandstorm::core {

class EventQueue;
struct WaitNode;
using NodePtr = std::shared_ptr<WaitNode>;

/// An edge: a pause, or a thread of the stage that is in blocking_enqueue. A pause stands in its receiver's
/// line.
class Wait final : public Waiter, public boost::intrusive::list_base_hook<> {
 public:
  Wait(NodePtr sender, NodePtr receiver)
      : Waiter(Kind::PausedStage), from(std::move(sender)), to(std::move(receiver)) {}

  /// Ends the wait.
  void wake() noexcept override;
  [[nodiscard]] bool isOver() const override { return ended; }

  const NodePtr from;
  const NodePtr to;
  WaiterPtr thread;               ///< Null for a pause.
  bool endless = false;           ///< Only a dequeue can end the thread's wait.
  bool farOver = false;           ///< The pause holds even against a signal.
  std::size_t sentByReplies = 0;  ///< During the pause, while the receiver was far over its capacity.
  std::atomic<bool> ended{false};
  std::vector<std::shared_ptr<ParkedThread>> sleepers;  ///< Under the graph's mutex.
};
using WaitPtr = std::shared_ptr<Wait>;

/// A stage, or something else that can pause one.
struct WaitNode {
  enum class Life { Created, Starting, Started };

  std::string name;
  const void* runtime = nullptr;
  std::weak_ptr<EventQueue> queue{};   ///< A stage's.
  const void* limitedQueue = nullptr;  ///< The same, if it has `maxInFlight`.
  NodePtr group{};                     ///< That of its exclusion group.
  std::atomic<Life> life{Life::Started};
  std::atomic<bool> closed{false};  ///< It has little time to empty its queue, so it is paused no more.

  // Under the graph's mutex.
  std::vector<WaitPtr> waits{};
  boost::intrusive::list<Wait> pausedSenders{};
  WaitNode* blockedMember = nullptr;  ///< Of a group: the one whose thread is in blocking_enqueue.
  AwaitedQueues awaited{};            ///< Empty while it is also paused for anything else.
  bool hasRoomForReplies = true;      ///< If not, those that are paused for it do not share what it awaits.
  std::vector<std::weak_ptr<WaitNode>> fullSinks{};  ///< Where a source waits for room. Only reaches() looks.
  std::uint64_t search = 0;                          ///< The last that has reached it, and how.
  const WaitNode* reachedFrom = nullptr;
  Wait* reachedBy = nullptr;
};

namespace waitGraph {

void setLife(const NodePtr& node, WaitNode::Life life);

/// Pauses `sender` until the result is woken. Null if it is paused for `receiver` already, if that would
/// close a circle, or if it has a signal to get to and the receiver is not far over its capacity.
WaitPtr pause(const NodePtr& sender, const NodePtr& receiver, bool farOver);

/// Adds a thread's wait, and ends any pause that would close a circle with it. Returns whether a circle is
/// left in which every thread waits for ever.
bool block(const WaitPtr& wait);

/// Sleeps while `sender` is paused for `receiver`, unless it waits for the running request.
void awaitResume(WaitNode& sender, const WaitNode& receiver, TimePoint deadline, const Runnable* task);

/// Its lane for replies is no longer full.
void reviewRoomForReplies(WaitNode& node);

/// With `evenIfFarOver`, all of them.
void endPauses(WaitNode& sender, bool evenIfFarOver);

/// The names of those for whom it is paused.
std::vector<std::string> pausedFor(const WaitNode& sender, std::size_t most);

void setFullSink(WaitNode& source, const NodePtr& sink, bool full);

/// Whether `from` waits for `to`, directly or through others, sources too.
bool reaches(WaitNode& from, const WaitNode& to);

}  // namespace waitGraph

}  // namespace seda::sandstorm::core
