#include "workers/ReportCollector.h"

#include <sandstorm/lib/admin/Json.h>

namespace seda::sandstorm::runner {
namespace {

constexpr core::Millis kPatience{1000};

}  // namespace

void ReportCollector::publish(lib::admin::Overview own, Links workers) {
  const std::lock_guard lock(mutex_);
  own_ = std::move(own);
  workers_ = std::move(workers);
}

lib::admin::Overview ReportCollector::collect() {
  const std::lock_guard collecting(collecting_);
  std::unique_lock lock(mutex_);
  lib::admin::Overview overview = own_;
  Links asked = workers_;
  lock.unlock();

  std::erase_if(overdue_, [](const auto& link) {
    if (!link->isReadable()) return false;
    [[maybe_unused]] const auto stale = link->receive();
    return true;
  });
  overview.silentWorkers =
      static_cast<int>(std::erase_if(asked, [&](const auto& link) { return overdue_.contains(link); }));
  for (const auto& link : asked) link->send({{"kind", "report"}});

  const core::TimePoint deadline = core::RealClock::now() + kPatience;
  for (const auto& link : asked) {
    if (!link->isReadable(std::max(0, static_cast<int>(core::toMillis(deadline - core::RealClock::now()))))) {
      overdue_.insert(link);
      ++overview.silentWorkers;
    } else if (const auto answer = link->receive(); answer && answer->attachment) {
      if (auto report = lib::admin::decodeReport(contentsOf(answer->attachment)))
        overview.workers.push_back(*std::move(report));
    }
  }
  return overview;
}

}  // namespace seda::sandstorm::runner
