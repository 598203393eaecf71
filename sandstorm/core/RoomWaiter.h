#pragma once

#include <sandstorm/api/SinkIF.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>

namespace seda::sandstorm::core {

class EventQueue;

/// A place in the line of those who wait for room in a sink. It is for a source of events that is not a stage
/// and must not block, such as a socket: it brings in nothing while hasRoom() is false, and is told when to
/// go on.
///
///     if (!waiter.hasRoom()) return sleep(waiter.awaitRoom());
///     if (!sink->enqueue_lossy(event)) return sleep(waiter.awaitAdmission());
///     waiter.leave();
///
/// One thread at a time may use it. A `limit` is the source's own bound on the sink's size(), and -1 is none.
class RoomWaiter {
 public:
  /// How soon to try again even if not woken, since a predicate, or a sink of your own, cannot say when it
  /// has room.
  using Retry = std::optional<std::chrono::nanoseconds>;

  /// `wake` must only arrange for another try. It is called on any thread, within these methods too, and may
  /// come after this object has gone.
  RoomWaiter(api::SinkPtr sink, std::function<void()> wake);
  RoomWaiter(const RoomWaiter&) = delete;
  RoomWaiter& operator=(const RoomWaiter&) = delete;
  ~RoomWaiter();

  /// Whether the sink is below its capacity and the limit, with nobody ahead in line. It may still refuse.
  [[nodiscard]] bool hasRoom(int limit = -1) const;

  /// The same, for a source that has no place in line.
  [[nodiscard]] static bool hasRoom(api::SinkIF& sink, int limit = -1);

  /// After finding no room, and after a refusal. Each joins the line, or keeps its place there.
  Retry awaitRoom(int limit = -1) { return await(limit, false); }
  Retry awaitAdmission(int limit = -1) { return await(limit, true); }

  /// For input that the sink's handler may itself be blocked on. While the stage takes nothing, this source
  /// is let through a capacity at a time, as paused stages are.
  void outlastStalls();

  /// Whether room has been made for it, and it has neither waited again nor left.
  [[nodiscard]] bool isDue() const;

  /// Lets the next go on. Call it once the event is in, or will not be sent.
  void leave();

 private:
  class Place;

  static EventQueue* queueOf(api::SinkIF& sink);
  Retry await(int limit, bool refused);

  const api::SinkPtr sink_;
  const std::shared_ptr<Place> place_;
  EventQueue* const queue_;                    ///< Null for a sink that is not the runtime's.
  const std::shared_ptr<EventQueue> standIn_;  ///< Holds the line of such a sink.
};

}  // namespace seda::sandstorm::core
