#include <sandstorm/lib/io/Endpoint.h>

#include "support/Testing.h"

namespace test {
namespace {

namespace io = seda::sandstorm::lib::io;

/// Like a closed socket whose last event waits for another try: it has an alarm and no descriptor.
struct AlarmedEndpoint final : io::Endpoint {
  using Endpoint::Endpoint;
  void settle(Guard& guard) override { wakeBy(guard.now() + 1h); }
};

std::weak_ptr<io::Endpoint> abandonWithAnAlarm(const std::shared_ptr<io::Reactor>& reactor) {
  const auto endpoint = std::make_shared<AlarmedEndpoint>(reactor);
  endpoint->setOwner(endpoint);
  const io::Guard guard(*endpoint);
  return endpoint;
}

TEST(Endpoint, NoAlarmKeepsItAliveAfterTheStop) {
  const CapturedLog log;
  std::optional<Sandstorm> sandstorm(log.config());
  const auto reactor = findHost(&sandstorm->getManager())->service<io::Reactor>();
  const auto early = abandonWithAnAlarm(reactor);
  EXPECT_FALSE(early.expired());
  sandstorm.reset();
  EXPECT_TRUE(early.expired());
  EXPECT_TRUE(abandonWithAnAlarm(reactor).expired());
}

}  // namespace
}  // namespace test
