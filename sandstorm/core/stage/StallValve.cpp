#include <sandstorm/core/exec/AlarmClock.h>
#include <sandstorm/core/stage/EventQueue.h>
#include <sandstorm/core/stage/StallValve.h>
#include <sandstorm/core/stage/WaitGraph.h>

namespace seda::sandstorm::core {

namespace {

constexpr Millis kLookEvery{500};

/// From the first look, so about 2 s in all.
constexpr Millis kPatience{1500};

/// A step waits for at least this part of the time that the stall has lasted.
constexpr int kSlowing = 32;

/// So that kNoLimit times it fits a word.
constexpr std::size_t kMostStretch = 1 << 23;

constexpr std::chrono::seconds kReportEvery{60};

}  // namespace

void StallValve::arm(const std::weak_ptr<EventQueue>& queue) {
  if (armed_.exchange(true)) return;
  const auto host = host_.lock();
  if (!host) return;
  host->housekeeping().set(Clock::now() + kLookEvery, [this, queue](bool due) {
    if (const auto alive = queue.lock(); alive && due) look(alive);
  });
}

void StallValve::look(const std::shared_ptr<EventQueue>& queue) {
  armed_ = false;  // first, so that whoever joins after the next line sets the alarm itself
  const bool awaited = !queue->stalledWaiters().empty();
  const EventQueue::Snapshot state = queue->snapshot();
  const TimePoint now = Clock::now();

  // A receiver that is paused in turn is not the cause.
  if (std::exchange(departures_, state.departures) != state.departures || state.paused ||
      stalledSince_ == kNever) {
    longestStall_ = stalledSince_ == kNever ? Nanos() : std::max<Nanos>(longestStall_, now - stalledSince_);
    stalledSince_ = now;
    nextStep_ = now + kPatience;
    if (std::exchange(stretch_, 1) > 1) queue->setStretch(1);
  } else if (awaited && now >= nextStep_) {
    if (now >= quietUntil_) report(*queue);
    nextStep_ = now + (now - stalledSince_) / kSlowing;
    // The backlog may be many capacities long. Starting from there would let it grow without end at a
    // receiver that is only slow, so that is for a stall far longer than the ones before.
    if (now - stalledSince_ > 2 * longestStall_) stretch_ = std::max(stretch_, state.capacitiesFilled);
    stretch_ = std::min(stretch_ + 1, kMostStretch);
    queue->setStretch(stretch_);
  }

  if (awaited || state.capacitiesFilled > 0 || (stretch_ > 1 && state.waiting > 0)) return arm(queue);
  stalledSince_ = kNever;
  if (std::exchange(stretch_, 1) > 1) queue->setStretch(1);
}

void StallValve::report(const EventQueue& queue) {
  quietUntil_ = Clock::now() + kReportEvery;
  const std::vector<WaiterPtr> waiters = queue.stalledWaiters();
  if (waiters.empty()) return;
  const auto* pause = dynamic_cast<const Wait*>(waiters.front().get());
  log_.warn("stage ", log_.name(), " has taken no event for ",
            std::chrono::round<std::chrono::seconds>(Clock::now() - stalledSince_ + kLookEvery).count(),
            " s, while ", pause != nullptr ? "stage " + pause->from->name : "a thread or a file",
            waiters.size() > 1 ? " and " + std::to_string(waiters.size() - 1) + " more wait" : " waits",
            " for it. In case it needs more events first, they are let through, one queueCapacity at a time");
}

}  // namespace seda::sandstorm::core
