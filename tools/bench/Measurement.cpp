#include "Measurement.h"

#include <malloc.h>
#include <sandstorm/core/SandstormConfig.h>
#include <sys/prctl.h>

#include <algorithm>
#include <atomic>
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

/// Runs that are compared are given one rate, so that they do exactly the same work.
double stepsPerNano() {
  if (const char* given = std::getenv("BENCH_STEPS_PER_NANO")) return std::stod(given);
  constexpr std::uint64_t kSteps = 500'000;
  Nanos best = Nanos::max();
  for (int round = 0; round < 20; ++round) {
    const auto start = Clock::now();
    churn(kSteps);
    best = std::min<Nanos>(best, Clock::now() - start);
  }
  return kSteps / static_cast<double>(best.count());
}

const Offer kCalibrate("calibrate",
                       [](const Arguments& /*arguments*/) { return Figures{{"steps", stepsPerNano()}}; });

}  // namespace

std::map<std::string, Measurement>& measurements() {
  static std::map<std::string, Measurement> all;
  return all;
}

Figures nanosEach(std::int64_t count, const std::function<void()>& round) {
  using namespace std::chrono_literals;
  for (const auto start = Clock::now(); Clock::now() - start < 100ms;) round();
  std::int64_t done = 0;
  const auto start = Clock::now();
  for (; Clock::now() - start < 200ms; done += count) round();
  return {{"ns", 1e9 * seconds(Clock::now() - start) / static_cast<double>(done)}};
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

int poolSize() {
  static const int cpus = seda::sandstorm::core::SandstormConfig().getInt("global.TPPTM.numCpus");
  return cpus;
}

/// By each thread's own CPU time, since new threads may share a core for a while.
double bareRate(Nanos work, Nanos span) {
  compute(work);
  const std::int64_t calls = span / work;
  std::atomic<double> rate{0};
  {
    std::vector<std::jthread> threads(static_cast<std::size_t>(poolSize()));
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        const Nanos before = cpuTime(CLOCK_THREAD_CPUTIME_ID);
        for (std::int64_t i = 0; i < calls; ++i) compute(work);
        rate += static_cast<double>(calls) / seconds(cpuTime(CLOCK_THREAD_CPUTIME_ID) - before);
      });
    }
  }
  return rate;
}

void keepHeap() {
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TOP_PAD, 64 << 20);
}

void sleepUntil(Clock::time_point time) {
  [[maybe_unused]] thread_local const int slack = prctl(PR_SET_TIMERSLACK, 1);
  std::this_thread::sleep_until(time);
}

}  // namespace bench
