#include <sandstorm/core/FiniteQueue.h>
#include <sandstorm/core/RoomWaiter.h>
#include <sandstorm/core/stage/BackPressure.h>
#include <sandstorm/core/stage/EventQueue.h>

#include <map>

namespace seda::sandstorm::core {

namespace {

std::size_t boundOf(int limit) { return limit < 0 ? kNoLimit : static_cast<std::size_t>(limit); }

/// All who wait for one sink share a line, so that the cost of asking does not grow with their number.
std::shared_ptr<EventQueue> standInFor(const api::SinkIF* sink) {
  struct Table {
    std::mutex mutex;
    std::map<const api::SinkIF*, std::weak_ptr<EventQueue>> queues;
  };
  static auto* const table = new Table;  // a static object may still be waiting
  const std::lock_guard lock(table->mutex);
  if (auto existing = table->queues[sink].lock()) return existing;
  std::shared_ptr<EventQueue> made(new EventQueue({}), [sink](EventQueue* queue) {
    delete queue;
    const std::lock_guard forgetting(table->mutex);
    if (table->queues[sink].expired()) table->queues.erase(sink);
  });
  table->queues[sink] = made;
  return made;
}

}  // namespace

class RoomWaiter::Place final : public Waiter {
 public:
  explicit Place(std::function<void()> wake) : Waiter(Kind::Source), wake_(std::move(wake)) {}
  void wake() noexcept override { wake_(); }

  bool joined = false;

 private:
  const std::function<void()> wake_;
};

RoomWaiter::RoomWaiter(api::SinkPtr sink, std::function<void()> wake)
    : sink_(std::move(sink)),
      place_(std::make_shared<Place>(std::move(wake))),
      queue_(queueOf(*sink_)),
      standIn_(queue_ == nullptr ? standInFor(sink_.get()) : nullptr) {}

RoomWaiter::~RoomWaiter() { leave(); }

EventQueue* RoomWaiter::queueOf(api::SinkIF& sink) {
  if (EventQueue* queue = EventQueue::of(sink)) return queue;
  // A class that derives from it may refuse for reasons of its own.
  return typeid(sink) == typeid(FiniteQueue) ? dynamic_cast<FiniteQueue&>(sink).queue_.get() : nullptr;
}

bool RoomWaiter::hasRoom(api::SinkIF& sink, int limit) {
  if (limit >= 0 && sink.size() >= limit) return false;
  const EventQueue* queue = EventQueue::of(sink);
  return queue == nullptr || queue->hasRoomForSources(boundOf(limit));
}

bool RoomWaiter::hasRoom(int limit) const {
  const bool granted = place_->state() == Waiter::State::Trying && place_->kind == Waiter::Kind::Source;
  if (granted) return limit < 0 || sink_->size() < limit;
  return hasRoom(*sink_, limit) ||
         (place_->outlastsStalls && queue_ != nullptr && queue_->hasStretchedRoom());
}

void RoomWaiter::outlastStalls() { place_->outlastsStalls = true; }

RoomWaiter::Retry RoomWaiter::await(int limit, bool refused) {
  place_->joined = true;
  const TimePoint retry = queue_ != nullptr ? queue_->awaitRoom(place_, boundOf(limit), refused)
                                            : standIn_->join(place_, Waiter::Kind::Asker);
  if (BackPressure* receiver = queue_ != nullptr ? queue_->options().backPressure : nullptr;
      receiver != nullptr && place_->outlastsStalls)
    receiver->watchForStall();
  return retry != kNever ? Retry(std::max(retry - Clock::now(), Nanos())) : std::nullopt;
}

bool RoomWaiter::isDue() const {
  const Waiter::State state = place_->state();
  return place_->joined && (state == Waiter::State::Outside ||
                            (state == Waiter::State::Trying && place_->kind == Waiter::Kind::Source));
}

void RoomWaiter::leave() {
  if (std::exchange(place_->joined, false)) (queue_ != nullptr ? *queue_ : *standIn_).leave(*place_);
}

}  // namespace seda::sandstorm::core
