#include <prometheus/check_names.h>
#include <sandstorm/core/observe/MetricTable.h>

#include <cmath>
#include <utility>

namespace seda::sandstorm::core {
namespace {

constexpr std::size_t kMostMetrics = 1000;
constexpr std::size_t kMostBounds = 100;
constexpr std::size_t kLongestLabelValue = 1024;

[[noreturn]] void rejectMetric(const std::string& name, const std::string& why) {
  throw std::invalid_argument("the metric " + name + " " + why);
}

/// A histogram is written as three series, whose names are its own with an ending.
bool isPartOf(const MetricReport& part, const MetricReport& whole) {
  return whole.kind == MetricReport::Kind::Histogram &&
         (part.name == whole.name + "_count" || part.name == whole.name + "_sum" ||
          part.name == whole.name + "_bucket");
}

}  // namespace

std::shared_ptr<MetricSeries> MetricFamily::find(const MetricLabels& labels) {
  std::shared_lock reading(mutex_);
  if (const auto found = series_.find(labels); found != series_.end())
    return {shared_from_this(), &found->second};
  reading.unlock();
  for (const auto& [key, value] : labels) {
    if (!prometheus::CheckLabelName(key) || key == "le")
      rejectMetric(description_.name, "cannot have the label " + key);
  }
  return {shared_from_this(), &add(labels)};
}

MetricSeries& MetricFamily::add(const MetricLabels& labels) {
  static const MetricLabels kOverflow{{"overflow", "true"}};
  const bool isTooLong =
      std::ranges::any_of(labels, [](const auto& each) { return each.second.size() > kLongestLabelValue; });
  std::unique_lock lock(mutex_);
  const bool fits =
      series_.contains(labels) || (!isTooLong && series_.size() - series_.count(kOverflow) < mostSeries_);
  const auto [entry, isNew] =
      series_.try_emplace(fits ? labels : kOverflow, *this, fits ? labels : kOverflow);
  lock.unlock();
  if (!fits && isNew && log_) {
    log_->warn("the metric ", description_.name,
               isTooLong ? " has a label of over 1,024 bytes"
                         : " has more sets of labels than global.metrics.maxSeries",
               "; all such count as {overflow=\"true\"}");
  }
  return entry->second;
}

/// A handle with no labels that only serves to find the others is left out.
void MetricFamily::describe(Report& report) const {
  const std::shared_lock lock(mutex_);
  for (const auto& [labels, series] : series_) {
    if (!labels.empty() || series_.size() == 1 || series.total() > 0 || series.value() != 0)
      report.metrics.push_back(series.report());
  }
}

void MetricTable::checkNew(const MetricReport& description) const {
  const std::string& name = description.name;
  if (!prometheus::CheckMetricName(name))
    rejectMetric(name, "needs a name of letters, digits and underscores");
  if (name.starts_with("sandstorm_") || name.starts_with("process_"))
    rejectMetric(name, "has a prefix of the runtime's");
  if (families_.size() == kMostMetrics)
    rejectMetric(name, "is one more than 1,000; put what varies in a label");
  const std::vector<double>& bounds = description.bounds;
  if (bounds.size() > kMostBounds ||
      !std::ranges::all_of(bounds, [](double bound) { return std::isfinite(bound); }) ||
      std::ranges::adjacent_find(bounds, std::greater_equal()) != bounds.end())
    rejectMetric(name, "needs at most 100 bounds, which are finite and rise");
  for (const auto& [other, family] : families_) {
    if (isPartOf(description, family->description()) || isPartOf(family->description(), description))
      rejectMetric(name, "would share a series' name with " + other);
  }
}

std::shared_ptr<MetricSeries> MetricTable::find(MetricReport description) {
  const MetricLabels labels = std::exchange(description.labels, {});
  std::unique_lock lock(mutex_);
  if (!families_.contains(description.name)) {
    checkNew(description);
    families_[description.name] = MetricFamily::create(description, mostSeries_, log_);
  }
  MetricFamily& family = *families_[description.name];
  lock.unlock();
  if (!family.description().addsUpWith(description))
    rejectMetric(description.name, "exists already, as another kind or with other bounds");
  return family.find(labels);
}

void MetricTable::describe(Report& report) const {
  const std::lock_guard lock(mutex_);
  for (const auto& [name, family] : families_) family->describe(report);
}

}  // namespace seda::sandstorm::core
