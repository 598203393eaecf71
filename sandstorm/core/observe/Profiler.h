#pragma once

#include <sandstorm/api/ProfilerIF.h>
#include <sandstorm/api/SandstormConfigIF.h>
#include <sandstorm/core/exec/AlarmClock.h>
#include <sandstorm/core/observe/EdgeCounter.h>
#include <sandstorm/core/spi/Report.h>
#include <sandstorm/core/stage/Tenure.h>

#include <atomic>
#include <fstream>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace seda::sandstorm::core {

/// Samples numbers on a thread of its own: for the profile file, in Java Sandstorm's format
/// (docs/configuration.md), and for the admin server, which thus never waits for the application.
class Profiler final : public api::ProfilerIF {
 public:
  /// Throws std::runtime_error if profiling is on and the file cannot be opened.
  Profiler(const api::SandstormConfigIF& config, Logger log);

  [[nodiscard]] bool enabled() const override { return enabled_; }
  using ProfilerIF::add;
  void add(const std::string& name, std::shared_ptr<api::ProfilableIF> profilable) override;
  EdgeCounter& getGraphProfiler() override { return graph_; }

  /// For a series of the runtime's own, which the admin server has under another name.
  [[nodiscard]] bool writesFile() const { return writesFile_; }
  void addToFile(const std::string& name, std::function<int()> sample);

  /// Adds the latest value of each of the application's series.
  void describe(Report& report) const;

  /// Ends the series that were added in the scope of `stage`. In the file they read 0 from now on, so that
  /// the columns of the others stay where they are.
  void endSeriesOf(const void* stage);

  /// The same for those that one handler has added.
  void endSeriesOf(Tenure tenure);

  void start();

  /// Takes a last sample, and lets go of everything.
  void stop();

 private:
  struct Series {
    std::recursive_mutex mutex;  ///< Held while sampling, so that ending a series waits for that.
    std::shared_ptr<api::ProfilableIF> source;
    std::string name;
    std::size_t number = 0;
    Tenure tenure;
    bool builtIn = false;
    std::atomic<bool> ended{false};
    std::atomic<std::optional<int>> latest;

    void end();
  };

  void addSeries(const std::string& name, std::shared_ptr<api::ProfilableIF> source, bool builtIn);
  void endSeries(const void* stage, const std::function<bool(const Series&)>& isChosen);
  void sampleFrom(TimePoint due);
  void sample();
  int read(Series& series);
  void dropEnded();

  /// These need mutex_.
  bool beginRun();
  void announce(const Series& series);
  void writeLine(const std::string& line);

  const bool writesFile_;
  const bool enabled_;
  const Millis delay_;
  const std::string fileName_;
  Logger log_;
  EdgeCounter graph_;

  mutable std::mutex mutex_;
  std::ofstream file_;
  std::vector<std::shared_ptr<Series>> series_;  ///< By their numbers.
  std::size_t registered_ = 0;
  std::size_t ended_ = 0;  ///< Since those that had ended were last let go of.
  std::unordered_multimap<const void*, std::shared_ptr<Series>> byStage_;
  bool stopped_ = false;
  bool failureIsLogged_ = false;
  AlarmClock clock_;
};

}  // namespace seda::sandstorm::core
