#pragma once

#include <sandstorm/api/ProfilerIF.h>
#include <sandstorm/api/SandstormConfigIF.h>
#include <sandstorm/core/profile/EdgeCounter.h>
#include <sandstorm/core/timer/AlarmClock.h>

#include <deque>
#include <fstream>
#include <mutex>
#include <unordered_map>

namespace seda::sandstorm::core {

/// Appends samples to the profile file, in Java Sandstorm's format (docs/configuration.md).
class Profiler final : public api::ProfilerIF {
 public:
  /// Throws std::runtime_error if profiling is on and the file cannot be opened.
  Profiler(const api::SandstormConfigIF& config, Logger log);

  [[nodiscard]] bool enabled() const override { return enabled_; }
  using ProfilerIF::add;
  void add(const std::string& name, std::shared_ptr<api::ProfilableIF> profilable) override;
  EdgeCounter& getGraphProfiler() override { return graph_; }

  /// Ends the series that were added in the scope of `stage`. They read 0 from now on, so that the columns
  /// of the others stay where they are.
  void endSeriesOf(const void* stage);

  void start();

  /// Takes a last sample, and lets go of everything.
  void stop();

 private:
  struct Series {
    std::recursive_mutex mutex;  ///< Held while sampling, so that ending a series waits for that.
    std::shared_ptr<api::ProfilableIF> source;
    std::string name;

    void end();
  };

  void sampleFrom(TimePoint due);
  void sample();
  int read(Series& series);

  /// Needs mutex_.
  void writeLine(const std::string& line);

  const bool enabled_;
  const Millis delay_;
  const std::string fileName_;
  Logger log_;
  EdgeCounter graph_;

  std::mutex mutex_;
  std::ofstream file_;
  std::deque<Series> series_;
  std::unordered_multimap<const void*, Series*> byStage_;
  bool stopped_ = false;
  AlarmClock clock_;
};

}  // namespace seda::sandstorm::core
