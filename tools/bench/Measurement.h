// What the benchmark's measurements share.
#pragma once

#include <chrono>
#include <ctime>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace bench {

using Clock = std::chrono::steady_clock;
using Nanos = std::chrono::nanoseconds;
using Arguments = std::vector<std::string>;
using Figures = std::map<std::string, double>;
using Measurement = std::function<Figures(const Arguments&)>;

std::map<std::string, Measurement>& measurements();

/// Makes `sandstorm-bench NAME ARGUMENT...` run a measurement.
struct Offer {
  Offer(const std::string& name, Measurement measurement) { measurements()[name] = std::move(measurement); }
};

inline double seconds(Nanos span) { return std::chrono::duration<double>(span).count(); }

/// Calls `round`, which does `count` operations, for a while, and gives the "ns" of each. The first calls
/// only warm up.
Figures nanosEach(std::int64_t count, const std::function<void()>& round);

/// Of the whole process, unless `clock` is a thread's.
Nanos cpuTime(clockid_t clock = CLOCK_PROCESS_CPUTIME_ID);

/// A number from /proc/self/status, such as "Threads" or "VmRSS" (in KB).
double processStatus(const std::string& field);

/// The value below which `share` of the samples lie. It reorders them.
double percentile(std::vector<double>& samples, double share);

/// Computes for about `span` of CPU time. Unlike a loop on the clock, it makes no progress while descheduled.
void compute(Nanos span);

/// Threads for the contestants that have a pool: the CPUs this process may use.
int poolSize();

/// Calls of compute(`work`) a second, when that many bare threads do nothing else for `span`.
double bareRate(Nanos work, Nanos span);

/// Has the heap keep its pages from run to run, or the kernel's page faults would be most of some figures.
void keepHeap();

/// Sleeps with the least slack that the kernel allows.
void sleepUntil(Clock::time_point time);

}  // namespace bench
