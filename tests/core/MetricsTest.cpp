#include "support/Testing.h"

namespace test {
namespace {

class OwnMetrics : public ::testing::Test {
 protected:
  CapturedLog log;
  Sandstorm sandstorm{log.config({"global.metrics.maxSeries=3"})};
  ManagerIF& manager = sandstorm.getManager();
};

TEST_F(OwnMetrics, ThreadsLoseNoUpdateAndEqualLabelsShareASeries) {
  const CounterMetric counter(manager, "a_total", "", {{"x", "1"}});
  const GaugeMetric gauge(manager, "b", "");
  const HistogramMetric histogram(manager, "c_seconds", "");
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      for (int n = 0; n < 5000; ++n) {
        counter.with({{"y", "2"}}).add(2);
        gauge.add(0.5);
        histogram.observe(0.25);
      }
    });
  }
  threads.clear();
  histogram.observe(std::numeric_limits<double>::infinity());
  EXPECT_EQ(CounterMetric(manager, "a_total", "", {{"x", "1"}, {"y", "2"}}).get(), 40'000U);
  EXPECT_EQ(counter.get(), 0U);
  EXPECT_EQ(gauge.get(), 10'000);
  EXPECT_EQ(histogram.getCount(), 20'000U);
  EXPECT_EQ(histogram.getSum(), 5000);
}

TEST_F(OwnMetrics, SeriesPastTheLimitShareOneAndAreReportedOnce) {
  const CounterMetric counter(manager, "a_total", "");
  counter.with({{"user", std::string(2000, 'x')}}).add();
  for (int i = 0; i < 100; ++i) counter.with({{"user", std::to_string(i)}}).add();
  EXPECT_EQ(counter.with({{"user", "1"}}).get(), 1U);
  EXPECT_EQ(counter.with({{"overflow", "true"}}).get(), 99U);
  EXPECT_EQ(occurrences(log.text(), "the metric a_total"), 1);
}

TEST_F(OwnMetrics, WhatPrometheusWouldRefuseIsRefusedWithItsCause) {
  const HistogramMetric existing(manager, "sizes", "", {}, {1, 2});
  const auto cause = [&](const std::string& name, const MetricLabels& labels = {},
                         const std::vector<double>& bounds = {}) {
    return messageOf<std::invalid_argument>([&] { HistogramMetric(manager, name, "", labels, bounds); });
  };
  EXPECT_THAT(cause("two words"), HasSubstr("letters, digits"));
  EXPECT_THAT(cause("sandstorm_x"), HasSubstr("runtime's"));
  EXPECT_THAT(cause("x", {{"le", "1"}}), HasSubstr("the label le"));
  EXPECT_THAT(cause("x", {{"a-b", "1"}}), HasSubstr("the label a-b"));
  EXPECT_THAT(cause("y", {}, {2, 1}), HasSubstr("rise"));
  EXPECT_THAT(cause("sizes"), HasSubstr("other bounds"));
  EXPECT_THAT(cause("sizes_count"), HasSubstr("share a series' name with sizes"));
  EXPECT_THROW(GaugeMetric(manager, "sizes", ""), std::invalid_argument);
}

TEST(MetricHandles, WorkWithNoRuntimeAndAfterIt) {
  CounterMetric counter;
  counter.with({{"a", "b"}}).add();
  HistogramMetric().observe(1);
  counter = CounterMetric(Sandstorm().getManager(), "a_total", "");
  counter.with({{"a", "b"}}).add();
  EXPECT_EQ(counter.with({{"a", "b"}}).get(), 1U);
}

}  // namespace
}  // namespace test
