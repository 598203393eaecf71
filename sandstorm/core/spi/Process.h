// What a program that runs stages needs to know about its process.
#pragma once

#include <array>
#include <csignal>
#include <map>
#include <string>
#include <string_view>

namespace seda::sandstorm::core {

/// The CPUs this process may use: its affinity mask, capped by its cgroup's CPU quota.
int usableCpus();

/// Stands first in each of the runtime's threads. It names the thread for top and gdb, which show 15 bytes,
/// and sets aside a stack for signal handlers, so that one can still run when the thread's has overflowed.
class ThreadScope {
 public:
  /// An empty name leaves the thread's as it is.
  explicit ThreadScope(std::string_view name);
  ThreadScope(const ThreadScope&) = delete;
  ThreadScope& operator=(const ThreadScope&) = delete;
  ~ThreadScope();

 private:
  stack_t previous_{};
  std::array<char, 65536> signalStack_;  ///< Untouched, so it takes no memory.
};

/// Whose code the calling thread is running. Each is null if it is not known.
struct RunningCode {
  const char* stage = nullptr;
  const char* library = nullptr;  ///< The file that holds the class of the stage's handler.

  /// For a signal handler: it allocates nothing, but may wait for the dynamic linker's lock.
  static RunningCode now() noexcept;
};

/// The text of each file that makes up a config, so that another process can read the same config later,
/// whatever has become of the files.
struct ConfigFiles {
  /// By the path of the including file and the name as written: the path where it was found, and its text.
  std::map<std::string, std::map<std::string, std::array<std::string, 2>>> texts;

  /// While this is set, the thread's configs take from it what it has, and add to it what it lacks.
  static thread_local ConfigFiles* current;
};

}  // namespace seda::sandstorm::core
