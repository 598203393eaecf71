// An application's own metrics, which the admin server shows beside the runtime's.
//
// Each object is a handle to one series: a name with a set of labels. Make it in `init` and keep it. The same
// name and labels give the same series, in any stage, and it lasts as long as the runtime. Any thread may
// update it. A handle that is made with no arguments is shown nowhere.
//
// The constructors throw std::invalid_argument for a name or a label that Prometheus would refuse, that is
// the runtime's, or that another kind of metric has.
#pragma once

#include <sandstorm/api/ManagerIF.h>

#include <cstdint>
#include <map>
#include <vector>

namespace seda::sandstorm::core {

class MetricSeries;

/// A metric has at most `global.metrics.maxSeries` sets of labels. Further ones all count as
/// {overflow="true"}.
using MetricLabels = std::map<std::string, std::string>;

/// A count that only grows. By custom its name ends in "_total".
class CounterMetric {
 public:
  CounterMetric();
  CounterMetric(api::ManagerIF& manager, const std::string& name, const std::string& help,
                const MetricLabels& labels = {});

  /// The series that also has these labels. Finding it costs far more than add().
  [[nodiscard]] CounterMetric with(const MetricLabels& labels) const;

  void add(std::uint64_t count = 1) const noexcept;
  [[nodiscard]] std::uint64_t get() const;

 private:
  explicit CounterMetric(std::shared_ptr<MetricSeries> series) : series_(std::move(series)) {}
  std::shared_ptr<MetricSeries> series_;
};

/// A value that rises and falls.
class GaugeMetric {
 public:
  GaugeMetric();
  GaugeMetric(api::ManagerIF& manager, const std::string& name, const std::string& help,
              const MetricLabels& labels = {});

  [[nodiscard]] GaugeMetric with(const MetricLabels& labels) const;

  void set(double value) const noexcept;
  void add(double change) const noexcept;
  [[nodiscard]] double get() const;

 private:
  explicit GaugeMetric(std::shared_ptr<MetricSeries> series) : series_(std::move(series)) {}
  std::shared_ptr<MetricSeries> series_;
};

/// How values are distributed.
class HistogramMetric {
 public:
  HistogramMetric();

  /// `bounds` are the upper ends of up to 100 buckets, and must rise. With none they are for seconds: 1, 2.5
  /// and 5 in each decade from a microsecond to 50 s.
  HistogramMetric(api::ManagerIF& manager, const std::string& name, const std::string& help,
                  const MetricLabels& labels = {}, std::vector<double> bounds = {});

  [[nodiscard]] HistogramMetric with(const MetricLabels& labels) const;

  /// It ignores what is not finite.
  void observe(double value) const noexcept;
  [[nodiscard]] std::uint64_t getCount() const;
  [[nodiscard]] double getSum() const;

 private:
  explicit HistogramMetric(std::shared_ptr<MetricSeries> series) : series_(std::move(series)) {}
  std::shared_ptr<MetricSeries> series_;
};

}  // namespace seda::sandstorm::core
