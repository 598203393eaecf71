// What this machine charges for moving work between cores, in nanoseconds. On a virtual one it changes from
// minute to minute, as its cores are moved.
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "Measurement.h"

namespace bench {
namespace {

using namespace std::chrono_literals;

double nanosSince(Clock::time_point start) { return 1e9 * seconds(Clock::now() - start); }

/// One thread sets a flag and another clears it. With `sleeps`, the second has to be woken.
Figures signalAndAwait(bool sleeps) {
  constexpr int kRounds = 500;
  const int trips = sleeps ? 1 : 200;
  alignas(64) std::atomic<int> flag{0};
  const std::jthread other([&] {
    for (int i = 0; i < kRounds * trips; ++i) {
      while (flag == 0) {
        if (sleeps) syscall(SYS_futex, &flag, FUTEX_WAIT_PRIVATE, 0, nullptr);
      }
      flag.store(0, std::memory_order_release);
    }
  });
  std::vector<double> calls;
  std::vector<double> delays;
  for (int round = 0; round < kRounds; ++round) {
    if (sleeps) compute(200us);
    const auto start = Clock::now();
    for (int trip = 0; trip < trips; ++trip) {
      flag.store(1, std::memory_order_release);
      if (sleeps) {
        syscall(SYS_futex, &flag, FUTEX_WAKE_PRIVATE, 1);
        calls.push_back(nanosSince(start));
      }
      while (flag != 0) {
      }
    }
    delays.push_back(nanosSince(start) / trips);
  }
  if (!sleeps) return {{"transfer", percentile(delays, 0.5) / 2}};
  return {{"wakeCall", percentile(calls, 0.5)}, {"wakeDelay", percentile(delays, 0.5)}};
}

const Offer kMachine("machine", [](const Arguments& /*arguments*/) {
  if (poolSize() < 2) throw std::runtime_error("this needs two cores");
  Figures figures = signalAndAwait(false);
  figures.merge(signalAndAwait(true));
  return figures;
});

}  // namespace
}  // namespace bench
