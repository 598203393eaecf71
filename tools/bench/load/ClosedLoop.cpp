// A fixed number of concurrent requests: each is due again the moment that it is answered.
//
//   concurrent=N compute=MILLISECONDS sleep=MILLISECONDS
#include <mutex>

#include "Service.h"

namespace bench {
namespace {

using namespace std::chrono_literals;

Figures closedLoop(const Arguments& arguments) {
  const Options options(arguments);
  const auto concurrent = static_cast<std::size_t>(options.number("concurrent"));
  std::mutex mutex;
  std::vector<double> latencies;
  api::SinkPtr sink;
  const auto service = Service::create([&](api::EventPtr&& event, Request& request) {
    const auto now = Clock::now();
    {
      const std::lock_guard lock(mutex);
      latencies.push_back(1000 * seconds(now - std::exchange(request.timestamp, now)));
    }
    sink->enqueue_lossy(std::move(event));
  });
  const core::Sandstorm sandstorm(options.config());
  sink = sandstorm.getManager().createStage("service", service)->getSink();

  std::vector<api::EventPtr> requests;
  while (requests.size() < concurrent) {
    const auto request = api::makeEvent<Request>();
    request->compute = options.millis("compute");
    request->sleep = options.millis("sleep");
    requests.push_back(request);
  }
  sink->enqueue_many(requests);

  // A period lasts until there have been as many replies as there are requests.
  double threads = 0;
  const auto period = [&](Nanos atLeast) {
    for (auto until = Clock::now() + atLeast;; until += 50ms) {
      sleepUntil(until);
      threads = processStatus("Threads");
      const std::lock_guard lock(mutex);
      if (latencies.size() >= concurrent) return std::exchange(latencies, {});
    }
  };
  period(300ms);
  const auto begin = Clock::now();
  std::vector<double> measured = period(700ms);
  const double span = seconds(Clock::now() - begin);
  service->finish();
  return {{"throughput", static_cast<double>(measured.size()) / span},
          {"p99", percentile(measured, 0.99)},
          {"threads", threads}};
}

const Offer kClosedLoop("closed", closedLoop);

}  // namespace
}  // namespace bench
