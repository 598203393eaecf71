// Runs one graph, simulated or on the real runtime, and prints its figures as JSON. The benchmark's suite
// `cores` calls it.
#include <sandstorm/api/api.h>
#include <sandstorm/core/core.h>
#include <sandstorm/core/runtime/Runtime.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "Simulation.h"

namespace test {
namespace {

namespace api = seda::sandstorm::api;
using namespace std::chrono_literals;
using Figures = std::map<std::string, double>;

struct Job {
  int cpus;
  Graph graph;
  Nanos work;
  int events;
};

/// `counts` returns the steps so far, and whatever else is to be given for each of them.
Figures measure(const std::function<void(Nanos)>& runFor, const std::function<Figures()>& counts,
                Nanos warmUp, Nanos span) {
  runFor(warmUp);
  const Figures before = counts();
  runFor(span);
  Figures figures = counts();
  const double steps = figures.at("steps") - before.at("steps");
  for (auto& [name, count] : figures) count = (count - before.at(name)) / steps;
  figures["steps"] = steps / toSeconds(span);
  return figures;
}

Figures simulate(const Job& job, const Simulation::Costs& costs) {
  Simulation simulation(job.cpus, costs, {.graph = job.graph, .work = job.work});
  for (int event = 0; event < job.events; ++event)
    simulation.send(event % static_cast<int>(job.graph.size()), UINT64_MAX);
  const auto counts = [&] {
    const Simulation::Totals totals = simulation.totals();
    return Figures{{"steps", totals.steps}, {"poolLocks", totals.poolLocks}, {"wakeUps", totals.wakeUps}};
  };
  return measure([&](Nanos span) { simulation.runFor(span); }, counts, job.work < 1us ? 100ms : 10ms, 30ms);
}

struct alignas(64) Wanderer final : api::EventHandlerIF {
  void handleEvent(api::EventPtr event) override {
    for (const TimePoint end = work > 0ns ? RealClock::now() + work : TimePoint();
         work > 0ns && RealClock::now() < end;) {
    }
    if (!over->load(std::memory_order_relaxed)) next[random() % next.size()]->enqueue(std::move(event));
  }

  Nanos work{};
  const std::atomic<bool>* over = nullptr;
  std::minstd_rand random;
  std::vector<api::SinkPtr> next;
};

Figures runForReal(const Job& job) {
  std::atomic<bool> over{false};
  const Sandstorm sandstorm(SandstormConfig(std::vector{"global.TPPTM.numCpus=" + std::to_string(job.cpus)}));
  std::vector<std::shared_ptr<Wanderer>> handlers;
  std::vector<api::SinkPtr> sinks;
  while (sinks.size() < job.graph.size()) {
    handlers.push_back(std::make_shared<Wanderer>());
    sinks.push_back(sandstorm.getManager().createStage("s", handlers.back())->getSink());
  }
  for (std::size_t stage = 0; stage < sinks.size(); ++stage) {
    handlers[stage]->work = job.work;
    handlers[stage]->over = &over;
    handlers[stage]->random.seed(stage + 1);
    for (const int to : job.graph[stage]) handlers[stage]->next.push_back(sinks[to]);
  }
  for (int event = 0; event < job.events; ++event)
    sinks[event % sinks.size()]->enqueue(api::makeEvent<NullElement>());
  const auto counts = [&] {
    const Report report = dynamic_cast<Runtime&>(sandstorm.getManager()).report();
    const auto figure = [&](const std::string& name) {
      return std::ranges::find(report.figures, "sandstorm_scheduler_" + name + "_total", &Figure::name)
          ->value;
    };
    Figures figures{{"poolLocks", figure("pool_locks")},
                    {"wakeUps", figure("wake_ups")},
                    {"queueLocks", figure("queue_locks")}};
    for (const StageReport& stage : report.stages)
      figures["steps"] += static_cast<double>(stage.counts.handled);
    return figures;
  };
  Figures figures = measure([](Nanos span) { std::this_thread::sleep_for(span); }, counts, 100ms, 300ms);
  over = true;
  return figures;
}

}  // namespace
}  // namespace test

int main(int argc, char** argv) try {
  using namespace test;
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() != 5 && words.size() != 9) {
    std::cerr << "Usage: sandstorm-simulate CPUS chains|random COUNT WORK EVENTS [HOP TRANSFER WAKE_CALL "
                 "WAKE_DELAY]\n"
                 "Times are in nanoseconds. Without the costs, it runs the real runtime.\n";
    return 2;
  }
  const auto number = [&](std::size_t index) { return std::stoi(words[index]); };
  const auto nanos = [&](std::size_t index) { return Nanos(number(index)); };
  const Job job{number(0), words[1] == "chains" ? separateChains(number(2)) : randomGraph(number(2), 1),
                nanos(3), number(4)};
  std::cout << nlohmann::json(words.size() == 5 ? runForReal(job)
                                                : simulate(job, {nanos(5), nanos(6), nanos(7), nanos(8)}))
            << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << "sandstorm-simulate: " << error.what() << '\n';
  return 1;
}
