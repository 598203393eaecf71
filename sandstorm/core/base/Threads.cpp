#include <pthread.h>
#include <sandstorm/core/base/Threads.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <climits>
#include <filesystem>
#include <fstream>
#include <string>

namespace seda::sandstorm::core {
namespace {

Nanos readClock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + Nanos(time.tv_nsec);
}

/// The tightest `cpu.max` from this process's cgroup (version 2) up to the root, in whole CPUs.
long cgroupQuota() {
  std::ifstream membership("/proc/self/cgroup");
  std::filesystem::path group;
  for (std::string line; std::getline(membership, line);) {
    if (line.starts_with("0::/")) group = line.substr(4);
  }
  long cpus = INT_MAX;
  while (true) {
    long quota = 0;
    long period = 0;
    if (std::ifstream("/sys/fs/cgroup" / group / "cpu.max") >> quota >> period && period > 0) {
      cpus = std::min(cpus, (quota + period - 1) / period);
    }
    if (!group.has_relative_path()) return cpus;
    group = group.parent_path();
  }
}

}  // namespace

int usableCpus() {
  cpu_set_t allowed;
  const long cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                        : std::thread::hardware_concurrency();
  return static_cast<int>(std::max(1L, std::min(cpus, cgroupQuota())));
}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init)
ThreadScope::ThreadScope(std::string_view name) {
  if (!name.empty()) pthread_setname_np(pthread_self(), std::string(name.substr(0, 15)).c_str());
  const stack_t stack{.ss_sp = signalStack_.data(), .ss_flags = 0, .ss_size = signalStack_.size()};
  sigaltstack(&stack, &previous_);
}

ThreadScope::~ThreadScope() { sigaltstack(&previous_, nullptr); }

void sleepFor(Nanos span) {
  if (VirtualTime* time = VirtualTime::current) return time->sleep(span);
  std::this_thread::sleep_for(span);
}

ThreadProbe ThreadProbe::ofThisThread() {
  ThreadProbe probe;
  probe.id_ = gettid();
  pthread_getcpuclockid(pthread_self(), &probe.clock_);
  return probe;
}

Nanos ThreadProbe::cpuTime() const { return readClock(clock_); }

bool ThreadProbe::isAsleep() const {
  // "id (name) state ...", where the name may hold anything.
  std::string line;
  std::getline(std::ifstream("/proc/self/task/" + std::to_string(id_) + "/stat"), line, '\0');
  const auto nameEnd = line.rfind(") ");
  return nameEnd != std::string::npos && (line[nameEnd + 2] == 'S' || line[nameEnd + 2] == 'D');
}

ThreadUsage ThreadUsage::now() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return {.cpuTime = readClock(CLOCK_THREAD_CPUTIME_ID), .sleeps = usage.ru_nvcsw};
}

}  // namespace seda::sandstorm::core
