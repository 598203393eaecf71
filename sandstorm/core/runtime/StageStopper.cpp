#include <sandstorm/core/base/Threads.h>
#include <sandstorm/core/runtime/Drain.h>
#include <sandstorm/core/runtime/StageStopper.h>

namespace seda::sandstorm::core {
namespace {

constexpr Millis kGrace = Drain::kGrace;
constexpr Millis kLastLook = Drain::kLastLook;

/// Looks fall on multiples of this, so that the reaper wakes once for many stages.
constexpr Millis kFirstPause{1};
constexpr Millis kLongestPause{20};

}  // namespace

StageStopper::StageStopper(StageTable& stages, ServiceTable& services, const StopSchedule& schedule,
                           Logger log)
    : stages_(stages), services_(services), schedule_(schedule), reaper_("sandstorm-reap", std::move(log)) {}

bool StageStopper::tryFinish(ManagedStage& stage) {
  if (!stage.tryFinish()) return false;
  stages_.remove(stage);
  return true;
}

void StageStopper::retire(const ManagedPtr& stage, bool wait) {
  stages_.unbind(*stage);
  stage->close();
  const TimePoint deadline = Clock::now() + schedule_.timeout();
  const auto finished = [&] { return tryFinish(*stage); };
  if (finished()) return;
  if (wait) {
    if (pollUntil(deadline, finished)) return;
    stage->abandon();
    if (pollUntil(Clock::now() + kGrace, finished)) return;
    stage->reportStuck();
  }
  finishLater(stage, deadline, kFirstPause);
}

void StageStopper::finishLater(const ManagedPtr& stage, TimePoint deadline, Nanos pause) {
  const TimePoint look = std::chrono::floor<Millis>(Clock::now()) + pause;
  reaper_.set(look, [this, stage, deadline, pause](bool due) {
    if (!due) return;
    if (Clock::now() >= deadline) stage->abandon();
    if (!tryFinish(*stage)) finishLater(stage, deadline, std::min<Nanos>(2 * pause, kLongestPause));
  });
}

bool StageStopper::finishAll() {
  reaper_.stop();
  const std::vector<ManagedPtr> stages = stages_.unfinished();
  bool all = true;
  for (auto stage = stages.rbegin(); stage != stages.rend(); ++stage) {
    const TimePoint deadline = std::max(schedule_.deadline() + kGrace, Clock::now() + kLastLook);
    if (pollUntil(all ? deadline : Clock::now(), [&] { return tryFinish(**stage); })) continue;
    (*stage)->abandon();
    (*stage)->reportStuck();
    all = false;
  }
  return all;
}

void StageStopper::stopServices() {
  services_.stop(std::max(schedule_.deadline(), Clock::now() + kLastLook));
}

TimePoint StageStopper::patienceEnds() const { return schedule_.deadline() + 2 * kGrace; }

bool StageStopper::reportStuck() {
  std::vector<ManagedPtr> stuck = stages_.unfinished();
  std::erase_if(stuck, [](const ManagedPtr& stage) { return !stage->isInHandler(); });
  for (const ManagedPtr& stage : stuck) stage->reportStuck();
  return !stuck.empty();
}

void StageStopper::finishStragglers() {
  const std::vector<ManagedPtr> stages = stages_.unfinished();
  for (auto stage = stages.rbegin(); stage != stages.rend(); ++stage)
    pollUntil(kNever, [&] { return tryFinish(**stage); });
}

}  // namespace seda::sandstorm::core
