#include <sandstorm/lib/admin/Bottlenecks.h>
#include <sandstorm/lib/admin/Json.h>
#include <sandstorm/lib/admin/Warnings.h>

#include <cmath>
#include <nlohmann/json.hpp>

namespace seda::sandstorm {
namespace api {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(EventCounts, accepted, refused, handled, failed, discarded, expired)
}

namespace core {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Figure, name, help, value, labels)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TimeHistogram, buckets, count, sum)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StageReport, name, counts, queueLength, queueThreshold, queueCapacity,
                                   paused, pausedShare, pausedSeconds, waitsFor, inFlight, maxInFlight,
                                   suspended, running, concurrency, busySeconds, saturation, stuckSeconds,
                                   waiting, service, controllers, senders, fromOutside)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Trace::Span, stage, id, parent, start, waiting, paused, service, outcome)
// The state is the client's text, and of no use on the page.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Trace, id, path, span, parent, requestClass, startedAt, seconds, spans,
                                   spansLeftOut)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PathReport, name, samples, p50, p90, p99, slowest)
// NOLINTNEXTLINE(modernize-avoid-c-arrays): in the macro
NLOHMANN_JSON_SERIALIZE_ENUM(MetricReport::Kind, {{MetricReport::Kind::Counter, "counter"},
                                                  {MetricReport::Kind::Gauge, "gauge"},
                                                  {MetricReport::Kind::Histogram, "histogram"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MetricReport, name, help, kind, labels, bounds, buckets, value)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Report, phase, time, process, worker, stages, paths, figures, metrics)
}  // namespace core

namespace lib::admin {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Warning, text, isUrgent)
// NOLINTNEXTLINE(modernize-avoid-c-arrays): in the macro
NLOHMANN_JSON_SERIALIZE_ENUM(History::Kind, {{History::Kind::Death, "death"},
                                             {History::Kind::Reload, "reload"},
                                             {History::Kind::Swap, "swap"},
                                             {History::Kind::Setting, "setting"}})

namespace {

std::string dump(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

template <class Figure>
void dropUndefined(std::vector<Figure>& figures) {
  std::erase_if(figures, [](const Figure& figure) { return !std::isfinite(figure.value); });
}

}  // namespace

std::string encodeReport(core::Report report) {
  dropUndefined(report.figures);
  dropUndefined(report.metrics);
  for (core::StageReport& stage : report.stages) dropUndefined(stage.controllers);
  return dump(report);
}

std::optional<core::Report> decodeReport(const std::string& text) try {
  return nlohmann::json::parse(text).get<core::Report>();
} catch (const nlohmann::json::exception&) {
  return std::nullopt;
}

std::string renderState(const Overview& overview) {
  nlohmann::json workers = nlohmann::json::array();
  for (const core::Report& report : overview.workers)
    workers.emplace_back(report)["bottlenecks"] = bottlenecksOf(report);

  const core::TimePoint now = core::RealClock::now();
  nlohmann::json history = nlohmann::json::array();
  for (const History::Entry& entry : overview.history) {
    history.push_back({{"kind", entry.kind},
                       {"failed", entry.failed},
                       {"text", entry.text},
                       {"age", core::toSeconds(now - entry.time)}});
  }
  return dump({{"phase", overview.phase},
               {"slots", overview.slots.size()},
               {"workers", std::move(workers)},
               {"metrics", overview.metrics()},
               {"warnings", warningsOf(overview, now)},
               {"history", std::move(history)}});
}

}  // namespace lib::admin
}  // namespace seda::sandstorm
