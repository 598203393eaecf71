#pragma once

#include <sandstorm/core/observe/MetricSeries.h>
#include <sandstorm/core/spi/Log.h>

#include <shared_mutex>

namespace seda::sandstorm::core {

/// The series of one name. A handle to one keeps all of them. Any thread may use it.
class MetricFamily : public std::enable_shared_from_this<MetricFamily> {
 public:
  /// The log hears when the limit is first reached.
  static std::shared_ptr<MetricFamily> create(MetricReport description, std::size_t mostSeries,
                                              std::optional<Logger> log) {
    return std::make_shared<MetricFamily>(std::move(description), mostSeries, std::move(log));
  }
  MetricFamily(MetricReport description, std::size_t mostSeries, std::optional<Logger> log)
      : description_(std::move(description)), mostSeries_(mostSeries), log_(std::move(log)) {}

  [[nodiscard]] const MetricReport& description() const { return description_; }

  std::shared_ptr<MetricSeries> find(const MetricLabels& labels);
  void describe(Report& report) const;

 private:
  MetricSeries& add(const MetricLabels& labels);

  const MetricReport description_;
  const std::size_t mostSeries_;
  const std::optional<Logger> log_;
  mutable std::shared_mutex mutex_;
  std::map<MetricLabels, MetricSeries> series_;
};

/// The metrics of a runtime's application. Any thread may use it.
class MetricTable {
 public:
  MetricTable(std::size_t mostSeries, Logger log) : mostSeries_(mostSeries), log_(std::move(log)) {}

  /// Throws std::invalid_argument.
  std::shared_ptr<MetricSeries> find(MetricReport description);
  void describe(Report& report) const;

 private:
  void checkNew(const MetricReport& description) const;

  const std::size_t mostSeries_;
  const Logger log_;
  mutable std::mutex mutex_;  ///< It comes before a family's.
  std::map<std::string, std::shared_ptr<MetricFamily>> families_;
};

}  // namespace seda::sandstorm::core
