#include <sandstorm/core/observe/MetricTable.h>

#include <cmath>
#include <thread>

namespace seda::sandstorm::core {
namespace {

std::size_t copiesOf(MetricReport::Kind kind) {
  static const std::size_t kForCpus = std::bit_ceil(std::clamp(std::thread::hardware_concurrency(), 1U, 16U));
  return kind == MetricReport::Kind::Gauge ? 1 : kForCpus;
}

}  // namespace

MetricSeries::MetricSeries(MetricFamily& family, MetricLabels labels)
    : family_(family),
      labels_(std::move(labels)),
      bounds_(family.description().bounds),
      copies_(copiesOf(family.description().kind)),
      linesInCopy_((bounds_.size() + 1) / kCellsInLine + 1),
      lines_(copies_ * linesInCopy_) {}

std::shared_ptr<MetricSeries> MetricSeries::with(const MetricLabels& more) const {
  if (labels_.empty()) return family_.find(more);
  MetricLabels all = more;
  all.insert(labels_.begin(), labels_.end());
  return family_.find(all);
}

void MetricSeries::addTo(Cell& cell, double change) noexcept {
  std::uint64_t bits = cell.load(std::memory_order_relaxed);
  while (!cell.compare_exchange_weak(bits, std::bit_cast<std::uint64_t>(std::bit_cast<double>(bits) + change),
                                     std::memory_order_relaxed)) {
  }
}

void MetricSeries::observe(double value) noexcept {
  const std::size_t copy = copyOfCaller();
  // A search would mispredict more branches than there are bounds to count.
  const auto below = std::ranges::count_if(bounds_, [value](double bound) { return bound < value; });
  cell(copy, 1 + below).fetch_add(1, std::memory_order_relaxed);
  addTo(cell(copy, 0), value);
}

double MetricSeries::value() const {
  double sum = 0;
  for (std::size_t copy = 0; copy < copies_; ++copy)
    sum += std::bit_cast<double>(cell(copy, 0).load(std::memory_order_relaxed));
  return sum;
}

std::uint64_t MetricSeries::bucket(std::size_t index) const {
  std::uint64_t sum = 0;
  for (std::size_t copy = 0; copy < copies_; ++copy)
    sum += cell(copy, 1 + index).load(std::memory_order_relaxed);
  return sum;
}

std::uint64_t MetricSeries::total() const {
  std::uint64_t sum = 0;
  for (std::size_t index = 0; index <= bounds_.size(); ++index) sum += bucket(index);
  return sum;
}

MetricReport MetricSeries::report() const {
  MetricReport report = family_.description();
  report.labels = labels_;
  report.value = report.kind == MetricReport::Kind::Counter ? static_cast<double>(total()) : value();
  if (report.kind != MetricReport::Kind::Histogram) return report;
  if (!std::isfinite(report.value)) report.value = 0;  // a sum that has overflowed must not cost the counts
  for (std::size_t index = 0; index <= bounds_.size(); ++index) report.buckets.push_back(bucket(index));
  return report;
}

}  // namespace seda::sandstorm::core
