#include <sandstorm/core/stage/Expiry.h>

#include "support/Testing.h"

namespace test {
namespace {

template <int kMillis>
Nanos clockBehindBy() {
  return coarseTime() - Millis(kMillis);
}

RequestRef requestThatHasJustExpired(Nanos budget) {
  return Request::tighten(nullptr, Clock::now() - budget, budget);
}

TEST(Expiry, CoarseClockThatLagsHidesNoDeadline) {
  const Expiry expiry;
  for (const Millis budget : {0ms, 20ms, 200ms})
    EXPECT_FALSE(expiry.isFarOff<clockBehindBy<80>>(*requestThatHasJustExpired(budget))) << budget.count();
  EXPECT_TRUE(expiry.isFarOff<clockBehindBy<80>>(*Request::tighten(nullptr, Clock::now(), 1h)));
}

TEST(Expiry, ShortDeadlineDoesNotDependOnTheCoarseClock) {
  for (const Millis budget : {0ms, 100ms})
    EXPECT_FALSE(Expiry().isFarOff<clockBehindBy<5000>>(*requestThatHasJustExpired(budget)))
        << budget.count();
}

}  // namespace
}  // namespace test
