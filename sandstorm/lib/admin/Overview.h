#pragma once

#include <sandstorm/api/ProfilerIF.h>
#include <sandstorm/core/spi/Report.h>
#include <sandstorm/lib/admin/History.h>

namespace seda::sandstorm::lib::admin {

/// Adds up the series that have the same name and labels. Where one name has come to mean another kind, the
/// first stays.
std::vector<core::MetricReport> addUp(const std::vector<core::MetricReport>& metrics);

/// One of the places that a supervisor keeps filled with a worker.
struct WorkerSlot {
  enum class State {
    Starting,
    Running,
    Silent,    ///< Its worker has given no report in time.
    Empty,     ///< Its worker has died, and the next is held back.
    Finished,  ///< Its application has called shutdown(0).
  };

  int number = 0;
  State state = State::Starting;
  int deathsInARow = 0;  ///< Since a worker in it last lived for 10 s.
};

/// All that the admin server shows of a service: one process, or a supervisor's workers.
struct Overview {
  struct Health {
    bool good;
    std::string text;
  };

  /// Between stage names, over all workers.
  [[nodiscard]] std::vector<api::StageGraphEdge> edges() const;
  [[nodiscard]] std::vector<std::string> stagesWithoutEdges() const;

  [[nodiscard]] Health health() const;

  /// The application's own, over all workers.
  [[nodiscard]] std::vector<core::MetricReport> metrics() const;

  std::string phase;  ///< As a report's.
  std::vector<core::Report> workers;
  std::vector<core::Figure> figures;  ///< The supervisor's.
  std::vector<WorkerSlot> slots{};    ///< None without a supervisor.
  std::vector<History::Entry> history{};

  /// What has been counted by workers that are silent or have gone, so that no sum ever falls.
  std::vector<core::MetricReport> earlierCounts{};
};

}  // namespace seda::sandstorm::lib::admin
