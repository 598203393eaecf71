#include <sandstorm/core/base/Threads.h>
#include <sandstorm/core/runtime/StageStopper.h>

namespace seda::sandstorm::core {
namespace {

/// After the timeout, how long a handler has to return from the event that it is in.
constexpr Millis kGrace{1000};

/// A stage that was at rest may begin a brief turn, to ask its batch sorter for instance.
constexpr Millis kLastLook{100};

constexpr std::chrono::microseconds kFirstPause{100};
constexpr Millis kLongestPause{20};

}  // namespace

StageStopper::StageStopper(StageTable& stages, ServiceTable& services, Millis timeout, Logger log)
    : stages_(stages), services_(services), timeout_(timeout), reaper_("sandstorm-reap", std::move(log)) {}

bool StageStopper::tryFinish(ManagedStage& stage) {
  if (!stage.tryFinish()) return false;
  stages_.remove(stage);
  return true;
}

void StageStopper::retire(const ManagedPtr& stage, bool wait) {
  stages_.unbind(*stage);
  stage->close();
  const TimePoint deadline = Clock::now() + timeout_;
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
  reaper_.set(Clock::now() + pause, [this, stage, deadline, pause](bool due) {
    if (!due) return;
    if (Clock::now() >= deadline) stage->abandon();
    if (!tryFinish(*stage)) finishLater(stage, deadline, std::min<Nanos>(2 * pause, kLongestPause));
  });
}

/// An event may slip past one look at each stage in turn, but not past two looks that agree.
bool StageStopper::allAtRest(bool servicesToo) const {
  const auto look = [&](const std::vector<ManagedPtr>& stages) -> std::optional<std::uint64_t> {
    std::optional<std::uint64_t> total = servicesToo ? services_.restingCount() : 0;
    if (!total) return std::nullopt;
    for (const ManagedPtr& stage : stages) {
      const auto count = stage->restingCount();
      if (!count) return std::nullopt;
      *total += *count;
    }
    return total;
  };
  const std::vector<ManagedPtr> stages = stages_.unfinished();
  const auto first = look(stages);
  return first && first == look(stages) && stages == stages_.unfinished();
}

void StageStopper::drainAll() {
  const TimePoint start = Clock::now();
  const TimePoint deadline = drainDeadline_ = start + timeout_;
  const auto allIdle = [this] { return allAtRest(true); };
  const auto atRest = [this] { return allAtRest(false); };
  const auto forEach = [this](void (ManagedStage::*step)()) {
    for (const ManagedPtr& stage : stages_.unfinished()) (*stage.*step)();
  };

  // The application's own threads may be finishing work for the stages, so they are let in at first. But one
  // that never ceases must not cost the events already accepted, so the second half is for those alone.
  pollUntil(start + timeout_ / 2, allIdle);
  services_.seal();
  forEach(&ManagedStage::seal);
  if (!pollUntil(deadline, allIdle)) {
    // What the running calls send on is then counted where it lands.
    forEach(&ManagedStage::halt);
    pollUntil(Clock::now() + kLastLook, atRest);
  }
  stages_.close();
  forEach(&ManagedStage::close);
  if (pollUntil(deadline, atRest)) return;
  forEach(&ManagedStage::abandon);
  pollUntil(Clock::now() + kGrace, atRest);
}

bool StageStopper::finishAll() {
  reaper_.stop();
  const std::vector<ManagedPtr> stages = stages_.unfinished();
  bool all = true;
  for (auto stage = stages.rbegin(); stage != stages.rend(); ++stage) {
    const TimePoint deadline = std::max(drainDeadline_ + kGrace, Clock::now() + kLastLook);
    if (pollUntil(all ? deadline : Clock::now(), [&] { return tryFinish(**stage); })) continue;
    (*stage)->abandon();
    (*stage)->reportStuck();
    all = false;
  }
  return all;
}

void StageStopper::stopServices() { services_.stop(std::max(drainDeadline_, Clock::now() + kLastLook)); }

Millis StageStopper::patience() const { return timeout_ + 2 * kGrace; }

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
