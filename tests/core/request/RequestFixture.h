#pragma once

#include <sandstorm/testing/testing.h>

#include "support/Testing.h"

namespace test {

/// What a stage has seen of an event and its request.
struct Sighting {
  int value = -1;
  bool hasRequest = false;
  std::optional<std::chrono::nanoseconds> timeLeft;
  int requestClass = -1;
  std::string traceId;
};

/// Notes each event that it is given, and then passes it to `action`.
class Witness final : public EventHandlerIF {
 public:
  explicit Witness(std::function<void(EventPtr)> action) : action_(std::move(action)) {}

  void handleEvent(EventPtr event) override {
    handled.push_back(sight(event));
    if (action_) action_(std::move(event));
  }

  void handleExpired(EventPtr event) override {
    expired.push_back(sight(event));
    if (onExpired) onExpired(std::move(event));
  }

  [[nodiscard]] std::vector<int> values() const {
    std::vector<int> all(handled.size());
    std::ranges::transform(handled, all.begin(), &Sighting::value);
    return all;
  }

  std::vector<Sighting> handled;
  std::vector<Sighting> expired;
  std::function<void(EventPtr)> onExpired;

 private:
  static Sighting sight(const EventPtr& event) {
    const RequestContext context = RequestContext::current();
    const auto* numbered = event_cast<Number>(event);
    return {numbered != nullptr ? numbered->value : -1, static_cast<bool>(context), context.getTimeLeft(),
            context.getRequestClass(), context.getTraceId()};
  }

  const std::function<void(EventPtr)> action_;
};

/// Stages on the harness's clock.
class Requests : public ::testing::Test {
 protected:
  explicit Requests(const Strings& settings = {}) : harness(SandstormConfig(settings)) {}

  void expectCleanStop() {
    timer.cancelAll();
    EXPECT_EQ(harness.stop(), 0) << harness.log();
  }

  Witness& add(const std::string& name, const Strings& settings = {},
               std::function<void(EventPtr)> action = {}) {
    witnesses_.push_back(std::make_shared<Witness>(std::move(action)));
    harness.add(name, witnesses_.back(), settings);
    return *witnesses_.back();
  }

  SinkPtr sink(const std::string& name) { return harness.manager().getStage(name)->getSink(); }

  std::function<void(EventPtr)> to(const std::string& name) {
    return [this, name](EventPtr event) { sink(name)->enqueue(std::move(event)); };
  }

  std::function<void(EventPtr)> after(std::chrono::nanoseconds delay, const std::string& name) {
    return [this, delay, name](EventPtr event) { timer.registerEvent(delay, std::move(event), sink(name)); };
  }

  void sendWithin(std::chrono::milliseconds deadline, const std::string& name, int value) {
    const DeadlineScope scope(deadline);
    harness.send(name, number(value));
  }

  void sendNumbers(const std::string& name, int count) {
    for (int i = 0; i < count; ++i) harness.send(name, number(i));
  }

  ssTimer timer;
  seda::sandstorm::testing::Harness harness;

 private:
  std::vector<std::shared_ptr<Witness>> witnesses_;
};

}  // namespace test
