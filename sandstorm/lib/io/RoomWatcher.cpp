#include <sandstorm/lib/io/Endpoint.h>
#include <sandstorm/lib/io/RoomWatcher.h>

namespace seda::sandstorm::lib::io {
namespace {

constexpr std::chrono::microseconds kShortestPause{50};
constexpr core::Millis kLongestPause{10};

}  // namespace

void RoomWatcher::add(const api::SinkIF* sink, std::shared_ptr<Endpoint> endpoint) {
  const std::lock_guard lock(mutex_);
  if (stopped_) return;
  const auto [line, isNew] = lines_.try_emplace(sink);
  line->second.push_back(std::move(endpoint));
  if (isNew) askAfter(kShortestPause);
}

void RoomWatcher::askAfter(core::Nanos pause) {
  pause_ = pause;
  registration_.setAlarm(core::RealClock::now() + pause, shared_from_this());
}

std::shared_ptr<Endpoint> RoomWatcher::takeNext(const api::SinkIF* sink) {
  const std::lock_guard lock(mutex_);
  std::deque<std::shared_ptr<Endpoint>>& line = lines_[sink];
  if (line.empty()) return nullptr;
  std::shared_ptr<Endpoint> next = std::move(line.front());
  line.pop_front();
  return next;
}

void RoomWatcher::wake(Cue /*cue*/) {
  std::vector<std::pair<const api::SinkIF*, std::size_t>> waiting;
  std::unique_lock lock(mutex_);
  for (const auto& [sink, line] : lines_) waiting.emplace_back(sink, line.size());
  lock.unlock();

  bool anyRoom = false;
  for (auto [sink, count] : waiting) {
    for (bool room = true; room && count > 0; --count) {
      const std::shared_ptr<Endpoint> endpoint = takeNext(sink);
      room = endpoint && endpoint->retry(sink);
      anyRoom |= room;
    }
  }

  lock.lock();
  std::erase_if(lines_, [](const auto& entry) { return entry.second.empty(); });
  if (!lines_.empty()) askAfter(anyRoom ? kShortestPause : std::min<core::Nanos>(2 * pause_, kLongestPause));
}

void RoomWatcher::stop() {
  decltype(lines_) dropped;
  const std::lock_guard lock(mutex_);
  stopped_ = true;
  dropped.swap(lines_);
  registration_.cancelAlarm();
}

}  // namespace seda::sandstorm::lib::io
