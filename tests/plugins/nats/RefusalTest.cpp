// What a stream answers to a publish, as each version of nats-server does it.
#include "NatsFixture.h"

namespace test {
namespace {

const std::string kFull =
    R"({"error":{"code":503,"err_code":10077,"description":"maximum messages exceeded"},"stream":"s","seq":0})";

struct Version {
  std::string name;
  std::string toTheIdOfARefusal;  ///< Empty if it forgets that id.
};

/// The streams exist, but what is published to the subject `scripted` goes to a script.
class ScriptedBroker : public Nats, public testing::WithParamInterface<Version> {
 protected:
  explicit ScriptedBroker(const std::string& scripted)
      : Nats({}, "mappings { \"" + scripted + "\": script }"),
        stream(broker, "script",
               [this](const std::string& id, const std::string& data) { return answer(id, data); }) {}

  std::string answer(const std::string& id, const std::string& data) {
    const std::lock_guard lock(mutex);
    const std::string text = decide(id, data);
    ++answers;
    return silent ? "" : text;
  }

  std::string decide(const std::string& id, const std::string& data) {
    const auto known = sequences.find(id);
    if (known != sequences.end() && known->second == 0) return GetParam().toTheIdOfARefusal;
    if (known != sequences.end())
      return R"({"stream":"s","seq":)" + std::to_string(known->second) + R"(,"duplicate": true})";
    if (stored.size() >= room) {
      if (!GetParam().toTheIdOfARefusal.empty()) sequences[id] = 0;
      return kFull;
    }
    stored.push_back(data);
    return R"({"stream":"s","seq":)" + std::to_string(sequences[id] = stored.size()) + "}";
  }

  Strings storedSoFar() {
    const std::lock_guard lock(mutex);
    return stored;
  }

  std::atomic<std::size_t> room{0};
  std::atomic<bool> silent{false};
  std::atomic<int> answers{0};
  std::map<std::string, std::size_t> sequences;
  Strings stored;
  ScriptedStream stream;
};

struct NatsRefusal : ScriptedBroker {
  NatsRefusal() : ScriptedBroker("jobs") {}
};

struct NatsRefusedDeadLetter : ScriptedBroker {
  NatsRefusedDeadLetter() : ScriptedBroker("jobs.dead") {}
};

TEST_P(NatsRefusal, RetryIsStoredOnce) {
  room = 2;
  const SinkPtr sink = startSender({}, {"global.shutdownTimeout=30000"});
  for (const char* text : {"a", "b", "c", "d", "e"}) sink->enqueue(bufferOf(text, out));
  await([&] { return answers >= 20 || out->size() == 5; });
  EXPECT_EQ(out->size(), 2);
  room = 100;
  EXPECT_EQ(sending->stop(), 0);
  EXPECT_THAT(storedSoFar(), testing::UnorderedElementsAre("a", "b", "c", "d", "e"));
}

TEST_P(NatsRefusal, LostAnswersLoseNothingAndDoubleNothing) {
  room = 1;
  silent = true;
  const SinkPtr sink = startSender({}, {"global.shutdownTimeout=30000"});
  for (const char* text : {"stored", "refused"}) sink->enqueue(bufferOf(text));
  await([&] { return answers >= 2; });
  silent = false;
  room = 100;
  EXPECT_EQ(sending->stop(), 0);
  EXPECT_THAT(storedSoFar(), ElementsAre("stored", "refused"));
}

TEST_P(NatsRefusedDeadLetter, StaysUntilItIsStored) {
  startReceiver(tally());
  awaitLog("connected to NATS");
  broker.publish("jobs", "letter", {{"Sandstorm-Codec", "test.Unknown"}});
  await([&] { return answers >= 3 || broker.messagesIn(kStream) == 0; });
  EXPECT_EQ(broker.messagesIn(kStream), 1);
  EXPECT_THAT(log.text(),
              HasSubstr("a dead letter stays in its stream: cannot publish to jobs.dead: maximum messages"));
  room = 100;
  awaitMessages(kStream, 0);
  EXPECT_THAT(storedSoFar(), ElementsAre("letter"));
}

const auto kVersions = testing::Values(
    Version{"v2_9", ""}, Version{"v2_10", R"({"stream":"s","seq":0,"duplicate": true})"},
    Version{
        "v2_11",
        R"({"error":{"code":409,"err_code":10158,"description":"duplicate message id is in process"},"stream":"s","seq":0})"});
INSTANTIATE_TEST_SUITE_P(, NatsRefusal, kVersions, [](const auto& run) { return run.param.name; });
INSTANTIATE_TEST_SUITE_P(, NatsRefusedDeadLetter, kVersions, [](const auto& run) { return run.param.name; });

struct NatsWithStranger : Nats {
  NatsWithStranger() : Nats({}, "mappings { jobs: script }") {}
};

TEST_F(NatsWithStranger, OnlyASequenceNumberCountsAsStored) {
  const Strings answers{"ok",
                        "[]",
                        "{}",
                        R"({"stream":"s"})",
                        R"({"stream":"s","seq":"1"})",
                        R"({"stream":"s","seq":-1})",
                        R"({"seq":1})",
                        R"({"error":7})",
                        R"({"error":{"description":7}})",
                        R"({"stream":"s","seq":1})"};
  const ScriptedStream stranger(broker, "script", [&](const std::string&, const std::string& data) {
    return answers.at(std::stoul(data));
  });
  const SinkPtr sink = startSender({}, {"global.shutdownTimeout=0"});
  for (std::size_t i = 0; i < answers.size(); ++i) sink->enqueue(bufferOf(std::to_string(i), out));
  EXPECT_EQ(textOf(next<SinkDrainedEvent>(*out)->element), std::to_string(answers.size() - 1));
  EXPECT_EQ(sending->stop(), 1);
}

}  // namespace
}  // namespace test
