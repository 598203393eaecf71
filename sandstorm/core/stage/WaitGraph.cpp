#include <sandstorm/core/stage/EventQueue.h>
#include <sandstorm/core/stage/WaitGraph.h>

#include <mutex>

namespace seda::sandstorm::core {

namespace {

constexpr std::size_t kMostSentFarOver = 16;

struct Graph {
  std::mutex mutex;
  std::vector<WaitNode*> starting;
  std::vector<WaitNode*> toVisit;
  std::uint64_t searches = 0;
};

/// Never destroyed, because a Sandstorm may be a static object.
Graph& graph() {
  static auto* const only = new Graph;
  return *only;
}

bool isPause(const WaitPtr& wait) { return !wait->thread; }

bool isInForce(const WaitPtr& wait) {
  return isPause(wait) || wait->thread->state() == Waiter::State::Waiting ||
         wait->thread->state() == Waiter::State::Trying;
}

void wakeSleepers(const Wait& wait) {
  for (const auto& sleeper : wait.sleepers) sleeper->unpark();
}

bool sharesAwaited(const WaitNode& node) { return node.hasRoomForReplies && !node.awaited.empty(); }

/// A pause that leads to no limit ends by itself, and until then holds up replies too. So does one whose
/// receiver they are flooding.
AwaitedQueues awaitedBy(const WaitNode& node) {
  std::vector<const void*> queues;
  for (const WaitPtr& wait : node.waits) {
    if (!isPause(wait)) continue;
    const WaitNode& receiver = *wait->to;
    if (wait->sentByReplies > kMostSentFarOver) return {};
    if (receiver.limitedQueue == nullptr && !sharesAwaited(receiver)) return {};
    if (receiver.limitedQueue != nullptr) queues.push_back(receiver.limitedQueue);
    if (sharesAwaited(receiver))
      queues.insert(queues.end(), receiver.awaited.begin(), receiver.awaited.end());
  }
  return {queues.begin(), queues.end()};
}

/// Holds the graph's mutex, and afterwards schedules the stages that have been resumed meanwhile.
class Edit {
 public:
  Edit() { graph().mutex.lock(); }
  Edit(const Edit&) = delete;
  Edit& operator=(const Edit&) = delete;
  ~Edit() {
    graph().mutex.unlock();
    for (const auto& queue : tickets_) queue->options().consumer->turnDue();
    for (const auto& queue : awaiting_) queue->serveReplies();
  }

  void end(Wait& wait) {
    if (wait.ended.exchange(true)) return;
    std::vector<WaitPtr>& waits = wait.from->waits;
    const auto place = std::ranges::find(waits, &wait, &WaitPtr::get);
    ended_.push_back(std::exchange(*place, waits.back()));
    waits.pop_back();
    wakeSleepers(wait);
    if (wait.thread && wait.from->group) wait.from->group->blockedMember = nullptr;
    if (wait.thread) return;
    wait.to->pausedSenders.erase(wait.to->pausedSenders.iterator_to(wait));
    updateAwaited(*wait.from);
    if (std::ranges::none_of(waits, isPause)) setPaused(*wait.from, false);
  }

  void beginPause(Wait& pause) {
    pause.to->pausedSenders.push_back(pause);
    setPaused(*pause.from, true);
    updateAwaited(*pause.from);
  }

  void noteSendFarOver(Wait& pause) {
    if (hasPlaceInAny(running.request, pause.from->awaited) && ++pause.sentByReplies > kMostSentFarOver)
      updateAwaited(*pause.from);
  }

  void reviewRoomForReplies(WaitNode& node) {
    if (node.awaited.empty() || !updateRoom(node)) return;
    for (const Wait& pause : node.pausedSenders) updateAwaited(*pause.from);
  }

 private:
  void setPaused(const WaitNode& node, bool paused) {
    std::shared_ptr<EventQueue> queue = node.queue.lock();
    if (queue) (queue->setPaused(paused) ? tickets_ : held_).push_back(std::move(queue));
  }

  /// For that node, and for all who are paused for one that changes.
  void updateAwaited(WaitNode& first) {
    boost::container::small_vector<WaitNode*, 4> stale{&first};
    while (!stale.empty()) {
      WaitNode& node = *stale.back();
      stale.pop_back();
      AwaitedQueues awaited = awaitedBy(node);
      if (awaited == node.awaited) continue;
      node.awaited = std::move(awaited);
      if (auto queue = node.queue.lock()) awaiting_.emplace_back(std::move(queue))->setAwaited(node.awaited);
      updateRoom(node);
      for (const WaitPtr& wait : node.waits) wakeSleepers(*wait);
      for (const Wait& pause : node.pausedSenders) stale.push_back(pause.from.get());
    }
  }

  /// Returns whether it has changed.
  bool updateRoom(WaitNode& node) {
    const std::shared_ptr<EventQueue>& queue = held_.emplace_back(node.queue.lock());
    const bool hasRoom = queue && queue->hasRoomForReplies();
    return std::exchange(node.hasRoomForReplies, hasRoom) != hasRoom;
  }

  // All are released after the mutex.
  boost::container::small_vector<WaitPtr, 1> ended_;
  boost::container::small_vector<std::shared_ptr<EventQueue>, 1> tickets_;
  boost::container::small_vector<std::shared_ptr<EventQueue>, 1> held_;
  boost::container::small_vector<std::shared_ptr<EventQueue>, 1> awaiting_;
};

/// Needs the mutex. If there is a path, `reachedFrom` and `reachedBy` lead back along it from `goal`. With
/// `sinksSeen`, which keeps them alive, it goes on from a source to its full sinks.
bool search(WaitNode& start, const WaitNode& goal, std::vector<NodePtr>* sinksSeen = nullptr) {
  const std::uint64_t number = ++graph().searches;
  std::vector<WaitNode*>& toVisit = graph().toVisit;
  const auto reach = [&](WaitNode& node, const WaitNode* from, Wait* by) {
    if (std::exchange(node.search, number) == number) return;
    node.reachedFrom = from;
    node.reachedBy = by;
    toVisit.push_back(&node);
  };
  toVisit.clear();
  reach(start, nullptr, nullptr);
  while (!toVisit.empty() && goal.search != number) {
    const WaitNode& node = *toVisit.back();
    toVisit.pop_back();
    for (const WaitPtr& wait : node.waits) {
      if (isInForce(wait)) reach(*wait->to, &node, wait.get());
    }
    for (std::size_t i = 0; sinksSeen != nullptr && i < node.fullSinks.size(); ++i) {
      if (const NodePtr& sink = sinksSeen->emplace_back(node.fullSinks[i].lock()))
        reach(*sink, &node, nullptr);
    }
    if (node.group && node.group->blockedMember != nullptr) reach(*node.group->blockedMember, &node, nullptr);
    if (node.life != WaitNode::Life::Created) continue;
    for (WaitNode* starting : graph().starting) {
      if (starting->runtime == node.runtime) reach(*starting, &node, nullptr);
    }
  }
  return goal.search == number;
}

Wait* findPause(const WaitNode& sender, const WaitNode& receiver) {
  const auto found = std::ranges::find_if(
      sender.waits, [&](const WaitPtr& wait) { return isPause(wait) && wait->to.get() == &receiver; });
  return found != sender.waits.end() ? found->get() : nullptr;
}

bool hasNoThreadLeft(const WaitNode& node) {
  const auto blocked =
      std::ranges::count_if(node.waits, [](const WaitPtr& wait) { return wait->endless && isInForce(wait); });
  const auto queue = node.queue.lock();
  if (!queue) return false;
  const EventQueue::Snapshot state = queue->snapshot();
  return blocked >= (state.held ? 1 : state.concurrency);  // a held stage has only the thread that holds it
}

}  // namespace

void Wait::wake() noexcept {
  if (!ended) Edit().end(*this);
}

namespace waitGraph {

void setLife(const NodePtr& node, WaitNode::Life life) {
  const Edit edit;
  std::erase(graph().starting, node.get());
  if (life == WaitNode::Life::Starting) graph().starting.push_back(node.get());
  node->life = life;
}

WaitPtr pause(const NodePtr& sender, const NodePtr& receiver, bool farOver) {
  const auto queue = sender->queue.lock();
  const auto yieldsToSignal = [&] { return !farOver && queue->holdsSignal(); };
  if (!queue || yieldsToSignal()) return nullptr;

  Edit edit;
  edit.reviewRoomForReplies(*receiver);
  if (Wait* existing = findPause(*sender, *receiver)) {
    existing->farOver |= farOver;
    if (farOver) edit.noteSendFarOver(*existing);
    return nullptr;
  }
  if (sender->closed || search(*receiver, *sender)) return nullptr;
  const WaitPtr wait = sender->waits.emplace_back(std::make_shared<Wait>(sender, receiver));
  wait->farOver = farOver;
  edit.beginPause(*wait);
  // One that has come in the meantime has found the stage unpaused.
  if (yieldsToSignal()) edit.end(*wait);
  return wait->ended ? nullptr : wait;
}

bool block(const WaitPtr& wait) {
  Edit edit;
  wait->from->waits.push_back(wait);
  if (wait->from->group) wait->from->group->blockedMember = wait->from.get();
  while (isInForce(wait) && search(*wait->to, *wait->from)) {
    Wait* pause = nullptr;
    bool endless = wait->endless && hasNoThreadLeft(*wait->from);
    for (const WaitNode* node = wait->from.get(); node != nullptr && pause == nullptr;
         node = node->reachedFrom) {
      Wait* edge = node->reachedBy;
      if (edge == nullptr) continue;
      if (!edge->thread) pause = edge;
      endless = endless && edge->endless && hasNoThreadLeft(*edge->from);
    }
    if (pause == nullptr) return endless;
    edit.end(*pause);
  }
  return false;
}

void awaitResume(WaitNode& sender, const WaitNode& receiver, TimePoint deadline, const Runnable* task) {
  std::unique_lock lock(graph().mutex);
  Wait* const found = findPause(sender, receiver);
  if (found == nullptr) return;
  const WaitPtr wait = *std::ranges::find(sender.waits, found, &WaitPtr::get);
  const auto thread = wait->sleepers.emplace_back(std::make_shared<ParkedThread>());
  while (!wait->ended && Clock::now() < deadline && !hasPlaceInAny(running.request, sender.awaited)) {
    lock.unlock();
    thread->park(deadline, deadline, task);
    lock.lock();
  }
  std::erase(wait->sleepers, thread);
}

void reviewRoomForReplies(WaitNode& node) { Edit().reviewRoomForReplies(node); }

void endPauses(WaitNode& sender, bool evenIfFarOver) {
  Edit edit;
  for (const WaitPtr& wait : std::vector(sender.waits)) {
    if (isPause(wait) && (evenIfFarOver || !wait->farOver)) edit.end(*wait);
  }
}

std::vector<std::string> pausedFor(const WaitNode& sender, std::size_t most) {
  std::vector<std::string> names;
  const Edit edit;
  for (const WaitPtr& wait : sender.waits) {
    if (isPause(wait) && names.size() < most) names.push_back(wait->to->name);
  }
  return names;
}

void setFullSink(WaitNode& source, const NodePtr& sink, bool full) {
  const Edit edit;
  std::erase_if(source.fullSinks, [&](const auto& each) { return each.expired() || each.lock() == sink; });
  if (full) source.fullSinks.push_back(sink);
}

bool reaches(WaitNode& from, const WaitNode& to) {
  std::vector<NodePtr> sinksSeen;
  const Edit edit;
  return search(from, to, &sinksSeen);
}

}  // namespace waitGraph

}  // namespace seda::sandstorm::core
