// Events through a NATS broker and back into the same process. Each measurement takes the broker's URL.
#include <nats/nats.h>
#include <sandstorm/api/api.h>
#include <sandstorm/core/core.h>

#include <list>
#include <thread>

#include "Measurement.h"

namespace bench {
namespace {

using namespace seda::sandstorm;
using namespace std::chrono_literals;

constexpr int kInFlight = 1024;

/// Of as many bytes as the last argument says.
std::string payloadFor(const Arguments& arguments) { return std::string(std::stoul(arguments.back()), 'x'); }

void check(natsStatus status) {
  if (status != NATS_OK) throw std::runtime_error(std::string("nats.c: ") + natsStatus_GetText(status));
}

/// The same guarantees by hand: a work queue on disk, a message id and an acknowledgement for each publish,
/// and an acknowledgement for each message once it has been looked at. The second argument is the number of
/// events, and the third how many to fetch at once.
Figures bare(const Arguments& arguments) {
  const int count = std::stoi(arguments.at(1));
  const std::string payload = payloadFor(arguments);
  const int batch = std::stoi(arguments.at(2));
  std::array<natsConnection*, 2> connections{};
  std::array<jsCtx*, 2> contexts{};
  std::atomic<int> refused{0};
  jsOptions options;
  jsOptions_Init(&options);
  options.PublishAsync.MaxPending = kInFlight;
  options.PublishAsync.StallWait = 30'000;
  options.PublishAsync.ErrHandler = [](jsCtx*, jsPubAckErr*, void* counter) {
    ++*static_cast<std::atomic<int>*>(counter);
  };
  options.PublishAsync.ErrHandlerClosure = &refused;
  for (int side = 0; side < 2; ++side) {
    check(natsConnection_ConnectTo(&connections.at(side), arguments.at(0).c_str()));
    check(natsConnection_JetStream(&contexts.at(side), connections.at(side), &options));
  }

  const char* subject = "bench";
  jsStreamConfig stream;
  jsStreamConfig_Init(&stream);
  stream.Name = subject;
  stream.Retention = js_WorkQueuePolicy;
  stream.Discard = js_DiscardNew;
  stream.MaxMsgs = 1'000'000;
  stream.MaxBytes = 256 << 20;
  check(js_AddStream(nullptr, contexts[0], &stream, nullptr, nullptr));
  jsSubOptions consumer;
  jsSubOptions_Init(&consumer);
  consumer.Config.MaxAckPending = 1'000'000;
  natsSubscription* subscription = nullptr;
  check(js_PullSubscribe(&subscription, contexts[1], subject, "bench", nullptr, &consumer, nullptr));

  const auto start = Clock::now();
  const std::jthread publisher([&] {
    for (int i = 0; i < count; ++i) {
      const std::string id = std::to_string(i);
      jsPubOptions publish;
      jsPubOptions_Init(&publish);
      publish.MsgId = id.c_str();
      check(
          js_PublishAsync(contexts[0], subject, payload.data(), static_cast<int>(payload.size()), &publish));
    }
    check(js_PublishAsyncComplete(contexts[0], nullptr));
  });
  for (int received = 0; received < count && refused == 0;) {
    natsMsgList list{};
    const natsStatus status =
        natsSubscription_Fetch(&list, subscription, std::min(batch, count - received), 1000, nullptr);
    if (status != NATS_TIMEOUT) check(status);
    for (natsMsg* message : std::span(list.Msgs, list.Count)) {
      received += natsMsg_GetDataLength(message) == std::ssize(payload) ? 1 : 0;
      check(natsMsg_Ack(message, nullptr));
    }
    natsMsgList_Destroy(&list);
  }
  if (refused > 0) throw std::runtime_error("the broker has refused a publish");
  return {{"rate", count / seconds(Clock::now() - start)}, {"cpu", 1e6 * seconds(cpuTime()) / count}};
}

class Counter final : public api::EventHandlerIF {
 public:
  static inline std::atomic<int> received{0};

  void init(api::ConfigDataIF& config) override {
    sleep_ = 1ms * config.getInt("sleep");
    size_ = config.getInt("size");
  }

  void handleEvent(api::EventPtr event) override {
    std::this_thread::sleep_for(sleep_);
    if (api::event_cast<core::BufferElement>(event)->size == size_) ++received;
  }

 private:
  Nanos sleep_{};
  std::size_t size_ = 0;
};

/// The arguments after the number of events are how many receivers there are, and how long their stages
/// sleep.
Figures ours(const Arguments& arguments) {
  const int count = std::stoi(arguments.at(1));
  const std::string payload = payloadFor(arguments);
  const Arguments common{"url=" + arguments.at(0), "subject=bench", "next_handler=Count",
                         "sleep=" + arguments.at(3), "size=" + arguments.back()};
  core::SandstormConfig receiving(Arguments{"global.log.level=WARN"});
  core::SandstormConfig sending = receiving;
  receiving.addStage("In", "sandstorm.nats.Receiver", common);
  receiving.addStage("Count", "bench.Counter", common);
  sending.addStage("Count", "sandstorm.nats.Sender", common);
  sending.putInt("stages.Count.queueThreshold", kInFlight);
  std::list<core::Sandstorm> runtimes;
  for (int i = 0; i < std::stoi(arguments.at(2)); ++i) runtimes.emplace_back(receiving);
  const api::SinkPtr sink = runtimes.emplace_back(sending).getManager().getStage("Count")->getSink();

  const auto send = [&](int events) {
    Counter::received = 0;
    for (int i = 0; i < events; ++i) sink->blocking_enqueue(api::makeEvent<core::BufferElement>(payload), -1);
    while (Counter::received < events) std::this_thread::sleep_for(1ms);
  };
  send(1);  // the bare program's connecting is not timed either
  const auto start = Clock::now();
  send(count);
  return {{"rate", count / seconds(Clock::now() - start)},
          {"cpu", 1e6 * seconds(cpuTime()) / count},
          {"kb", processStatus("VmHWM")}};
}

const Offer kBare("nats-bare", bare);
const Offer kOurs("nats", ours);

}  // namespace
}  // namespace bench

SANDSTORM_PLUGIN_CLASS(bench::Counter, "bench.Counter")
