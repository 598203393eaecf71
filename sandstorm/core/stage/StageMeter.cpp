#include <sandstorm/core/stage/Stage.h>
#include <sandstorm/core/stage/StageMeter.h>

#include <cmath>

namespace seda::sandstorm::core {
namespace {

constexpr double kSamplesPerSecond = 100;
constexpr double kMemorySeconds = 1;

/// A stage that is paused on and off is shown as waiting while it has been for this share of the time.
constexpr double kLatelyPaused = 0.1;

int widestGap(double arrivalRate) {
  return static_cast<int>(std::min<double>(2 * arrivalRate / kSamplesPerSecond, MailboxMeter::kWidestGap));
}

}  // namespace

StageMeter::StageMeter(EventQueue& queue, const StageHost& host, bool keepsHistory)
    : queue_(queue), host_(host), keepsHistory_(keepsHistory) {
  queue.setMeter(*this);
}

void StageMeter::senderChanged(Stage* stage, std::uint64_t accepted) {
  const std::lock_guard lock(lock_);
  current_->events += accepted - currentSince_;
  current_ = &outside_;
  currentSince_ = accepted;
  if (stage == nullptr) return;

  auto known = senders_.find(stage);
  if (known == senders_.end()) {
    if (senders_.size() >= sweepAt_) dropDeadSenders();
    const bool isOurs = &stage->host() == &host_;
    known = senders_.emplace(stage, Sender{stage->weak_from_this(), isOurs ? stage->getName() : ""}).first;
  }
  if (!known->second.name.empty()) current_ = &known->second;
}

/// `accepted` was read before the lock was taken, so it may be from before the current sender took over.
std::uint64_t StageMeter::eventsOf(const Sender& sender, std::uint64_t accepted) const {
  return sender.events + (&sender == current_ ? std::max(accepted, currentSince_) - currentSince_ : 0);
}

void StageMeter::dropDeadSenders() {
  std::erase_if(senders_, [&](const auto& entry) {
    const Sender& sender = entry.second;
    if (!sender.stage.expired()) return false;
    if (keepsHistory_ && !sender.name.empty()) deadSenders_[sender.name] += sender.events;
    return true;
  });
  sweepAt_ = 2 * senders_.size() + 8;
}

std::map<std::string, std::uint64_t> StageMeter::senders() const {
  const std::uint64_t accepted = queue_.snapshot().counts.accepted;
  const std::lock_guard lock(lock_);
  std::map<std::string, std::uint64_t> all = deadSenders_;
  for (const auto& [address, sender] : senders_) {
    if (const std::uint64_t events = eventsOf(sender, accepted); events > 0) all[sender.name] += events;
  }
  return all;
}

/// At random, so that no place in a burst is favoured.
int StageMeter::drawGap() {
  const std::lock_guard lock(lock_);
  return std::uniform_int_distribution(0, widestGap(arrivalRate_))(random_);
}

void StageMeter::sampleWaited(Nanos span) {
  const std::lock_guard lock(lock_);
  waiting_.add(toSeconds(span));
}

void StageMeter::turnWasTimed(std::size_t events, Nanos elapsed) {
  const std::lock_guard lock(lock_);
  service_.add(toSeconds(elapsed) / static_cast<double>(events), events);
  if (elapsed >= kPeriod) unfinishedSeconds_ -= std::min(unfinishedSeconds_, toSeconds(elapsed));
}

/// A turn is timed when it ends, so a stage in a long one would look idle until then. Of the threads that
/// were running at the last tick, all have stayed in their turns but one for each event or step that has
/// ended.
void StageMeter::creditLongTurns(const EventQueue::Snapshot& queue, double seconds) {
  const std::uint64_t progress = queue.counts.finished() + queue.steps;
  const std::uint64_t ended = progress - std::exchange(lastProgress_, progress);
  const auto running = static_cast<std::uint64_t>(std::min(queue.running, lastRunning_));
  lastRunning_ = queue.running;
  if (running > ended) unfinishedSeconds_ += static_cast<double>(running - ended) * seconds;
  // What is left then was for turns that nobody timed.
  if (queue.running == 0) untimedSeconds_ += std::exchange(unfinishedSeconds_, 0);
}

void StageMeter::tick(TimePoint now, Nanos perEvent) {
  const EventQueue::Snapshot queue = queue_.snapshot();
  std::vector<std::string> pausedFor =
      queue.paused ? queue_.options().backPressure->pausedFor() : std::vector<std::string>();
  std::unique_lock lock(lock_);
  const api::EventCounts before = std::exchange(lastCounts_, queue.counts);
  const double seconds = std::max(toSeconds(now - std::exchange(lastTick_, now)), 1e-3);
  const double weight = 1 - std::exp(-seconds / kMemorySeconds);

  pausedShare_ += weight * ((queue.paused ? 1 : 0) - pausedShare_);
  pausedSeconds_ += queue.paused ? seconds : 0;
  if (!pausedFor.empty() || pausedShare_ < kLatelyPaused) pausedFor_.swap(pausedFor);

  const bool behind =
      !queue.paused &&
      (queue.unready > 0 || (queue.waiting > 0 && (queue.full || queue.running >= queue.concurrency)));
  const bool loses = queue.counts.refused > before.refused || queue.counts.expired > before.expired;
  saturation_ += weight * ((behind || loses ? 1 : 0) - saturation_);
  arrivalRate_ +=
      weight * (static_cast<double>(queue.counts.accepted - before.accepted) / seconds - arrivalRate_);

  if (const std::uint64_t done = queue.counts.handled + queue.counts.failed;
      done > service_.count + untimedEvents_) {
    untimedSeconds_ += toSeconds(perEvent) * static_cast<double>(done - service_.count - untimedEvents_);
    untimedEvents_ = done - service_.count;
  }
  creditLongTurns(queue, seconds);

  const int widest = widestGap(arrivalRate_);
  lock.unlock();
  queue_.narrowSampleGap(widest, drawGap());  // the last was drawn for a rate that may since have fallen
}

void StageMeter::fill(StageReport& report) const {
  report.senders = senders();
  const std::lock_guard lock(lock_);
  report.fromOutside = eventsOf(outside_, report.counts.accepted);
  report.waiting = waiting_;
  report.service = service_;
  report.busySeconds = service_.sum + untimedSeconds_ + unfinishedSeconds_;
  report.saturation = saturation_;
  report.pausedShare = pausedShare_;
  report.pausedSeconds = pausedSeconds_;
  if (report.waitsFor.empty()) report.waitsFor = pausedFor_;
}

}  // namespace seda::sandstorm::core
