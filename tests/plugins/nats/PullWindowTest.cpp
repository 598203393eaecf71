#include "../../../plugins/nats/PullWindow.h"
#include "support/Testing.h"

namespace test {
namespace {

/// The most messages that wait in two seconds, for a stage that takes so many each millisecond from a full
/// stream.
std::size_t mostWaiting(std::size_t perMillisecond) {
  seda::sandstorm::nats::PullWindow window(1024);
  std::size_t waiting = 0;
  std::size_t most = 0;
  for (auto now = 1ms; now < 2s; ++now) {
    const std::size_t count =
        window.nextRequest(std::chrono::steady_clock::time_point(now), waiting, waiting);
    for (std::size_t i = 0; i < count; ++i) window.arrived();
    window.handedOver(count);
    most = std::max(most, waiting += count);
    waiting -= std::min(waiting, perMillisecond);
  }
  return most;
}

TEST(NatsPullWindow, IsATenthOfASecondOfWhatTheStageDoes) {
  EXPECT_EQ(mostWaiting(0), 2U);
  EXPECT_NEAR(mostWaiting(1), 100, 5);
  EXPECT_EQ(mostWaiting(100), 1024U);
}

}  // namespace
}  // namespace test
