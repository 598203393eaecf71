#pragma once

#include <sandstorm/lib/admin/Overview.h>

#include <memory>
#include <mutex>
#include <set>

#include "workers/Link.h"

namespace seda::sandstorm::runner {

/// Gathers the workers' reports for the admin server, on that server's thread, so that a worker which is slow
/// to answer does not hold up the supervisor.
class ReportCollector {
 public:
  struct Worker {
    std::shared_ptr<const Link> link;
    int slot;
  };

  using Workers = std::vector<Worker>;

  /// `own` has no workers yet.
  void publish(lib::admin::Overview own, const Workers& workers);

  /// Leaves out a worker that has not answered within a second.
  lib::admin::Overview collect();

 private:
  using Counts = std::vector<core::MetricReport>;

  // These need collecting_.
  std::optional<core::Report> read(const std::shared_ptr<const Link>& link, const Link::Message& message);
  void followUnlisted(const Workers& listed);

  std::mutex mutex_;
  lib::admin::Overview own_{.phase = "starting", .workers = {}, .figures = {}};
  Workers workers_;
  std::set<std::shared_ptr<const Link>> newWorkers_;  ///< They are not yet in counts_.

  std::mutex collecting_;
  std::set<std::shared_ptr<const Link>> overdue_;  ///< They are not asked again until they have answered.
  std::map<std::shared_ptr<const Link>, Counts> counts_;  ///< Of each worker's last report.
  Counts countsOfTheGone_;
};

}  // namespace seda::sandstorm::runner
