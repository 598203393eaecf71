#pragma once

#include <set>

#include "Broker.h"
#include "support/Network.h"
#include "support/Testing.h"

namespace test {

inline const std::string kStream = "sandstorm-jobs";
inline const std::string kDeadStream = "sandstorm-jobs-dead";

inline std::string textOf(const EventPtr& event) {
  return std::string(event_cast<BufferElement>(event)->asText());
}

/// A broker, and runtimes on both sides of its subject `jobs`.
class Nats : public ::testing::Test {
 protected:
  explicit Nats(Strings options = {}, const std::string& config = "") : broker(std::move(options), config) {}

  /// A completion that is left in `out` refers to that queue.
  ~Nats() override {
    sending.reset();
    out->dequeue_all();
  }

  [[nodiscard]] Strings initargs(Strings more) const {
    more.insert(more.begin(), {"url=" + broker.url(), "subject=jobs"});
    return more;
  }

  /// `more` are initargs.
  SinkPtr startSender(const Strings& more = {}, const Strings& settings = {}) {
    SandstormConfig config = log.config(settings);
    config.addStage("Work", "sandstorm.nats.Sender", initargs(more));
    return sending.emplace(config).getManager().getStage("Work")->getSink();
  }

  void startReceiver(Script script, Strings more = {}, const Strings& settings = {}) {
    SandstormConfig config = log.config(settings);
    more.emplace_back("next_handler=Work");
    config.addStage("In", "sandstorm.nats.Receiver", initargs(more));
    addScriptedStage(config, "Work", std::move(script));
    receiving.emplace(config);
  }

  /// A stage that counts the numbers that it gets.
  Script tally(std::chrono::microseconds cost = {}) {
    return {.event = [this, cost](const EventPtr& event) {
      std::this_thread::sleep_for(cost);
      const std::lock_guard lock(mutex);
      seen.insert(std::stoi(textOf(event)));
      ++deliveries;
    }};
  }

  static void sendNumbers(SinkIF& sink, int from, int to) {
    for (int i = from; i < to; ++i)
      ASSERT_TRUE(sink.blocking_enqueue(bufferOf(std::to_string(i)), kPatienceMillis));
  }

  void awaitDistinct(std::size_t count) {
    await(
        [&] {
          const std::lock_guard lock(mutex);
          return seen.size() >= count;
        },
        std::to_string(count) + " events");
  }

  void awaitMessages(const std::string& stream, int count) const {
    await([&] { return broker.messagesIn(stream) == count; },
          std::to_string(count) + " messages in " + stream);
  }

  void awaitLog(const std::string& text, int times = 1) const {
    await([&] { return occurrences(log.text(), text) >= times; }, text);
  }

  /// A call of JetStream's API that must succeed.
  void ask(const std::string& call, const std::string& body) const {
    EXPECT_THAT(broker.request("$JS.API." + call, body), Not(HasSubstr("error")));
  }

  void TearDown() override {
    gate.open();
    if (HasFailure()) std::cerr << log.text();
  }

  Broker broker;
  CapturedLog log;
  Gate gate;
  std::mutex mutex;
  std::set<int> seen;
  std::atomic<int> deliveries{0};
  const std::shared_ptr<FiniteQueue> out = std::make_shared<FiniteQueue>();
  std::optional<Sandstorm> receiving;
  std::optional<Sandstorm> sending;
};

}  // namespace test
