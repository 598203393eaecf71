#pragma once

#include <sandstorm/core/stage/Stage.h>

namespace seda::sandstorm::core {

/// Keeps a running stage from taking events, for as long as it lasts. Its queue goes on accepting them.
class StageHold {
 public:
  /// How long a change may keep a stage waiting for something.
  class Patience {
   public:
    Patience(Millis timeout, std::function<bool()> isStopping)
        : timeout_(timeout), deadline_(Clock::now() + timeout), isStopping_(std::move(isStopping)) {}

    [[nodiscard]] TimePoint deadline() const { return deadline_; }

    /// Until `hindrance` returns null. Throws std::runtime_error with its last words if the time is up first,
    /// or the runtime stops.
    void await(const Stage& stage, const std::function<const char*()>& hindrance) const;

    [[noreturn]] void giveUp(const Stage& stage, const char* hindrance) const;

   private:
    const Millis timeout_;
    const TimePoint deadline_;
    const std::function<bool()> isStopping_;
  };

  /// Throws std::runtime_error if the stage is not running.
  explicit StageHold(std::shared_ptr<Stage> stage);
  StageHold(const StageHold&) = delete;
  StageHold& operator=(const StageHold&) = delete;
  ~StageHold();

  /// Waits until no call of the handler runs or is suspended, and the batch sorter holds nothing.
  void awaitRest(const Patience& patience);

  [[nodiscard]] Nanos length() const { return Clock::now() - since_; }

 private:
  const std::shared_ptr<Stage> stage_;
  const TimePoint since_ = Clock::now();
};

}  // namespace seda::sandstorm::core
