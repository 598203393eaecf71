#pragma once

#include <sandstorm/core/Metrics.h>
#include <sandstorm/core/spi/Report.h>
#include <sched.h>

#include <atomic>
#include <bit>
#include <span>

namespace seda::sandstorm::core {

class MetricFamily;

/// The numbers of one series. A counter or a histogram has a copy of them for each CPU, up to 16, so that
/// threads which count at once do not pass a cache line to and fro. A copy is a value, and then a count for
/// each bucket.
class MetricSeries {
 public:
  MetricSeries(MetricFamily& family, MetricLabels labels);

  [[nodiscard]] std::shared_ptr<MetricSeries> with(const MetricLabels& more) const;

  void count(std::uint64_t count) noexcept {
    cell(copyOfCaller(), 1).fetch_add(count, std::memory_order_relaxed);
  }
  void set(double value) noexcept {
    cell(0, 0).store(std::bit_cast<std::uint64_t>(value), std::memory_order_relaxed);
  }
  void change(double change) noexcept { addTo(cell(0, 0), change); }
  void observe(double value) noexcept;

  [[nodiscard]] double value() const;
  [[nodiscard]] std::uint64_t total() const;
  [[nodiscard]] MetricReport report() const;

 private:
  using Cell = std::atomic<std::uint64_t>;
  static constexpr std::size_t kCellsInLine = 8;
  struct alignas(64) Line {
    std::array<Cell, kCellsInLine> cells{};
  };

  static void addTo(Cell& cell, double change) noexcept;
  [[nodiscard]] std::size_t copyOfCaller() const {
    return static_cast<std::size_t>(sched_getcpu()) & (copies_ - 1);
  }
  Cell& cell(std::size_t copy, std::size_t index) const {
    return lines_[copy * linesInCopy_ + index / kCellsInLine].cells[index % kCellsInLine];
  }
  [[nodiscard]] std::uint64_t bucket(std::size_t index) const;

  MetricFamily& family_;
  const MetricLabels labels_;
  const std::span<const double> bounds_;
  const std::size_t copies_;  ///< A power of two.
  const std::size_t linesInCopy_;
  mutable std::vector<Line> lines_;
};

}  // namespace seda::sandstorm::core
