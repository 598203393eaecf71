#pragma once

#include <sandstorm/testing/testing.h>

#include "support/Testing.h"

namespace test {

using Cause = AwaitException::Cause;
using Body = std::function<Task<>(EventPtr)>;

struct Question final : RequestEvent {
  explicit Question(int n) : value(n) {}
  int value;
};

inline EventPtr question(int value = 0) { return makeEvent<Question>(value); }

/// A coroutine handler made of functions.
class Coroutine final : public CoroutineHandler {
 public:
  explicit Coroutine(Body body) : body_(std::move(body)) {}
  Task<> handle(EventPtr event) override { return body_(std::move(event)); }
  void destroy() override {
    if (onDestroy) onDestroy();
  }

  std::function<void()> onDestroy;

 private:
  const Body body_;
};

inline std::shared_ptr<Coroutine> coroutine(Body body) {
  return std::make_shared<Coroutine>(std::move(body));
}

/// Replies with twice the value.
inline void replyDouble(const EventPtr& event) {
  auto* asked = event_cast<Question>(event);
  asked->reply(number(2 * asked->value));
}

/// Stages on the harness's clock.
class Coroutines : public ::testing::Test {
 protected:
  explicit Coroutines(const Strings& settings = {"global.log.level=WARN"})
      : harness(SandstormConfig(settings)) {}

  /// A stop runs handlers, which use the members of subclasses.
  void TearDown() override { harness.stop(); }

  void add(const std::string& name, Body body, const Strings& settings = {}) {
    harness.add(name, coroutine(std::move(body)), settings);
  }

  SinkPtr sink(const std::string& name) { return harness.manager().getStage(name)->getSink(); }

  void sendNumbers(const std::string& name, int count) {
    for (int i = 0; i < count; ++i) harness.send(name, number(i));
  }

  /// Notes what the task throws.
  template <class T>
  Task<> attempt(Task<T> task) {
    try {
      co_await task;
    } catch (const AwaitException& error) {
      causes.push_back(error.getCause());
      messages.emplace_back(error.what());
    }
  }

  std::vector<int> seen;
  std::vector<Cause> causes;
  Strings messages;
  std::vector<EventPtr> kept;
  seda::sandstorm::testing::Harness harness;
};

}  // namespace test
