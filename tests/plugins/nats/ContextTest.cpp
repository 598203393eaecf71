#include "NatsFixture.h"

namespace test {
namespace {

const std::string kTraceParent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

/// An event's text, and what its handler knew of its request.
struct Arrival final : QueueElementIF {
  std::string text;
  std::optional<std::chrono::nanoseconds> timeLeft;
  int requestClass = -1;
  std::string trace;
};

Script describeTo(const SinkPtr& out) {
  return {.event = [out](const EventPtr& event) {
    const RequestContext context = RequestContext::current();
    const auto arrival = makeEvent<Arrival>();
    arrival->text = textOf(event);
    arrival->timeLeft = context.getTimeLeft();
    arrival->requestClass = context.getRequestClass();
    arrival->trace = context.getTraceParent() + context.getTraceState();
    out->enqueue(arrival);
  }};
}

TEST_F(Nats, DeadlineClassAndTraceCrossTheBroker) {
  const SinkPtr sink = startSender();
  {
    const RequestScope scope(RequestContext(
        {.timeLeft = 1h, .requestClass = 3, .traceParent = kTraceParent, .traceState = "a=1"}));
    sink->enqueue(bufferOf("job"));
  }
  awaitMessages(kStream, 1);
  Broker::Headers headers = broker.stored(kStream, 1).headers;
  EXPECT_NEAR(std::stod(headers["Sandstorm-Deadline"]), 3'570'000, 30'000);
  EXPECT_EQ(headers["Sandstorm-Class"], "3");
  EXPECT_EQ(headers["traceparent"], kTraceParent);
  EXPECT_EQ(headers["tracestate"], "a=1");

  startReceiver(describeTo(out));
  const auto arrival = next<Arrival>(*out);
  EXPECT_GT(arrival->timeLeft, 58min);
  EXPECT_LT(arrival->timeLeft, 1h);
  EXPECT_EQ(arrival->requestClass, 3);
  EXPECT_EQ(arrival->trace, kTraceParent + "a=1");

  broker.publish("jobs", "other", {{"Traceparent", kTraceParent}});
  EXPECT_EQ(next<Arrival>(*out)->trace, kTraceParent);
}

TEST_F(Nats, ExpiredMessagesAreDeadLetters) {
  const SinkPtr sink = startSender();
  for (const auto& [text, deadline] : {std::pair("before the sender", 0ms), {"at the broker", 200ms}}) {
    const DeadlineScope scope(deadline);
    sink->enqueue(bufferOf(text));
  }
  awaitMessages(kStream, 2);
  std::this_thread::sleep_for(200ms);
  broker.publish("jobs", "garbled", {{"Sandstorm-Deadline", "soon"}});
  broker.publish("jobs", "in time");
  startReceiver(describeTo(out));
  EXPECT_EQ(next<Arrival>(*out)->text, "in time");
  awaitMessages(kDeadStream, 3);
  awaitMessages(kStream, 0);

  std::map<std::string, std::string> causes;
  for (const int number : {1, 2, 3}) {
    Broker::Stored letter = broker.stored(kDeadStream, number);
    causes[letter.data] = letter.headers["Sandstorm-Cause"];
  }
  EXPECT_THAT(causes["before the sender"], HasSubstr("by its deadline"));
  EXPECT_THAT(causes["at the broker"], HasSubstr("by its deadline"));
  EXPECT_THAT(causes["garbled"], HasSubstr("its deadline is not a number"));
  await([&] { return countsOf(receiving->getManager().getStage("Work")).expired == 2; });
  EXPECT_EQ(sending->stop(), 0);
}

TEST_F(Nats, LargestMessageGoesWithoutTheHeadersThatDoNotFit) {
  const SinkPtr sink = startSender();
  const RequestScope scope(RequestContext({.timeLeft = 1h, .traceParent = kTraceParent}));
  sink->enqueue(bufferOf(std::string((1 << 20) - 61, 'x')));
  awaitMessages(kStream, 1);
  EXPECT_THAT(broker.stored(kStream, 1).headers, IsEmpty());
}

// These are the headers that version 0.1.0 publishes.
TEST_F(Nats, MessagesThatTheFirstReleaseStoredAreRead) {
  registerCodec<Number>(
      "test.Number", [](const Number& given) { return std::to_string(given.value); },
      [](std::string_view bytes) { return makeEvent<Number>(std::stoi(std::string(bytes))); });
  startSender()->enqueue(bufferOf("first"));
  awaitMessages(kStream, 1);
  const std::string id = "Nats-Msg-Id: 8f3a5c0de1b24967000000000000000";
  broker.publishRaw("jobs", "NATS/1.0\r\n" + id + "1\r\n\r\n", "plain");
  broker.publishRaw("jobs", "NATS/1.0\r\n" + id + "2\r\nSandstorm-Class: -1\r\n\r\n", "no class");
  broker.publishRaw(
      "jobs", "NATS/1.0\r\n" + id + "3\r\nSandstorm-Codec: test.Number\r\nSandstorm-Class: 2\r\n\r\n", "14");
  awaitMessages(kStream, 4);

  startReceiver({.event = [&](const EventPtr& event) {
    EXPECT_FALSE(RequestContext::current().getDeadline());
    out->enqueue(event_cast<Number>(event) != nullptr ? number(valueOf(event)) : bufferOf(textOf(event)));
  }});
  std::multiset<std::string> read;
  for (const EventPtr& event : receive(*out, 4))
    read.insert(event_cast<Number>(event) != nullptr ? std::to_string(valueOf(event)) : textOf(event));
  EXPECT_THAT(read, ElementsAre("14", "first", "no class", "plain"));
  awaitMessages(kStream, 0);
  EXPECT_EQ(broker.messagesIn(kDeadStream), 0);
}

}  // namespace
}  // namespace test
