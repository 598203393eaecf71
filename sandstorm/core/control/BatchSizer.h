#pragma once

#include <sandstorm/core/base/Clock.h>

#include <cstddef>

namespace seda::sandstorm::core {

/// The decisions of `batchController`: the smallest batch that gives nearly the throughput of the largest.
/// The caller supplies the time and any locking.
///
/// It fits a line to the turns, time = fixed + each * events, and sizes the batch so that the fixed part is
/// a small share. Every few turns take half a batch, so the fit always has two sizes from the same moment,
/// and a change in the load or the machine is not mistaken for the effect of a change in size.
class BatchSizer {
 public:
  struct Settings {
    std::size_t least = 1;
    std::size_t most = 1;
    Millis window{100};
    double memory = 0.7;  ///< The weight that the past keeps at the end of a window.
  };

  BatchSizer(const Settings& settings, TimePoint now);

  /// Records a turn, and returns the most events for the next.
  std::size_t record(TimePoint now, std::size_t events, Nanos elapsed);

  [[nodiscard]] std::size_t size() const { return size_; }

  /// Events a second of the handler's time, by the fit: at size(), and at the largest size. 0 before a fit.
  [[nodiscard]] double throughput() const { return throughputAt(size_); }
  [[nodiscard]] double bestThroughput() const { return throughputAt(settings_.most); }

 private:
  struct Sums {
    double turns = 0;
    double events = 0;
    double eventsSquared = 0;
    double time = 0;
    double eventsByTime = 0;
  };

  void refit();
  [[nodiscard]] double throughputAt(std::size_t events) const;

  const Settings settings_;
  std::size_t size_;
  TimePoint windowBegan_;
  std::size_t turnsInWindow_ = 0;
  Sums sums_;
  double fixed_ = 0;
  double each_ = 0;
};

}  // namespace seda::sandstorm::core
