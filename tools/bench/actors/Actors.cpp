#include "Actors.h"

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <string_view>

namespace bench {
namespace {

using namespace std::chrono_literals;

/// A thread for each actor takes minutes on some workloads, and it is enough to know that it is far behind.
constexpr unsigned kSecondsForOneRun = 2;
constexpr std::string_view kTooSlow = "{\"ms\": 2000, \"unfinished\": 1}\n";

constexpr Nanos kAllRuns = 300ms;

std::map<std::string, Workload>& workloads() {
  static std::map<std::string, Workload> all;
  return all;
}

/// The median of as many runs as there is time for, each in a new system. The first only warms the heap up,
/// unless it is the only one.
Figures savina(const Arguments& arguments) {
  const Workload& workload = workloads().at(arguments.at(0));
  keepHeap();
  std::signal(SIGALRM, [](int) { std::_Exit(write(STDOUT_FILENO, kTooSlow.data(), kTooSlow.size()) < 0); });
  std::vector<double> millis;
  const auto start = Clock::now();
  do {
    Finish finish;
    const auto system = actorSystems().at(arguments.at(1))();
    alarm(kSecondsForOneRun);
    millis.push_back(1e3 * seconds(workload(*system, finish)));
    alarm(0);
  } while (Clock::now() - start < (millis.size() < 3 ? 3 * kAllRuns : kAllRuns));
  if (millis.size() > 1) millis.erase(millis.begin());
  return {{"ms", percentile(millis, 0.5)}, {"unfinished", 0}};
}

const Offer kSavina("savina", savina);

}  // namespace

std::map<std::string, SystemFactory>& actorSystems() {
  static std::map<std::string, SystemFactory> all;
  return all;
}

WorkloadEntry::WorkloadEntry(const std::string& name, Workload workload) {
  workloads()[name] = std::move(workload);
}

void Finish::await(std::int64_t checksum) {
  for (int left = left_; left > 0; left = left_) left_.wait(left);
  if (sum_ != checksum)
    throw std::runtime_error("the checksum is " + std::to_string(sum_) + ", not " + std::to_string(checksum));
}

}  // namespace bench
