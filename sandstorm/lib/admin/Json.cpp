#include <sandstorm/lib/admin/Json.h>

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
                                   running, concurrency, busySeconds, saturation, stuckSeconds, waiting,
                                   service, controllers, senders)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Trace::Span, stage, id, parent, start, waiting, paused, service, outcome)
// The state is the client's text, and of no use on the page.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Trace, id, path, span, parent, requestClass, startedAt, seconds, spans,
                                   spansLeftOut)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PathReport, name, samples, p50, p90, p99, slowest)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Report, phase, time, process, worker, stages, paths, figures)
}  // namespace core

namespace lib::admin {
namespace {

std::string dump(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

void dropUndefined(std::vector<core::Figure>& figures) {
  std::erase_if(figures, [](const core::Figure& figure) { return !std::isfinite(figure.value); });
}

}  // namespace

std::string encodeReport(core::Report report) {
  dropUndefined(report.figures);
  for (core::StageReport& stage : report.stages) dropUndefined(stage.controllers);
  return dump(report);
}

std::optional<core::Report> decodeReport(const std::string& text) try {
  return nlohmann::json::parse(text).get<core::Report>();
} catch (const nlohmann::json::exception&) {
  return std::nullopt;
}

std::string renderState(const Overview& overview) {
  return dump({{"phase", overview.phase},
               {"workers", overview.workers},
               {"figures", overview.figures},
               {"bottlenecks", overview.bottlenecks()}});
}

}  // namespace lib::admin
}  // namespace seda::sandstorm
