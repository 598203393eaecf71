#pragma once

#include <sandstorm/core/runtime/ServiceTable.h>
#include <sandstorm/core/runtime/StageTable.h>
#include <sandstorm/core/runtime/StopSchedule.h>
#include <sandstorm/core/stage/StageTimers.h>

namespace seda::sandstorm::core {

/// The part of a stop in which the stages finish what they have. It polls, so that the hot paths need not
/// notify anyone.
class Drain {
 public:
  /// After the deadline, how long a handler has to return from the event that it is in.
  static constexpr Millis kGrace{1000};

  /// A stage that was at rest may begin a brief turn, to ask its batch sorter for instance.
  static constexpr Millis kLastLook{100};

  Drain(StageTable& stages, ServiceTable& services, StageTimers& timers, StopSchedule& schedule)
      : stages_(stages), services_(services), timers_(timers), schedule_(schedule) {}

  /// Runs until no stage, service or timer has work, or until the deadline. Then the timers are stopped and
  /// every queue is closed.
  void run();

 private:
  enum class Rest { None, Stages, AllButDoubts, All };

  bool runUntil(TimePoint (StopSchedule::*limit)() const);
  bool isOver();
  void followServices(TimePoint now);
  bool backlogHasFallen();
  [[nodiscard]] Rest rest() const;
  [[nodiscard]] std::optional<std::uint64_t> restingCount(const std::vector<ManagedPtr>& stages) const;
  [[nodiscard]] bool hasSuspendedCalls() const;
  void forEach(void (ManagedStage::*step)()) const;

  StageTable& stages_;
  ServiceTable& services_;
  StageTimers& timers_;
  StopSchedule& schedule_;

  bool sealed_ = false;
  TimePoint lastLook_ = Clock::now();
  TimePoint nextServiceLook_;
  TimePoint nextEarlyFlush_;
  Nanos spentOnDoubts_{};
  std::uint64_t transferred_ = 0;
  std::uint64_t backlog_ = UINT64_MAX;
};

}  // namespace seda::sandstorm::core
