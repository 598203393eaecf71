#include <sandstorm/core/base/Threads.h>
#include <sandstorm/core/runtime/Drain.h>

namespace seda::sandstorm::core {

namespace {

/// How long in all a stop waits for nothing but timers that may or may not be work.
constexpr Millis kBenefitOfDoubt{2000};

/// What keeps a stop waiting may itself wait for what a stage holds back. So stages are asked this often to
/// finish their work, even before all is at rest.
constexpr Millis kEarlyFlush{100};

constexpr Millis kServiceLook{10};

// The pause between two looks is an eighth of the time so far, within these bounds.
constexpr std::chrono::microseconds kShortestNap{50};
constexpr Millis kLongestNap{10};

}  // namespace

void Drain::run() {
  nextEarlyFlush_ = Clock::now() + kEarlyFlush;
  backlogHasFallen();

  // The application's own threads may be finishing work for the stages, so they are let in at first. But one
  // that never ceases must not cost the events already accepted, so the second half is for those alone.
  runUntil(&StopSchedule::halfTime);
  sealed_ = true;
  services_.seal();
  forEach(&ManagedStage::seal);
  bool over = runUntil(&StopSchedule::deadline);
  while (!over && backlogHasFallen() && schedule_.backlogFell(Clock::now()))
    over = runUntil(&StopSchedule::deadline);

  const auto stagesRest = [this] {
    return restingCount(stages_.unfinished()).has_value() && !hasSuspendedCalls();
  };
  if (!over) {
    // What the running calls send on is then counted where it lands.
    forEach(&ManagedStage::halt);
    pollUntil(Clock::now() + kLastLook, stagesRest);
  }
  services_.drainEnded();
  timers_.stop();
  stages_.close();
  forEach(&ManagedStage::close);
  if (pollUntil(schedule_.deadline(), stagesRest)) return;
  forEach(&ManagedStage::abandon);
  pollUntil(Clock::now() + kGrace, stagesRest);
}

bool Drain::runUntil(TimePoint (StopSchedule::*limit)() const) {
  for (const TimePoint start = Clock::now(); !isOver();) {
    const TimePoint now = Clock::now();
    if (now >= (schedule_.*limit)()) return false;
    sleepFor(std::clamp<Nanos>((now - start) / 8, kShortestNap, kLongestNap));
  }
  return true;
}

bool Drain::isOver() {
  const TimePoint now = Clock::now();
  const Nanos sinceLastLook = now - std::exchange(lastLook_, now);
  if (now >= nextServiceLook_) followServices(now);
  const Rest state = rest();
  if (state == Rest::AllButDoubts) spentOnDoubts_ += sinceLastLook;
  if (state != Rest::All && (now < nextEarlyFlush_ || (state == Rest::None && !sealed_))) return false;

  nextEarlyFlush_ = now + kEarlyFlush;
  bool asked = false;
  for (const ManagedPtr& stage : stages_.unfinished()) asked |= stage->askToFinishWork();
  return state == Rest::All && !asked;
}

void Drain::followServices(TimePoint now) {
  const Service::Pending pending = services_.pending();
  timers_.setHeartbeats(pending.requests > 0 || hasSuspendedCalls());
  if (std::exchange(transferred_, pending.transferred) != pending.transferred) schedule_.transferMoved(now);
  nextServiceLook_ = Clock::now() + std::max<Nanos>(kServiceLook, 4 * (Clock::now() - now));
}

/// Since the last call.
bool Drain::backlogHasFallen() {
  std::uint64_t backlog = 0;
  for (const ManagedPtr& stage : stages_.unfinished()) backlog += stage->backlog();
  return backlog < std::exchange(backlog_, backlog);
}

std::optional<std::uint64_t> Drain::restingCount(const std::vector<ManagedPtr>& stages) const {
  std::uint64_t total = 0;
  for (const ManagedPtr& stage : stages) {
    const auto count = stage->restingCount();
    if (!count) return std::nullopt;
    total += *count;
  }
  return total;
}

/// An event may slip past one look at each stage and service in turn, but not past two looks that agree. A
/// timer stays pending until its sink has the event, so one look at the timers, in between, is enough.
Drain::Rest Drain::rest() const {
  const std::vector<ManagedPtr> stages = stages_.unfinished();
  const auto stageCount = restingCount(stages);
  if (!stageCount) return Rest::None;
  const auto serviceCount = services_.restingCount();
  const TimePoint deadline = schedule_.deadline();
  if (!serviceCount || hasSuspendedCalls() || timers_.hasDue(TimerRole::Work, deadline)) return Rest::Stages;
  const Nanos patience = kBenefitOfDoubt - spentOnDoubts_;
  if (patience > Nanos() && timers_.hasDue(TimerRole::Doubtful, std::min(deadline, Clock::now() + patience)))
    return Rest::AllButDoubts;
  const bool still = serviceCount == services_.restingCount() && stageCount == restingCount(stages) &&
                     stages == stages_.unfinished();
  return still ? Rest::All : Rest::None;
}

bool Drain::hasSuspendedCalls() const {
  return std::ranges::any_of(stages_.unfinished(), &ManagedStage::awaitsResumption);
}

void Drain::forEach(void (ManagedStage::*step)()) const {
  for (const ManagedPtr& stage : stages_.unfinished()) (*stage.*step)();
}

}  // namespace seda::sandstorm::core
