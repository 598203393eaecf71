#pragma once

// What a runtime tells an operator about itself. It holds no config value but names and limits, so that
// nothing which shows it can give away a secret.

#include <sandstorm/api/ProfilerIF.h>
#include <sandstorm/api/internal/StageStatsIF.h>
#include <sandstorm/core/Trace.h>
#include <sandstorm/core/spi/Time.h>

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <vector>

namespace seda::sandstorm::core {

/// One number, named as a Prometheus metric is. A name that ends in "_total" is a counter.
struct Figure {
  std::string name;
  std::string help;
  double value = 0;
  std::map<std::string, std::string> labels{};
};

struct TimeHistogram {
  /// In seconds. One more bucket takes whatever is above the last.
  static constexpr std::array kBounds{1e-6, 2.5e-6, 5e-6,   1e-5, 2.5e-5, 5e-5,  1e-4, 2.5e-4,
                                      5e-4, 1e-3,   2.5e-3, 5e-3, 0.01,   0.025, 0.05, 0.1,
                                      0.25, 0.5,    1.0,    2.5,  5.0,    10.0,  25.0, 50.0};

  void add(double seconds, std::uint64_t times = 1) {
    buckets.at(std::lower_bound(kBounds.begin(), kBounds.end(), seconds) - kBounds.begin()) += times;
    count += times;
    sum += seconds * static_cast<double>(times);
  }

  std::array<std::uint64_t, kBounds.size() + 1> buckets{};
  std::uint64_t count = 0;
  double sum = 0;
};

/// One series of the application's own.
struct MetricReport {
  enum class Kind { Counter, Gauge, Histogram };

  [[nodiscard]] bool addsUpWith(const MetricReport& other) const {
    return kind == other.kind && bounds == other.bounds;
  }

  std::string name{};
  std::string help{};
  Kind kind = Kind::Counter;
  std::map<std::string, std::string> labels{};
  std::vector<double> bounds{};
  std::vector<std::uint64_t> buckets{};  ///< One more than the bounds, for a histogram.
  double value = 0;                      ///< A histogram's is its sum.
};

struct StageReport {
  std::string name;
  api::EventCounts counts;
  int queueLength = 0;
  int queueThreshold = -1;
  int queueCapacity = -1;
  bool paused = false;
  double pausedShare = 0;  ///< Of the last second or so.
  double pausedSeconds = 0;
  std::vector<std::string> waitsFor;  ///< Those for whom it is paused, or lately has been.
  int inFlight = 0;
  int maxInFlight = -1;
  int suspended = 0;
  int running = 0;
  int concurrency = 0;
  double busySeconds = 0;
  double saturation = 0;    ///< The share of the last second or so in which it could not keep up.
  double stuckSeconds = 0;  ///< 0 until it has been logged as stuck.
  TimeHistogram waiting;
  TimeHistogram service;
  std::vector<Figure> controllers;
  std::map<std::string, std::uint64_t> senders;  ///< Accepted events, by the stage that sent them.
  std::uint64_t fromOutside = 0;                 ///< Accepted events that no stage of this runtime sent.
};

/// The recent sampled requests that began at one stage. Times are in seconds.
struct PathReport {
  std::string name;
  int samples = 0;
  double p50 = 0;
  double p90 = 0;
  double p99 = 0;
  std::vector<Trace> slowest;  ///< The slowest first.
};

struct Report {
  std::string phase;  ///< "starting", "running" or "stopping".
  double time = 0;    ///< Seconds on a clock that never jumps.
  int process = 0;
  int worker = 0;  ///< From 1, in a worker process.
  std::vector<StageReport> stages;
  std::vector<PathReport> paths;
  std::vector<Figure> figures;
  std::vector<MetricReport> metrics;
};

/// The graph as Java Sandstorm writes it. `loners` are stages to be drawn though they have no edge.
std::string toGraphviz(const std::vector<api::StageGraphEdge>& edges,
                       const std::vector<std::string>& loners = {});

}  // namespace seda::sandstorm::core
