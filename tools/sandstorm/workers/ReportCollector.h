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
  using Links = std::vector<std::shared_ptr<const Link>>;

  /// `own` has no workers yet.
  void publish(lib::admin::Overview own, Links workers);

  /// Leaves out a worker that has not answered within a second.
  lib::admin::Overview collect();

 private:
  std::mutex mutex_;
  lib::admin::Overview own_{.phase = "starting", .workers = {}, .figures = {}};
  Links workers_;

  std::mutex collecting_;
  std::set<std::shared_ptr<const Link>> overdue_;  ///< They are not asked again until they have answered.
};

}  // namespace seda::sandstorm::runner
