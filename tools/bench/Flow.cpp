// Graphs whose source is far faster than their last stage, with default settings.
#include <arpa/inet.h>
#include <malloc.h>
#include <sandstorm/api/api.h>
#include <sandstorm/core/core.h>
#include <sandstorm/lib/aSocket/aSocket.h>
#include <unistd.h>

#include <thread>

#include "Measurement.h"

namespace bench {
namespace {

using namespace seda::sandstorm;
using namespace std::chrono_literals;
using api::EventPtr;
using api::SinkPtr;

constexpr Nanos kSettle = 1s;
constexpr Nanos kRun = 2s;

/// Unlike compute(), it is the same in every process, as it needs no calibration.
void useCpu(Nanos span) {
  const Nanos end = cpuTime(CLOCK_THREAD_CPUTIME_ID) + span;
  while (cpuTime(CLOCK_THREAD_CPUTIME_ID) < end) {
  }
}

double heapMegabytes() {
  const auto heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd) / (1 << 20);
}

struct Calls final : api::EventHandlerIF {
  explicit Calls(std::function<void(EventPtr)> given) : action(std::move(given)) {}
  void handleEvent(EventPtr event) override { action(std::move(event)); }
  std::function<void(EventPtr)> action;
};

/// A graph, and what went in and came out: events, or for a socket bytes.
class Flow {
 public:
  Flow(const std::string& manager, bool sleeps, Nanos eventTakes)
      : work(eventTakes),
        sleeps_(sleeps),
        sandstorm_(core::SandstormConfig(std::vector<std::string>{"global.defaultThreadManager=" + manager,
                                                                  "global.log.level=ERROR",
                                                                  "global.aSocket.bindAddress=127.0.0.1"})) {}

  SinkPtr stage(std::function<void(EventPtr)> action, const std::vector<std::string>& settings = {}) {
    const auto handler = std::make_shared<Calls>(std::move(action));
    return sandstorm_.getManager().createStage("s" + std::to_string(stages_++), handler, settings)->getSink();
  }

  SinkPtr relay(const SinkPtr& next) {
    return stage([next](EventPtr event) { next->enqueue(std::move(event)); });
  }

  SinkPtr slowest(const std::vector<std::string>& settings = {}) {
    return stage(
        [this](const EventPtr& event) {
          const bool isPacket = api::event_cast<lib::aSocket::ATcpInPacket>(event) != nullptr;
          if (api::event_cast<api::SinkClosedEvent>(event) != nullptr) return;
          sleeps_ ? std::this_thread::sleep_for(work) : useCpu(work);
          received += isPacket ? event->getHeldBytes() : 1;
          ++calls_;
        },
        settings);
  }

  /// A stage that feeds itself, and calls `emit` each time.
  void source(std::function<void()> emit) {
    const auto self = std::make_shared<SinkPtr>();
    *self = stage([this, self, emit = std::move(emit)](EventPtr event) {
      if (ending) return;
      emit();
      (*self)->enqueue(std::move(event));
    });
    (*self)->enqueue(api::makeEvent<core::NullElement>());
  }

  EventPtr make(std::size_t bytes = 100) {
    ++sent;
    return api::makeEvent<core::BufferElement>(bytes);
  }

  /// Connects to a server whose packets go to `reader`, and writes as fast as it can. It reads only at the
  /// end.
  void client(const SinkPtr& reader, bool expectsEcho) {
    const auto server = lib::aSocket::ATcpServerSocket::create(
        0, core::makeSink([reader](const EventPtr& event) {
          if (auto* connection = api::event_cast<lib::aSocket::ATcpConnection>(event))
            connection->startReader(reader);
        }));
    const sockaddr_in address{AF_INET, htons(server->getLocalPort()), {htonl(INADDR_LOOPBACK)}, {}};
    const int socket = ::socket(AF_INET, SOCK_STREAM, 0);
    if (socket < 0) throw std::runtime_error("cannot make a socket");
    const timeval patience{.tv_sec = 0, .tv_usec = 200'000};
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    if (connect(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
      throw std::runtime_error("cannot connect");
    client_ = std::jthread([this, socket, expectsEcho] {
      std::vector<char> bytes(65536);
      while (!ending) sent += std::max<ssize_t>(write(socket, bytes.data(), bytes.size()), 0);
      shutdown(socket, SHUT_WR);
      for (ssize_t count = 0; (count = read(socket, bytes.data(), bytes.size())) > 0;)
        received += expectsEcho ? count : 0;
      close(socket);
    });
  }

  Figures measure(Nanos span) {
    std::this_thread::sleep_for(kSettle);
    const double early = processStatus("VmHWM");
    const auto start = Clock::now();
    const std::uint64_t before = calls_;
    std::this_thread::sleep_for(span);
    const double rate = static_cast<double>(calls_ - before) / seconds(Clock::now() - start);
    const double late = processStatus("VmHWM");
    const double heap = heapMegabytes();
    ending = true;
    if (client_.joinable()) client_.join();
    const int status = sandstorm_.stop();
    return {{"rate", rate},        {"early", early / 1024},
            {"late", late / 1024}, {"heap", heap},
            {"status", status},    {"lost", static_cast<double>(sent) - static_cast<double>(received)}};
  }

  const Nanos work;  ///< Of the slowest stage, for each event.
  std::atomic<std::uint64_t> sent{0};
  std::atomic<std::uint64_t> received{0};
  std::atomic<bool> ending{false};

 private:
  const bool sleeps_;
  std::atomic<std::uint64_t> calls_{0};
  int stages_ = 0;
  core::Sandstorm sandstorm_;
  std::jthread client_;
};

void fanIn(Flow& flow, bool blocking) {
  const SinkPtr last = flow.slowest(blocking ? Arguments{"queueThreshold=100"} : Arguments{});
  for (int i = 0; i < 5000; ++i)
    flow.source([&flow, last, blocking] {
      blocking ? void(last->blocking_enqueue(flow.make(), -1)) : last->enqueue(flow.make());
    });
}

const std::map<std::string, std::function<void(Flow&)>> kShapes{
    // The yardstick: the slowest stage with all its events queued beforehand, and nothing else running.
    {"alone",
     [](Flow& flow) {
       const SinkPtr last = flow.slowest();
       for (auto i = (kSettle + kRun + 300ms) / flow.work; i > 0; --i) last->enqueue(flow.make());
     }},
    {"chain",
     [](Flow& flow) {
       flow.source([&flow, next = flow.relay(flow.relay(flow.slowest()))] { next->enqueue(flow.make()); });
     }},
    {"diamond",
     [](Flow& flow) {
       const SinkPtr last = flow.slowest();
       flow.source([&flow, left = flow.relay(last), right = flow.relay(last)] {
         left->enqueue(flow.make());
         right->enqueue(flow.make());
       });
     }},
    {"fan-in", [](Flow& flow) { fanIn(flow, false); }},
    {"blocking-fan-in", [](Flow& flow) { fanIn(flow, true); }},
    {"self-feeding",
     [](Flow& flow) { flow.source([&flow, next = flow.slowest()] { next->enqueue(flow.make()); }); }},
    {"buffers",
     [](Flow& flow) {
       flow.source([&flow, next = flow.relay(flow.slowest())] { next->enqueue(flow.make(1 << 20)); });
     }},
    {"tcp", [](Flow& flow) { flow.client(flow.relay(flow.slowest()), false); }},
    {"deaf-peer", [](Flow& flow) {
       flow.client(flow.stage([](const EventPtr& event) {
         if (const auto* packet = api::event_cast<lib::aSocket::ATcpInPacket>(event))
           packet->getConnection()->enqueue(packet->getBufferElement());
       }),
                   true);
     }}};

/// Takes a shape, a thread manager, whether the slowest stage "computes" or "sleeps", and for how many µs.
/// Then it may take the seconds to run for.
Figures flow(const Arguments& arguments) {
  const std::chrono::microseconds work(std::stoi(arguments.at(3)));
  Flow graph(arguments.at(1), arguments.at(2) == "sleeps", work);
  kShapes.at(arguments.at(0))(graph);
  return graph.measure(arguments.size() > 4 ? std::chrono::seconds(std::stoi(arguments[4])) : kRun);
}

const Offer kFlow("flow", flow);

}  // namespace
}  // namespace bench
