// The four workloads. Each takes a contestant's name.
#include "Chain.h"

namespace bench {

using namespace std::chrono_literals;

std::map<std::string, ChainFactory>& contestants() {
  static std::map<std::string, ChainFactory> all;
  return all;
}

namespace {

constexpr Nanos kWarmUp = 100ms;
constexpr Nanos kRun = 500ms;
constexpr std::uint32_t kStride = 256;
constexpr std::uint32_t kInFlight = 4096;

std::unique_ptr<Chain> build(const Arguments& arguments, Course& course) {
  return contestants().at(arguments.at(0))(course);
}

/// One event circles 100 stages, for as many seconds as a second argument says.
Figures ring(const Arguments& arguments) {
  Course course(100, true, 0ns, 1);
  const auto chain = build(arguments, course);
  std::uint32_t runs = 0;
  const auto nanosPerHop = [&](std::int64_t hops) {
    const auto start = Clock::now();
    chain->send(hops, {});
    course.awaitFinished(++runs);
    return 1e9 * seconds(Clock::now() - start) / static_cast<double>(hops);
  };
  const double estimate = nanosPerHop(arguments.size() > 1 ? 5'000'000 : 20'000);
  const Nanos run = arguments.size() > 1 ? std::stoi(arguments[1]) * Nanos(1s) : kRun;
  return {{"ns", nanosPerHop(100 * static_cast<std::int64_t>(run.count() / estimate / 100))}};
}

/// Keeps up to kInFlight events in the chain for `span`, waits for them all, and returns events a second. A
/// full chain is left to drain by half, so that waking the sender is a small cost for every contestant.
double flood(Chain& chain, Course& course, std::uint32_t& sent, Nanos span) {
  const std::uint32_t before = sent;
  const auto start = Clock::now();
  do {
    if (sent - course.finished() >= kInFlight) course.awaitFinished(sent - kInFlight / 2);
    for (std::uint32_t i = 0; i < kStride; ++i) chain.send(static_cast<std::int64_t>(course.stages), {});
    sent += kStride;
  } while (Clock::now() - start < span);
  course.awaitFinished(sent);
  return (sent - before) / seconds(Clock::now() - start);
}

/// An outside thread makes events one at a time for 8 stages that only forward them.
Figures pipeline(const Arguments& arguments) {
  Course course(8, false, 0ns, kStride);
  const auto chain = build(arguments, course);
  std::uint32_t sent = 0;
  flood(*chain, course, sent, kWarmUp);
  return {{"millions", flood(*chain, course, sent, kRun) / 1e6}};
}

/// An event every 200 microseconds, through 5 stages. The CPU share includes the sender's.
Figures paced(const Arguments& arguments) {
  constexpr std::uint32_t kWarmUpEvents = 1024;
  constexpr std::uint32_t kEvents = 5120;
  Course course(5, false, 0ns, 1024);
  course.latencies.reserve(kEvents);
  const auto chain = build(arguments, course);
  const auto pace = [&](std::uint32_t count, bool timed) {
    auto due = Clock::now();
    for (std::uint32_t i = 0; i < count; ++i) {
      sleepUntil(due += 200us);
      chain->send(5, timed ? Clock::now() : Clock::time_point());
    }
  };
  pace(kWarmUpEvents, false);
  const auto start = Clock::now();
  const Nanos cpuBefore = cpuTime();
  pace(kEvents, true);
  course.awaitFinished(kWarmUpEvents + kEvents);
  return {{"cpu", 100 * seconds(cpuTime() - cpuBefore) / seconds(Clock::now() - start)},
          {"p50", percentile(course.latencies, 0.5)},
          {"p99", percentile(course.latencies, 0.99)}};
}

/// 4 stages with 5 microseconds of work each, against what bare threads get done.
Figures busy(const Arguments& arguments) {
  constexpr Nanos kWork = 5us;
  const double bare = bareRate(kWork, kRun) * std::min(poolSize(), 4) / poolSize();
  Course course(4, false, kWork, kStride);
  const auto chain = build(arguments, course);
  std::uint32_t sent = 0;
  flood(*chain, course, sent, kWarmUp);
  return {{"share", 4 * flood(*chain, course, sent, 2 * kRun) / bare}};
}

const Offer kRing("ring", ring);
const Offer kPipeline("pipeline", pipeline);
const Offer kPaced("paced", paced);
const Offer kBusy("busy", busy);

}  // namespace
}  // namespace bench
