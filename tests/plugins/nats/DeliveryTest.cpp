#include "NatsFixture.h"

namespace test {
namespace {

struct Ticket final : ClassQueueElementIF {
  Ticket(int givenSeat, int givenClass) : seat(givenSeat), requestClass(givenClass) {}
  [[nodiscard]] int getRequestClass() const override { return requestClass; }
  int seat;
  int requestClass;
};

void registerTicket() {
  registerCodec<Ticket>(
      "test.Ticket", [](const Ticket& ticket) { return std::to_string(ticket.seat); },
      [](std::string_view bytes, int requestClass) {
        return makeEvent<Ticket>(std::stoi(std::string(bytes)), requestClass);
      });
}

TEST_F(Nats, EventsArriveInOrderAndTheSenderHearsThatTheyAreStored) {
  const SinkPtr sink = startSender();
  for (int i = 0; i < 500; ++i) sink->enqueue(bufferOf(std::to_string(i), out));
  for (int i = 0; i < 500; ++i) ASSERT_EQ(textOf(next<SinkDrainedEvent>(*out)->element), std::to_string(i));
  EXPECT_EQ(broker.messagesIn(kStream), 500);

  std::vector<int> order;
  startReceiver({.event = [&](const EventPtr& event) { order.push_back(std::stoi(textOf(event))); }});
  awaitMessages(kStream, 0);
  EXPECT_EQ(receiving->stop(), 0);
  EXPECT_EQ(order, upTo(500));
  EXPECT_EQ(sending->stop(), 0);
}

TEST_F(Nats, MessagesHaveTheDocumentedFormatBothWays) {
  struct Urgent final : BufferElement, ClassQueueElementIF {
    using BufferElement::BufferElement;
    [[nodiscard]] int getRequestClass() const override { return 2; }
  };
  registerTicket();
  const std::string bytes("a\0\r\n\xff", 5);
  const SinkPtr sink = startSender();
  for (const EventPtr& event : std::vector<EventPtr>{bufferOf(bytes), bufferOf(""), makeEvent<Urgent>("now"),
                                                     makeEvent<Ticket>(14, 3)})
    sink->enqueue(event);
  awaitMessages(kStream, 4);
  EXPECT_EQ(broker.stored(kStream, 1).data, bytes);
  EXPECT_THAT(broker.stored(kStream, 1).headers, IsEmpty());
  EXPECT_EQ(broker.stored(kStream, 4).data, "14");
  EXPECT_EQ(broker.stored(kStream, 4).headers,
            (Broker::Headers{{"Sandstorm-Class", "3"}, {"Sandstorm-Codec", "test.Ticket"}}));

  broker.publish("jobs", "from another client");
  startReceiver({.event = [&](EventPtr event) { out->enqueue(std::move(event)); }});
  const std::vector<EventPtr> events = receive(*out, 5);
  EXPECT_EQ(textOf(events[0]), bytes);
  EXPECT_EQ(textOf(events[1]), "");
  EXPECT_EQ(event_cast<ClassQueueElementIF>(events[2])->getRequestClass(), 2);
  EXPECT_EQ(event_cast<Ticket>(events[3])->seat, 14);
  EXPECT_EQ(event_cast<Ticket>(events[3])->requestClass, 3);
  EXPECT_EQ(textOf(events[4]), "from another client");
}

TEST_F(Nats, OtherHeadersHideNoCodec) {
  registerTicket();
  startReceiver({.event = [&](EventPtr event) { out->enqueue(std::move(event)); }});
  awaitLog("connected to NATS");
  for (const std::string headers :
       {"Empty: \r\nSandstorm-Codec: test.Ticket",
        "Sandstorm-Codec:test.Ticket \r\nEmpty:", "no colon\r\nSandstorm-Codec:\r\n\ttest.Ticket"}) {
    broker.publishRaw("jobs", "NATS/1.0\r\n" + headers + "\r\n\r\n", "7");
    EXPECT_EQ(next<Ticket>(*out)->seat, 7);
  }
  broker.publishRaw("jobs", "NATS/1.0\r\nNote: Sandstorm-Codec: test.Ticket\r\nSandstorm-Class: \r\n\r\n",
                    "7");
  EXPECT_EQ(textOf(next<BufferElement>(*out)), "7");
}

TEST_F(Nats, MessageThatLooksLikeAStatusIsAnEvent) {
  startReceiver({.event = [&](EventPtr event) { out->enqueue(std::move(event)); }});
  awaitLog("connected to NATS");
  for (const char* block :
       {"NATS/1.0\r\nStatus: 503\r\n\r\n", "NATS/1.0 503\r\n\r\n", "NATS/1.0 409 No\r\n\r\n"}) {
    broker.publishRaw("jobs", block, "");
    EXPECT_EQ(textOf(next<BufferElement>(*out)), "");
  }
  awaitMessages(kStream, 0);
  EXPECT_THAT(log.text(), Not(HasSubstr("WARN")));
}

TEST_F(Nats, WhatCannotBeSentIsRefusedAtEnqueue) {
  const SinkPtr sink = startSender();
  EXPECT_THAT(messageOf<BadQueueElementException>([&] { sink->enqueue(number(1)); }),
              HasSubstr("test::Number cannot be sent over NATS: its type has no codec"));
  constexpr std::size_t largest = (1 << 20) - 59;
  EXPECT_THROW(sink->enqueue(makeEvent<BufferElement>(largest + 1)), BadQueueElementException);
  sink->enqueue(makeEvent<BufferElement>(largest, out));
  next<SinkDrainedEvent>(*out);
  EXPECT_EQ(sending->stop(), 0);
}

TEST_F(Nats, EventIsAcknowledgedOnlyOnceReleasedAndKeptAliveUntilThen) {
  startReceiver({.event = [&](EventPtr event) { out->enqueue(std::move(event)); }}, {"ackWait=1000"});
  startSender()->enqueue(bufferOf("slow"));
  EventPtr held = receive(*out, 1).front();
  std::this_thread::sleep_for(2500ms);  // the broker's clock cannot be stepped
  EXPECT_THAT(broker.request("$JS.API.CONSUMER.INFO." + kStream + "." + kStream),
              HasSubstr(R"("delivered":{"consumer_seq":1,)"));
  EXPECT_EQ(broker.messagesIn(kStream), 1);
  held.reset();
  awaitMessages(kStream, 0);
}

TEST_F(Nats, FailureIsRetriedAndThenBecomesADeadLetter) {
  std::map<std::string, int> tries;
  startReceiver({.event =
                     [&](const EventPtr& event) {
                       const std::string text = textOf(event);
                       if (++tries[text] <= std::stoi(text)) throw std::runtime_error("not yet");
                     }},
                {"maxDeliver=3"});
  const SinkPtr sink = startSender();
  for (const char* failures : {"0", "2", "3"}) sink->enqueue(bufferOf(failures));
  awaitMessages(kDeadStream, 1);
  awaitMessages(kStream, 0);
  receiving->stop();
  EXPECT_EQ(tries, (std::map<std::string, int>{{"0", 1}, {"2", 3}, {"3", 3}}));
  EXPECT_EQ(broker.stored(kDeadStream, 1).data, "3");
  EXPECT_EQ(broker.stored(kDeadStream, 1).headers.at("Sandstorm-Cause"), "a handler threw at delivery 3");
}

TEST_F(Nats, PoisonInABatchTakesNoOtherMessageWithIt) {
  sendNumbers(*startSender(), 0, 20);
  awaitMessages(kStream, 20);
  const SandstormConfig config = log.config();
  ManagerIF& manager = receiving.emplace(config).getManager();

  manager.createStage(
      "Work", handler({.batch = [&](EventBatch events) {
        std::this_thread::sleep_for(20ms);
        if (std::ranges::none_of(events, [](const EventPtr& event) { return textOf(event) == "15"; })) return;

        throw std::runtime_error("poison");
      }}));
  manager.createStage("In", ClassLoader(config).create<EventHandlerIF>("sandstorm.nats.Receiver"),
                      initargs({"next_handler=Work", "maxDeliver=2"}));
  awaitMessages(kStream, 0);
  EXPECT_EQ(broker.messagesIn(kDeadStream), 1);
  EXPECT_EQ(broker.stored(kDeadStream, 1).data, "15");
}

TEST_F(Nats, WhatCannotBeDecodedIsADeadLetterAtOnce) {
  registerTicket();
  startReceiver(tally());
  awaitLog("connected to NATS");
  broker.publish("jobs", "1", {{"Sandstorm-Codec", "test.Unknown"}});
  broker.publish("jobs", "no seat", {{"Sandstorm-Codec", "test.Ticket"}});
  broker.publish("jobs", "1", {{"Sandstorm-Class", "first"}});
  broker.publish("jobs", std::string((1 << 20) - 32, '1'), {{"Sandstorm-Codec", "x"}});
  awaitMessages(kDeadStream, 4);
  awaitMessages(kStream, 0);
  EXPECT_EQ(broker.stored(kDeadStream, 1).headers,
            (Broker::Headers{{"Sandstorm-Cause", "no plugin has registered the codec test.Unknown"},
                             {"Sandstorm-Codec", "test.Unknown"}}));
  EXPECT_EQ(deliveries, 0);
}

TEST_F(Nats, WhatAStopDiscardsComesAgain) {
  sendNumbers(*startSender(), 0, 10);
  const Script counting = tally();
  startReceiver({.event = [&](const EventPtr& event) { gate.pass(), counting.event(event); }},
                {"ackWait=1000"}, {"global.shutdownTimeout=0"});
  gate.awaitArrivals(1);
  const StagePtr work = receiving->getManager().getStage("Work");
  await([&] { return work->getSink()->size() > 0; });
  receiving->getManager().shutdown(0);
  await([&] { return countsOf(work).discarded > 0; });
  gate.open();
  EXPECT_EQ(receiving->wait(), 1);

  startReceiver(tally());
  awaitDistinct(10);
}

TEST_F(Nats, StoppingReceiverDoesNotUseUpAMessagesDeliveries) {
  const Script counting = tally();
  startReceiver({.event = [&](const EventPtr& event) {
    textOf(event) == "2000" ? gate.pass() : counting.event(event);
  }});
  const SinkPtr sink = startSender();
  sendNumbers(*sink, 0, 2001);  // so that it has large requests open
  gate.awaitArrivals(1);
  receiving->getManager().shutdown(0);
  await([&] { return countsOf(receiving->getManager().getStage("In")).handled == 2; });
  sendNumbers(*sink, 2001, 2002);
  awaitMessages(kStream, 2);
  std::this_thread::sleep_for(200ms);  // time for hundreds of round trips
  gate.open();
  receiving->wait();

  startReceiver(tally());
  awaitMessages(kStream, 0);
  EXPECT_EQ(broker.messagesIn(kDeadStream), 0);
}

TEST_F(Nats, FullStreamFillsTheQueueAndThenRefuses) {
  const SinkPtr sink = startSender({"maxMessages=20", "maxInFlight=8"}, {"stages.Work.queueThreshold=5"});
  sendNumbers(*sink, 0, 30);
  awaitLog("the stream refuses them: maximum messages exceeded");
  int accepted = 30;
  while (sink->blocking_enqueue(bufferOf(std::to_string(accepted)), 200)) ++accepted;
  EXPECT_THROW(sink->enqueue(bufferOf("-1")), SinkFullException);
  EXPECT_LE(accepted, 20 + 8 + 5 + 5);  // the stream, the outbox, a turn and the queue

  startReceiver(tally());
  awaitDistinct(accepted);
  EXPECT_EQ(sending->stop(), 0);
  EXPECT_EQ(deliveries, accepted);
}

TEST_F(Nats, SlowStageOfTenSlotsGetsTenThousandAndLeavesTheRestAtTheBroker) {
  startReceiver(tally(200us), {"maxInFlight=64"},
                {"stages.Work.queueThreshold=10", kAnyAdminPort, "global.profile.delay=10"});
  const AdminClient admin(log.text());
  const auto series = [&](const std::string& name) {
    return admin.metric("sandstorm_profile_value{series=\"In NATS " + name + "\"}");
  };
  sendNumbers(*startSender(), 0, 10'000);
  double mostHeld = 0;
  double mostLag = 0;
  for (const int count : {2000, 4000, 6000, 8000, 10'000}) {
    await([&] {
      mostHeld = std::max(mostHeld, series("held"));
      mostLag = std::max(mostLag, series("lag"));
      std::this_thread::sleep_for(20ms);
      return deliveries >= count;
    });
  }
  awaitDistinct(10'000);
  EXPECT_EQ(deliveries, 10'000);
  EXPECT_GT(mostLag, 100);
  EXPECT_LE(mostHeld, 2 * 64);  // a request that is thought to have expired may still be served
  EXPECT_EQ(series("connected"), 1);
  EXPECT_EQ(series("redeliveries"), 0);
}

TEST_F(Nats, ReceiversShareTheWorkOfABlockedStage) {
  sendNumbers(*startSender(), 0, 200);
  startReceiver({.event = [&](const EventPtr&) { gate.pass(); }});
  gate.awaitArrivals(1);
  SandstormConfig config = log.config();
  config.addStage("In", "sandstorm.nats.Receiver", initargs({"next_handler=Other"}));
  addScriptedStage(config, "Other", tally());
  const Sandstorm other(config);
  awaitDistinct(180);
}

TEST_F(Nats, MistakesInInitargsAreNamed) {
  for (const auto& [initarg, cause] :
       std::map<std::string, std::string>{{"subject=jobs.*", "initarg subject"},
                                          {"subject=a..b", "initarg subject"},
                                          {"url=", "initarg url"},
                                          {"ackWait=0", "ackWait must be at least 100"},
                                          {"deadLetter=jobs", "must differ"},
                                          {"caFile=absent.pem", "cannot read the caFile"},
                                          {"url=nats://me:sec,ret@127.0.0.1:1", "as user and password"}}) {
    const Strings given{initarg};
    EXPECT_THAT(messageOf<StageInitException>([&] { startReceiver({}, given); }), HasSubstr(cause));
  }
}

TEST(NatsExample, CountsAsOneProcessDoes) {
  const TempDir dir;
  std::string text;
  for (int i = 0; text.size() < 1'000'000; ++i) text += "w" + std::to_string(i % 97 * (i % 13)) + " ";
  const Strings arguments{"file=" + dir.write("text", text), "top=0"};
  Runner alone({sourcePath("plugins/wordcount/wordcount.cfg"), arguments[0], arguments[1]});
  Process split({sourcePath("examples/nats-wordcount/run"), arguments[0], arguments[1]},
                {.environment = {"SANDSTORM=" + buildPath("bin/sandstorm")}});
  ASSERT_EQ(alone.wait(), 0);
  ASSERT_EQ(split.wait(), 0) << split.err();
  EXPECT_GT(occurrences(split.out(), "\n"), 100);
  EXPECT_EQ(split.out(), alone.out());
}

}  // namespace
}  // namespace test
