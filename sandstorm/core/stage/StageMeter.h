#pragma once

#include <sandstorm/core/spi/Report.h>
#include <sandstorm/core/stage/EventQueue.h>

#include <random>
#include <unordered_map>

namespace seda::sandstorm::core {

/// Measures a stage for the admin server and the stage graph. A stage that neither needs has none.
///
/// Nothing is done for each event. A sender is credited only when another takes over, with all that the queue
/// has accepted meanwhile. Waiting is timed for about a hundred events a second, chosen at random, and
/// service in the turns that the scheduler times anyway.
class StageMeter final : public MailboxMeter {
 public:
  static constexpr Millis kPeriod{50};

  /// With `keepsHistory` it remembers senders that no longer exist.
  StageMeter(EventQueue& queue, const StageHost& host, bool keepsHistory);

  void senderChanged(Stage* stage, std::uint64_t accepted) override;
  int drawGap() override;

  void sampleWaited(Nanos span);
  void turnWasTimed(std::size_t events, Nanos elapsed);

  /// One thread calls it, every kPeriod or so. `perEvent` is the cost of those in turns that were not timed.
  void tick(TimePoint now, Nanos perEvent);

  [[nodiscard]] std::map<std::string, std::uint64_t> senders() const;

  /// `report` must have its counts already.
  void fill(StageReport& report) const;

 private:
  struct Sender {
    std::weak_ptr<Stage> stage;  ///< While this is held, no other stage can get its address.
    std::string name;            ///< Empty if it belongs to another runtime.
    std::uint64_t events = 0;
  };

  [[nodiscard]] std::uint64_t eventsOf(const Sender& sender, std::uint64_t accepted) const;
  void dropDeadSenders();
  void creditLongTurns(const EventQueue::Snapshot& queue, double seconds);

  EventQueue& queue_;
  const StageHost& host_;
  const bool keepsHistory_;

  mutable SpinLock lock_;  ///< It comes after the queue's.
  std::unordered_map<const Stage*, Sender> senders_;
  std::map<std::string, std::uint64_t> deadSenders_;
  std::size_t sweepAt_ = 0;
  Sender outside_;  ///< All but the stages of this runtime.
  Sender* current_ = &outside_;
  std::uint64_t currentSince_ = 0;

  std::minstd_rand random_;
  double arrivalRate_ = 0;
  TimeHistogram waiting_;
  TimeHistogram service_;

  TimePoint lastTick_ = Clock::now();
  api::EventCounts lastCounts_;
  std::uint64_t untimedEvents_ = 0;
  double untimedSeconds_ = 0;
  int lastRunning_ = 0;
  std::uint64_t lastProgress_ = 0;
  double unfinishedSeconds_ = 0;  ///< What turns that have not yet ended are known to have taken.
  double saturation_ = 0;
  double pausedShare_ = 0;
  double pausedSeconds_ = 0;
  std::vector<std::string> pausedFor_;  ///< At the last tick at which it was paused.
};

}  // namespace seda::sandstorm::core
