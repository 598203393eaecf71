#pragma once

#include <sandstorm/api/ProfilerIF.h>
#include <sandstorm/core/spi/Report.h>

namespace seda::sandstorm::lib::admin {

/// All that the admin server shows of a service: one process, or a supervisor's workers.
struct Overview {
  struct Health {
    bool good;
    std::string text;
  };

  /// Between stage names, over all workers.
  [[nodiscard]] std::vector<api::StageGraphEdge> edges() const;
  [[nodiscard]] std::vector<std::string> stagesWithoutEdges() const;

  /// The stages that cannot keep up, are not paused, and send to no stage that is either, which might be what
  /// holds them back.
  [[nodiscard]] std::vector<std::string> bottlenecks() const;

  [[nodiscard]] Health health() const;

  std::string phase;  ///< As a report's.
  std::vector<core::Report> workers;
  std::vector<core::Figure> figures;  ///< The supervisor's.
  int silentWorkers = 0;              ///< They have given no report in time.
};

}  // namespace seda::sandstorm::lib::admin
