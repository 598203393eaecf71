#include <gtest/gtest.h>
#include <log4cplus/spi/loggingevent.h>
#include <sandstorm/core/base/DefaultLayout.h>

#include <sstream>

namespace test {
namespace {

TEST(DefaultLayout, WritesWhatItsPatternWould) {
  seda::sandstorm::core::DefaultLayout ours;
  log4cplus::PatternLayout pattern("%D{%Y-%m-%d %H:%M:%S.%q} %-5p %c: %m%n");
  log4cplus::helpers::Time time(std::chrono::seconds(1'700'000'000));
  for (int i = 0; i < 60; ++i, time += std::chrono::microseconds(i * i * 977)) {
    const log4cplus::spi::InternalLoggingEvent event("a.stage", i % 6 * log4cplus::DEBUG_LOG_LEVEL, "", {},
                                                     "100% %m", "", "", time, "", -1);
    std::ostringstream expected;
    std::ostringstream got;
    pattern.formatAndAppend(expected, event);
    ours.formatAndAppend(got, event);
    EXPECT_EQ(got.str(), expected.str());
  }
}

}  // namespace
}  // namespace test
