#pragma once

#include <sandstorm/api/SinkIF.h>
#include <sandstorm/lib/io/EventLoop.h>

#include <deque>
#include <map>

namespace seda::sandstorm::lib::io {

class Endpoint;

/// Has endpoints offer their events again to a sink that was full. A sink cannot say when it has room, so
/// this asks, less often the longer it has none. Only one endpoint a sink is refused each time, so the cost
/// does not grow with the connections that wait, and they take turns. Any thread may call it.
class RoomWatcher final : public Waiter, public std::enable_shared_from_this<RoomWatcher> {
 public:
  explicit RoomWatcher(std::shared_ptr<EventLoop> loop) : loop_(std::move(loop)), registration_(*loop_) {}

  void add(const api::SinkIF* sink, std::shared_ptr<Endpoint> endpoint);
  void stop();

 private:
  void wake(Cue cue) override;
  std::shared_ptr<Endpoint> takeNext(const api::SinkIF* sink);

  /// Needs mutex_.
  void askAfter(core::Nanos pause);

  const std::shared_ptr<EventLoop> loop_;
  std::mutex mutex_;
  Registration registration_;
  std::map<const api::SinkIF*, std::deque<std::shared_ptr<Endpoint>>> lines_;
  core::Nanos pause_{};
  bool stopped_ = false;
};

}  // namespace seda::sandstorm::lib::io
