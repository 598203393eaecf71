#pragma once

#include <sandstorm/core/stage/WaitGraph.h>

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

namespace seda::sandstorm::core {

/// Stages that never run at the same time. A turn that finds the group taken leaves its ticket in line, so no
/// thread waits. Only `init` and destroy() do, since their callers need them done. Any thread may call it.
class ExclusionGroup {
 public:
  /// Holds the group outside a turn. A thread that has it already goes on at once.
  class Visit {
   public:
    /// The group may be null.
    Visit(ExclusionGroup* group, TimePoint giveUpAt);
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit();

    [[nodiscard]] bool hasFailed() const { return hasFailed_; }

   private:
    ExclusionGroup* taken_ = nullptr;
    bool hasFailed_ = false;
  };

  /// For the holder of a ticket. If it returns false the group has that, and passes it on when its time has
  /// come.
  bool beginTurn(EventQueue& stage);
  void leave();

  /// Through it, each member waits for the one whose thread is blocked.
  [[nodiscard]] const NodePtr& node() const { return node_; }

 private:
  const NodePtr node_ = std::make_shared<WaitNode>();
  std::mutex mutex_;
  std::condition_variable freed_;
  std::thread::id holder_;
  int visitors_ = 0;  ///< That wait. They go first.
  std::deque<EventQueue*> line_;
  bool isFirstCalled_ = false;  ///< It has its ticket back, and keeps its place until it begins.
};

/// A runtime's groups, for as long as each has a member.
class ExclusionGroups {
 public:
  /// Null for "".
  std::shared_ptr<ExclusionGroup> find(const std::string& name);

 private:
  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<ExclusionGroup>> groups_;
  std::size_t sweepAt_ = 0;
};

}  // namespace seda::sandstorm::core
