#pragma once

#include <sandstorm/api/StageIF.h>
#include <sandstorm/core/spi/Log.h>
#include <sandstorm/core/spi/Report.h>

#include <cstdint>
#include <list>
#include <optional>

namespace seda::sandstorm::core {

/// A stage as the runtime starts and stops it. Any thread may make any of these calls, more than once.
class ManagedStage {
 public:
  virtual ~ManagedStage() = default;

  [[nodiscard]] virtual const Logger& log() const = 0;
  [[nodiscard]] const std::string& name() const { return log().name(); }
  virtual api::StagePtr handle() = 0;

  /// Runs the handler's `init`, and passes on what that throws.
  virtual void start() = 0;

  /// Nullopt while the stage has work that it will do. Otherwise a number that grows with each event that
  /// it accepts and each call that it resumes, so that two equal readings show that it did nothing in
  /// between.
  [[nodiscard]] virtual std::optional<std::uint64_t> restingCount() const = 0;

  /// Whether calls of its handler are suspended, and will be resumed. It may be at rest meanwhile.
  [[nodiscard]] virtual bool awaitsResumption() const { return false; }

  /// Events that it has accepted and not finished with.
  [[nodiscard]] virtual std::uint64_t backlog() const { return 0; }

  /// If it is idle and has had events since the last time, has the handler's finishWork() called soon, and
  /// says so.
  virtual bool askToFinishWork() { return false; }

  /// Refuses events from threads that do not work for the runtime.
  virtual void seal() = 0;

  /// Refuses all events, and goes on handling those that it has.
  virtual void close() = 0;

  /// Begins no further event.
  virtual void halt() = 0;

  /// Halts, closes, and discards what it has not begun.
  virtual void abandon() = 0;

  /// If the stage is closed and at rest: ends any calls that a halt has left suspended, calls the handler's
  /// finishWork() if that is due, and its destroy(), and reports what was discarded. Returns whether that is
  /// over, by this call or an earlier one.
  virtual bool tryFinish() = 0;

  /// Whether the handler is in `init` or in an event. It waits for no lock that the application may hold.
  [[nodiscard]] virtual bool isInHandler() const = 0;

  /// Discards what waits, and logs that and, once, that the stage could not be finished.
  virtual void reportStuck() = 0;

  struct Activity {
    const char* call =
        nullptr;       ///< What the handler has been in ever since the last time of asking, if anything.
    Millis timeout{};  ///< `watchdog.timeout`
  };

  // These three run none of the application's code. One thread calls the first two, at intervals.
  virtual Activity activity() { return {}; }
  virtual void tickMeter(TimePoint /*now*/) {}

  /// Nullopt if nothing can be known that way.
  [[nodiscard]] virtual std::optional<StageReport> report() const { return std::nullopt; }

 private:
  friend class StageTable;
  std::optional<std::list<std::shared_ptr<ManagedStage>>::iterator> placeInOrder_;
};

using ManagedPtr = std::shared_ptr<ManagedStage>;

}  // namespace seda::sandstorm::core
