// How Sandstorm scales with stages and with senders.
#include <sandstorm/api/api.h>
#include <sandstorm/core/core.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include "Measurement.h"

namespace bench {

using namespace seda::sandstorm;
using namespace std::chrono_literals;

class Idler final : public api::EventHandlerIF {
 public:
  void handleEvent(api::EventPtr /*event*/) override {}
};

namespace {

/// 1,000 stages that have each handled an event, and then nothing for three seconds.
Figures idle(const Arguments& /*arguments*/) {
  constexpr int kStages = 1000;
  const core::Sandstorm sandstorm;
  sandstorm.getManager().createStage("first", std::make_shared<Idler>());
  const double memoryBefore = processStatus("VmRSS");
  for (int i = 0; i < kStages; ++i) {
    const auto stage =
        sandstorm.getManager().createStage("stage" + std::to_string(i), std::make_shared<Idler>());
    stage->getSink()->enqueue(api::makeEvent<core::NullElement>());
  }
  std::this_thread::sleep_for(200ms);
  const Nanos cpuBefore = cpuTime();
  std::this_thread::sleep_for(3s);
  return {{"cpu", 100 * seconds(cpuTime() - cpuBefore) / 3},
          {"threads", processStatus("Threads")},
          {"kb", (processStatus("VmRSS") - memoryBefore) / kStages}};
}

/// From an empty config to N running stages, and on to the end of the stop.
Figures start(const Arguments& arguments) {
  const int stages = std::stoi(arguments.at(0));
  const auto begin = Clock::now();
  core::SandstormConfig config;
  for (int i = 0; i < stages; ++i) config.addStage("stage" + std::to_string(i), "bench.Idler", {"a=1"});
  core::Sandstorm sandstorm(config);
  const auto ready = Clock::now();
  sandstorm.stop();
  return {{"start", 1e6 * seconds(ready - begin) / stages},
          {"stop", 1e6 * seconds(Clock::now() - ready) / stages}};
}

/// The same load as producers(), on a vector with a mutex and two condition variables.
Figures producersWithMutex(std::size_t count) {
  std::mutex mutex;
  std::condition_variable filled;
  std::condition_variable emptied;
  std::vector<api::EventPtr> queue;
  bool over = false;
  std::vector<std::jthread> threads(count);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      while (true) {
        api::EventPtr event = api::makeEvent<core::NullElement>();
        std::unique_lock lock(mutex);
        emptied.wait(lock, [&] { return over || queue.size() < 4096; });
        if (over) return;
        queue.push_back(std::move(event));
        lock.unlock();
        filled.notify_one();
      }
    });
  }
  const auto begin = Clock::now();
  std::size_t taken = 0;
  for (std::vector<api::EventPtr> batch; !over; batch.clear()) {
    std::unique_lock lock(mutex);
    filled.wait(lock, [&] { return !queue.empty(); });
    batch.swap(queue);
    taken += batch.size();
    over = Clock::now() - begin >= 500ms;
    lock.unlock();
    emptied.notify_all();
  }
  return {{"millions", static_cast<double>(taken) / seconds(Clock::now() - begin) / 1e6}};
}

/// N outside threads send to one bounded stage as fast as it lets them.
Figures producers(const Arguments& arguments) {
  if (arguments.size() > 1) return producersWithMutex(std::stoul(arguments[0]));
  const core::Sandstorm sandstorm;
  const auto stage =
      sandstorm.getManager().createStage("target", std::make_shared<Idler>(), {"queueThreshold=4096"});
  std::vector<std::jthread> threads(std::stoul(arguments.at(0)));
  for (std::jthread& thread : threads) {
    thread = std::jthread([sink = stage->getSink()](const std::stop_token& stop) {
      while (!stop.stop_requested()) sink->blocking_enqueue(api::makeEvent<core::NullElement>(), -1);
    });
  }
  const auto stats = stage->getWrapper()->getStats();
  std::this_thread::sleep_for(100ms);
  const auto begin = Clock::now();
  stats->reset();
  std::this_thread::sleep_for(500ms);
  return {{"millions", static_cast<double>(stats->getTotalEvents()) / seconds(Clock::now() - begin) / 1e6}};
}

const Offer kIdle("idle", idle);
const Offer kStart("start", start);
const Offer kProducers("producers", producers);

}  // namespace
}  // namespace bench

SANDSTORM_PLUGIN_CLASS(bench::Idler, "bench.Idler")
