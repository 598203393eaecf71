#include <prometheus/text_serializer.h>
#include <sandstorm/lib/admin/Metrics.h>

#include <boost/algorithm/string/replace.hpp>
#include <limits>
#include <span>

namespace seda::sandstorm::lib::admin {
namespace {

using Labels = std::map<std::string, std::string>;
using prometheus::MetricType;

/// Gathers series by family. Those with the same name and labels add up, since the format allows only one:
/// two plugins may choose one name, and a stage that is still draining may have passed its name on.
class Families {
 public:
  void add(const std::string& name, const std::string& help, const Labels& labels, double value) {
    prometheus::ClientMetric& metric =
        find(name, help, name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge, labels);
    metric.counter.value += value;
    metric.gauge.value += value;
  }

  void add(const std::vector<core::Figure>& figures, const Labels& common) {
    for (core::Figure figure : figures) {
      figure.labels.insert(common.begin(), common.end());
      add(figure.name, figure.help, figure.labels, figure.value);
    }
  }

  void add(const std::string& name, const std::string& help, const Labels& labels,
           const core::TimeHistogram& from) {
    addBuckets(find(name, help, MetricType::Histogram, labels), core::TimeHistogram::kBounds, from.buckets,
               from.sum);
  }

  void add(const core::MetricReport& metric) {
    using enum core::MetricReport::Kind;
    const MetricType type = metric.kind == Counter ? MetricType::Counter
                            : metric.kind == Gauge ? MetricType::Gauge
                                                   : MetricType::Histogram;
    prometheus::ClientMetric& added = find(metric.name, metric.help, type, metric.labels);
    added.counter.value = added.gauge.value = metric.value;
    addBuckets(added, metric.bounds, metric.buckets, metric.value);
  }

  [[nodiscard]] std::string serialise() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  struct Index {
    std::size_t family;
    std::map<Labels, std::size_t> metrics{};
  };

  static void addBuckets(prometheus::ClientMetric& metric, std::span<const double> bounds,
                         std::span<const std::uint64_t> counts, double sum) {
    auto& histogram = metric.histogram;
    histogram.bucket.resize(counts.size());
    std::uint64_t below = 0;
    for (std::size_t i = 0; i < counts.size(); ++i) {
      below += counts[i];
      histogram.bucket[i].cumulative_count += below;
      histogram.bucket[i].upper_bound =
          i < bounds.size() ? bounds[i] : std::numeric_limits<double>::infinity();
    }
    histogram.sample_count += below;
    histogram.sample_sum += sum;
  }

  /// The serialiser escapes the values of labels, but writes the help as it is.
  static std::string escapeHelp(const std::string& help) {
    return boost::replace_all_copy(boost::replace_all_copy(help, "\\", "\\\\"), "\n", "\\n");
  }

  prometheus::ClientMetric& find(const std::string& name, const std::string& help, MetricType type,
                                 const Labels& labels) {
    const auto [index, isNewFamily] = indexes_.try_emplace(name, Index{families_.size()});
    if (isNewFamily) families_.push_back({name, escapeHelp(help), type, {}});
    std::vector<prometheus::ClientMetric>& metrics = families_[index->second.family].metric;
    const auto [place, isNew] = index->second.metrics.try_emplace(labels, metrics.size());
    if (isNew) {
      metrics.emplace_back();
      for (const auto& [key, value] : labels) metrics.back().label.push_back({key, value});
    }
    return metrics[place->second];
  }

  std::vector<prometheus::MetricFamily> families_;
  std::map<std::string, Index> indexes_;
};

void addStage(Families& families, const core::StageReport& stage, Labels labels) {
  labels["stage"] = stage.name;
  const auto add = [&](const std::string& name, const char* help, auto value) {
    families.add("sandstorm_stage_" + name, help, labels, static_cast<double>(value));
  };
  add("queue_length", "Events in the queue.", stage.queueLength);
  if (stage.queueThreshold >= 0)
    add("queue_threshold", "The most events that the queue takes.", stage.queueThreshold);
  if (stage.queueCapacity >= 0)
    add("queue_capacity", "The backlog above which its senders are paused.", stage.queueCapacity);
  if (stage.maxInFlight > 0) {
    add("in_flight", "Requests that have entered the stage and are unfinished.", stage.inFlight);
    add("in_flight_limit", "How many may be.", stage.maxInFlight);
  }
  add("suspended", "Calls of a coroutine handler that are waiting.", stage.suspended);
  add("paused", "1 while it gets no events, because a receiver of its own is behind.", stage.paused);
  add("paused_seconds_total", "Time for which it has been paused, from samples.", stage.pausedSeconds);
  add("events_accepted_total", "Events that the queue took.", stage.counts.accepted);
  add("events_refused_total", "Events that it refused.", stage.counts.refused);
  add("events_handled_total", "Events for which the handler returned.", stage.counts.handled);
  add("events_failed_total", "Events for which the handler threw.", stage.counts.failed);
  add("events_discarded_total", "Accepted events that were given up in a stop.", stage.counts.discarded);
  add("events_expired_total", "Events that were past their deadline, or could not meet it.",
      stage.counts.expired);
  add("concurrency", "Threads that are in the handler.", stage.running);
  add("concurrency_limit", "How many may be.", stage.concurrency);
  add("busy_seconds_total", "Time in the handler, over all threads.", stage.busySeconds);
  add("saturation_ratio", "The share of the last second or so in which the stage could not keep up.",
      stage.saturation);
  add("stuck_seconds", "How long the handler has been in one call, once that is past watchdog.timeout.",
      stage.stuckSeconds);
  families.add("sandstorm_stage_waiting_seconds", "Time in the queue, for a sample of events.", labels,
               stage.waiting);
  families.add("sandstorm_stage_service_seconds", "Time in the handler, for a sample of events.", labels,
               stage.service);
  families.add(stage.controllers, labels);
  for (const std::string& receiver : stage.waitsFor) {
    labels["receiver"] = receiver;
    add("waits_for", "1 for each receiver that has lately paused it.", 1);
  }
  labels.erase("receiver");
  for (const auto& [sender, events] : stage.senders) {
    labels["from"] = sender;
    add("events_from_total", "Accepted events, by the stage that sent them.", events);
  }
}

}  // namespace

std::string renderMetrics(const Overview& overview) {
  Families families;
  for (const core::Report& report : overview.workers) {
    Labels labels;
    if (report.worker > 0) labels["worker"] = std::to_string(report.worker);
    for (const core::StageReport& stage : report.stages) addStage(families, stage, labels);
    families.add(report.figures, labels);
  }
  families.add(overview.figures, {});
  for (const core::MetricReport& metric : overview.metrics()) families.add(metric);
  return families.serialise();
}

}  // namespace seda::sandstorm::lib::admin
