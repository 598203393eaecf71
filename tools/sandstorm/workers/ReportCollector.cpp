#include "workers/ReportCollector.h"

#include <sandstorm/lib/admin/Json.h>

namespace seda::sandstorm::runner {
namespace {

constexpr core::Millis kPatience{1000};

/// Each generation of workers may have labels of its own.
constexpr std::size_t kMostSeriesOfTheGone = 100'000;

}  // namespace

void ReportCollector::publish(lib::admin::Overview own, const Workers& workers) {
  {
    const std::lock_guard lock(mutex_);
    own_ = std::move(own);
    workers_ = workers;
    for (const Worker& worker : workers) newWorkers_.insert(worker.link);
  }
  // Or the links of workers that have gone would stay open for as long as nobody asks.
  if (const std::unique_lock collecting(collecting_, std::try_to_lock); collecting) followUnlisted(workers);
}

std::optional<core::Report> ReportCollector::read(const std::shared_ptr<const Link>& link,
                                                  const Link::Message& message) {
  auto report = message.attachment ? lib::admin::decodeReport(contentsOf(message.attachment)) : std::nullopt;
  if (!report) return std::nullopt;
  Counts& counts = counts_[link] = report->metrics;
  std::erase_if(counts, [](const auto& metric) { return metric.kind == core::MetricReport::Kind::Gauge; });
  return report;
}

/// Takes the last reports of workers that have been replaced.
void ReportCollector::followUnlisted(const Workers& listed) {
  {
    const std::lock_guard lock(mutex_);
    for (const auto& link : std::exchange(newWorkers_, {})) counts_.try_emplace(link);
  }
  std::erase_if(counts_, [&](const auto& entry) {
    const auto& link = entry.first;
    while (!std::ranges::contains(listed, link, &Worker::link) && link->isReadable()) {
      if (const auto message = link->receive()) {
        read(link, *message);
        continue;
      }
      countsOfTheGone_.insert(countsOfTheGone_.begin(), entry.second.begin(), entry.second.end());
      countsOfTheGone_ = lib::admin::addUp(countsOfTheGone_);
      countsOfTheGone_.resize(std::min(countsOfTheGone_.size(), kMostSeriesOfTheGone));
      overdue_.erase(link);
      return true;
    }
    return false;
  });
}

lib::admin::Overview ReportCollector::collect() {
  const std::lock_guard collecting(collecting_);
  std::unique_lock lock(mutex_);
  lib::admin::Overview overview = own_;
  Workers asked = workers_;
  lock.unlock();

  followUnlisted(asked);
  std::erase_if(overdue_, [this](const auto& link) {
    if (!link->isReadable()) return false;
    if (const auto stale = link->receive()) read(link, *stale);
    return true;
  });
  for (const Worker& worker : asked) {
    if (!overdue_.contains(worker.link)) worker.link->send({{"kind", "report"}});
  }

  const core::TimePoint deadline = core::RealClock::now() + kPatience;
  std::set<std::shared_ptr<const Link>> answered;
  for (const auto& [link, slot] : asked) {
    if (overdue_.contains(link) ||
        !link->isReadable(std::max(0, static_cast<int>(core::toMillis(deadline - core::RealClock::now()))))) {
      overdue_.insert(link);
      overview.slots.at(slot - 1).state = lib::admin::WorkerSlot::State::Silent;
    } else if (const auto answer = link->receive(); answer) {
      auto report = read(link, *answer);
      if (!report) continue;
      overview.workers.push_back(*std::move(report));
      answered.insert(link);
    }
  }
  Counts& earlier = overview.earlierCounts;
  for (const auto& [link, counts] : counts_) {
    if (!answered.contains(link)) earlier.insert(earlier.end(), counts.begin(), counts.end());
  }
  earlier.insert(earlier.end(), countsOfTheGone_.begin(), countsOfTheGone_.end());
  return overview;
}

}  // namespace seda::sandstorm::runner
