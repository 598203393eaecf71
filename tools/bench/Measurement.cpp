#include "Measurement.h"

#include <sys/prctl.h>

#include <algorithm>
#include <fstream>
#include <thread>

namespace bench {
namespace {

[[gnu::noinline]] void churn(std::uint64_t steps) {
  std::uint64_t state = steps;
  for (std::uint64_t i = 0; i < steps; ++i) {
    state = state * 6364136223846793005U + 1;
    asm volatile("" : "+r"(state));
  }
}

double stepsPerNano() {
  constexpr std::uint64_t kSteps = 500'000;
  Nanos best = Nanos::max();
  for (int round = 0; round < 20; ++round) {
    const auto start = Clock::now();
    churn(kSteps);
    best = std::min<Nanos>(best, Clock::now() - start);
  }
  return kSteps / static_cast<double>(best.count());
}

}  // namespace

std::map<std::string, Measurement>& measurements() {
  static std::map<std::string, Measurement> all;
  return all;
}

Nanos cpuTime(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + Nanos(time.tv_nsec);
}

double processStatus(const std::string& field) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field + ":")) return std::stod(line.substr(field.size() + 1));
  }
  throw std::runtime_error("/proc/self/status has no " + field);
}

double percentile(std::vector<double>& samples, double share) {
  if (samples.empty()) throw std::runtime_error("there are no samples");
  const auto nth =
      samples.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(samples.size() - 1));
  std::nth_element(samples.begin(), nth, samples.end());
  return *nth;
}

void compute(Nanos span) {
  static const double rate = stepsPerNano();
  churn(static_cast<std::uint64_t>(rate * static_cast<double>(span.count())));
}

void sleepUntil(Clock::time_point time) {
  [[maybe_unused]] thread_local const int slack = prctl(PR_SET_TIMERSLACK, 1);
  std::this_thread::sleep_until(time);
}

}  // namespace bench
