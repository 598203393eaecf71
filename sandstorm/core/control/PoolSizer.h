#pragma once

#include <sandstorm/core/base/Clock.h>

#include <cstdint>
#include <optional>

namespace seda::sandstorm::core {

/// The decisions of `threadPool.sizeController`: how many threads may be in a stage's handler. The caller
/// supplies a reading after each `delay`, and any locking.
///
/// While events wait and every thread is busy, it asks for the threads that would keep up, at most doubling.
/// With `autoMaxDetect` each such step is a trial, which is undone unless it raises the throughput; smaller
/// trials, up and down, then follow the best size as it moves.
class PoolSizer {
 public:
  struct Settings {
    int least = 1;
    int most = 1;
    int initial = 1;
    std::size_t threshold = 1;
    Millis idleTime{1000};
    bool autoMaxDetect = false;

    bool operator==(const Settings&) const = default;
  };

  struct Reading {
    TimePoint now;
    std::uint64_t offered = 0;   ///< So far, whether admitted or not.
    std::uint64_t finished = 0;  ///< So far.
    std::size_t waiting = 0;
    int mostRunning = 0;  ///< Since the last reading.
  };

  /// Throughput with a backlog, at one size.
  struct Measure {
    int threads = 0;
    double events = 0;
    double seconds = 0;

    [[nodiscard]] double rate() const { return seconds > 0 ? events / seconds : 0; }
  };

  PoolSizer(const Settings& settings, TimePoint now);

  /// Forgets what it has learnt, but not the last reading.
  void restart(const Settings& settings);

  /// Returns the new size.
  int update(const Reading& reading);

  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] int size() const { return current_.threads; }
  [[nodiscard]] double throughput() const { return throughput_; }

  /// The size that autoMaxDetect has last found better than another, or would return to.
  [[nodiscard]] const Measure& saved() const { return saved_; }

 private:
  void resize(int threads);
  void retireIdle(const Reading& reading);
  void experiment(TimePoint now, int wanted);
  void judgeTrial(TimePoint now);

  Settings settings_;
  Reading last_;
  bool wasBacklogged_ = false;
  double throughput_ = 0;

  TimePoint idleSince_;
  int mostRunningWhileIdle_ = 0;

  Measure current_;
  Measure saved_;
  bool settling_ = false;
  bool onTrial_ = false;
  bool nearBest_ = false;  ///< A trial has failed, so steps are small.
  bool upward_ = true;
  Nanos rest_{};
  TimePoint nextTrial_;
};

}  // namespace seda::sandstorm::core
