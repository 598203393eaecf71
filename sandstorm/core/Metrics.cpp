#include <sandstorm/core/runtime/Runtime.h>

#include <cmath>

namespace seda::sandstorm::core {
namespace {

using Kind = MetricReport::Kind;

std::shared_ptr<MetricSeries> seriesOf(api::ManagerIF& manager, MetricReport description) {
  return dynamic_cast<Runtime&>(*findHost(&manager)).metrics().find(std::move(description));
}

std::shared_ptr<MetricSeries> unshownSeries(Kind kind) {
  return MetricFamily::create({.kind = kind}, 1, {})->find({});
}

std::vector<double> boundsOrSeconds(std::vector<double> bounds) {
  if (bounds.empty()) bounds.assign(TimeHistogram::kBounds.begin(), TimeHistogram::kBounds.end());
  return bounds;
}

}  // namespace

CounterMetric::CounterMetric() : series_(unshownSeries(Kind::Counter)) {}

CounterMetric::CounterMetric(api::ManagerIF& manager, const std::string& name, const std::string& help,
                             const MetricLabels& labels)
    : series_(seriesOf(manager, {name, help, Kind::Counter, labels})) {}

CounterMetric CounterMetric::with(const MetricLabels& labels) const {
  return CounterMetric(series_->with(labels));
}
void CounterMetric::add(std::uint64_t count) const noexcept { series_->count(count); }
std::uint64_t CounterMetric::get() const { return series_->total(); }

GaugeMetric::GaugeMetric() : series_(unshownSeries(Kind::Gauge)) {}

GaugeMetric::GaugeMetric(api::ManagerIF& manager, const std::string& name, const std::string& help,
                         const MetricLabels& labels)
    : series_(seriesOf(manager, {name, help, Kind::Gauge, labels})) {}

GaugeMetric GaugeMetric::with(const MetricLabels& labels) const { return GaugeMetric(series_->with(labels)); }
void GaugeMetric::set(double value) const noexcept { series_->set(value); }
void GaugeMetric::add(double change) const noexcept { series_->change(change); }
double GaugeMetric::get() const { return series_->value(); }

HistogramMetric::HistogramMetric() : series_(unshownSeries(Kind::Histogram)) {}

HistogramMetric::HistogramMetric(api::ManagerIF& manager, const std::string& name, const std::string& help,
                                 const MetricLabels& labels, std::vector<double> bounds)
    : series_(seriesOf(manager, {name, help, Kind::Histogram, labels, boundsOrSeconds(std::move(bounds))})) {}

HistogramMetric HistogramMetric::with(const MetricLabels& labels) const {
  return HistogramMetric(series_->with(labels));
}

void HistogramMetric::observe(double value) const noexcept {
  if (std::isfinite(value)) series_->observe(value);
}

std::uint64_t HistogramMetric::getCount() const { return series_->total(); }
double HistogramMetric::getSum() const { return series_->value(); }

}  // namespace seda::sandstorm::core
