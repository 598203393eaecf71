// A fixed number of events wander through a graph, and compute at each step.
#include <deque>
#include <numeric>
#include <thread>

#include "Actors.h"

namespace bench {
namespace {

using namespace std::chrono_literals;

constexpr Nanos kWarmUp = 40ms;
constexpr Nanos kRun = 120ms;

/// The stages that each stage may send to.
class Graph {
 public:
  /// "chains" is two rings of 4 with nothing in common. A number seeds a ring of 4 to 64, with up to three
  /// more edges from each stage.
  explicit Graph(const std::string& shape) {
    if (shape == "chains") {
      for (std::size_t stage = 0; stage < 8; ++stage) edges_.push_back({(stage + 2) % 8});
      return;
    }
    std::uint64_t draws = std::stoull(shape) << 20;
    const auto below = [&](std::size_t count) { return pick(scramble(++draws), count); };
    edges_.resize(4 + below(std::size_t{4} << below(5)) * 61 / 64);
    for (std::size_t stage = 0; stage < size(); ++stage) {
      edges_[stage] = {(stage + 1) % size()};
      for (std::size_t more = below(4); more > 0; --more)
        edges_[stage].push_back((stage + 1 + below(size() - 1)) % size());
    }
  }

  [[nodiscard]] std::size_t size() const { return edges_.size(); }
  [[nodiscard]] std::size_t start(int event) const { return static_cast<std::size_t>(event) % size(); }
  [[nodiscard]] std::size_t next(std::size_t stage, std::int64_t event, std::int64_t step) const {
    return edges_[stage]
                 [pick(scramble(static_cast<std::uint64_t>(event << 40 | step)), edges_[stage].size())];
  }

  /// How many cores a scheduler with no costs would keep busy. Events that are at one stage must take turns.
  [[nodiscard]] double parallelism(int events, int cores) const {
    constexpr int kRounds = 20'000;
    std::vector<std::deque<int>> queues(size());
    for (int event = 0; event < events; ++event) queues[start(event)].push_back(event);
    std::vector<std::size_t> order(size());
    std::iota(order.begin(), order.end(), 0);
    std::vector<std::pair<std::size_t, int>> moved;
    std::int64_t steps = 0;
    for (int round = 0; round < kRounds; ++round, moved.clear()) {
      std::ranges::sort(order, std::greater(), [&](std::size_t stage) { return queues[stage].size(); });
      for (const std::size_t stage : order) {
        if (std::ssize(moved) == cores || queues[stage].empty()) break;
        moved.emplace_back(next(stage, queues[stage].front(), ++steps), queues[stage].front());
        queues[stage].pop_front();
      }
      for (const auto& [stage, event] : moved) queues[stage].push_back(event);
    }
    return static_cast<double>(steps) / kRounds;
  }

 private:
  std::vector<std::vector<std::size_t>> edges_;
};

struct Walk {
  Graph graph;
  Nanos work;
  std::vector<Address> stages{};
  std::atomic<bool> over{false};
  Finish finish{};
};

/// A message's tag is the event's number, and its value the steps that it has made.
struct alignas(64) Walker final : Actor {
  Walker(Walk& shared, std::size_t number) : walk(shared), stage(number) {}

  void receive(Message message) override {
    if (walk.over.load(std::memory_order_relaxed)) {
      ends.push_back(message);
      return walk.finish.report(message.tag);
    }
    if (walk.work > 0ns) compute(walk.work);
    steps.store(steps.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    system->send(walk.stages[walk.graph.next(stage, message.tag, message.value)],
                 {.tag = message.tag, .value = message.value + 1});
  }

  Walk& walk;
  std::size_t stage;
  std::atomic<std::int64_t> steps{0};
  std::vector<Message> ends;
};

void checkEnds(const Graph& graph, const Walker& walker) {
  for (const Message& end : walker.ends) {
    std::size_t stage = graph.start(end.tag);
    for (std::int64_t step = 0; step < end.value; ++step) stage = graph.next(stage, end.tag, step);
    if (stage != walker.stage) throw std::runtime_error("an event has lost its way");
  }
}

/// The arguments are a contestant, a shape, the nanoseconds of work a step, and the events in flight. `share`
/// is the work done, over what a scheduler with no costs would get done.
Figures sweep(const Arguments& arguments) {
  Walk walk{Graph(arguments.at(1)), Nanos(std::stoi(arguments.at(2)))};
  const int events = std::stoi(arguments.at(3));
  const double bare = walk.work > 0ns ? bareRate(walk.work, kWarmUp) / poolSize() : 0;
  const auto system = actorSystems().at(arguments.at(0))();
  std::vector<const Walker*> walkers;
  while (walkers.size() < walk.graph.size()) {
    walkers.push_back(&system->spawn<Walker>(walk, walkers.size()));
    walk.stages.push_back(walkers.back()->self);
  }
  const auto steps = [&] {
    std::int64_t sum = 0;
    for (const Walker* walker : walkers) sum += walker->steps;
    return static_cast<double>(sum);
  };

  walk.finish.expect(events);
  // A contestant may run the whole walk inside send().
  const std::jthread sender([&] {
    for (int event = 0; event < events; ++event)
      system->send(walk.stages[walk.graph.start(event)], {.tag = event});
  });
  std::this_thread::sleep_for(kWarmUp);
  const auto start = Clock::now();
  const double before = steps();
  std::this_thread::sleep_for(kRun);
  const double rate = (steps() - before) / seconds(Clock::now() - start);
  walk.over = true;
  walk.finish.await(std::int64_t{events} * (events - 1) / 2);
  for (const Walker* walker : walkers) checkEnds(walk.graph, *walker);
  return {{"millions", rate / 1e6},
          {"stages", static_cast<double>(walk.graph.size())},
          {"share", bare > 0 ? rate / (bare * walk.graph.parallelism(events, poolSize())) : 0}};
}

const Offer kSweep("sweep", sweep);

}  // namespace
}  // namespace bench
