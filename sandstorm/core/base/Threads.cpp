#include <pthread.h>
#include <sandstorm/core/base/CpuQuota.h>
#include <sandstorm/core/base/Threads.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <string>

namespace seda::sandstorm::core {
namespace {

Nanos readClock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + Nanos(time.tv_nsec);
}

}  // namespace

int usableCpus() {
  cpu_set_t allowed;
  const long cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                        : std::thread::hardware_concurrency();
  return static_cast<int>(std::max(1L, std::min(cpus, cpuQuota("/proc/self/cgroup", "/sys/fs/cgroup"))));
}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init)
ThreadScope::ThreadScope(std::string_view name) {
  if (!name.empty()) pthread_setname_np(pthread_self(), std::string(name.substr(0, 15)).c_str());
  // AddressSanitizer brings a signal stack of its own. A handler on this one, which is high in the thread's
  // stack, would make it think that every function below has returned.
  sigaltstack(nullptr, &previous_);
  if ((previous_.ss_flags & SS_DISABLE) == 0) return;
  const stack_t stack{.ss_sp = signalStack_.data(), .ss_flags = 0, .ss_size = signalStack_.size()};
  sigaltstack(&stack, nullptr);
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
